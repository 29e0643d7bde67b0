#include "server/core/tensor/tensor_reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <string>
#include <vector>

#include "server/core/tensor/dtype.h"
#include "server/core/tensor/rounding.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

std::string ReadAll(TensorReader& reader, int64_t count, int bytes, Random& random) {
  std::string all;
  for (int64_t first = 0; first < count;) {
    const int64_t here = std::min(count - first, Between(random, 1, 60'000));
    std::vector<uint8_t> scratch(here * bytes);
    EXPECT_THAT(reader.Await(first + here), IsOk());
    all.append(reinterpret_cast<const char*>(reader.Read(first, here, scratch.data()).value()),
               scratch.size());
    reader.Release(first += here);
  }
  return all;
}

TEST(ReaderTest, AnyStridesByteOrderAndCornerReadRowMajor) {
  Random random(1);
  MemoryPool spent(0);
  for (int round = 0; round < 400; ++round) {
    const Dtype& dtype = DtypeNamed(std::array{"int8", "float16", "float32", "int64"}[round % 4]);
    Dims shape(Between(random, 1, 4));
    for (int64_t& extent : shape)
      extent = Between(random, 1, shape.size() == 2 ? 300 : shape.size() == 3 ? 50 : 14);
    Dims axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, random);
    Layout layout{.strides = Dims(shape.size()),
                  .big_endian = round % 3 == 0,
                  .bands = round < 200 ? nullptr : &spent};
    int64_t step = 1;
    for (const int64_t axis : axes) {
      layout.strides[axis] = step * (round % 7 < 4 ? 1 : Between(random, 0, 2));
      step = std::max(step, layout.strides[axis] * shape[axis]);
    }
    std::string stored(StoredBytes(dtype, shape, layout), '\0');
    for (char& byte : stored) byte = static_cast<char>(random());
    Dims corner = shape;
    for (int64_t& extent : corner) extent = round % 5 == 0 ? Between(random, 1, extent) : extent;
    std::string expected;
    for (int64_t i = 0; i < ElementCount(corner); ++i) {
      const Dims at = Coordinates(i, corner);
      std::string element = stored.substr(
          std::inner_product(at.begin(), at.end(), layout.strides.begin(), int64_t{0}) *
              dtype.bytes(),
          dtype.bytes());
      if (layout.big_endian) std::ranges::reverse(element);
      expected += element;
    }
    const ReaderPtr reader =
        Crop(MakeReader(BorrowBytes(stored), dtype, shape, layout), dtype, shape, corner);
    ASSERT_TRUE(ReadAll(*reader, ElementCount(corner), dtype.bytes(), random) == expected)
        << ShapeText(shape) << ShapeText(layout.strides);
  }
}

TEST(ReaderTest, ATransposeLargerThanItsBands) {
  constexpr int64_t kRows = 5003;
  constexpr int64_t kColumns = 4099;
  std::vector<uint32_t> stored(kRows * kColumns);
  for (int64_t i = 0; i < std::ssize(stored); ++i) stored[i] = i % kRows * kColumns + i / kRows;
  const ReaderPtr reader =
      MakeReader(BorrowBytes({reinterpret_cast<const char*>(stored.data()), 4 * stored.size()}),
                 DtypeNamed("uint32"), {kRows, kColumns}, {.strides = {1, kRows}});
  Random random(2);
  const std::string read = ReadAll(*reader, kRows * kColumns, 4, random);
  std::iota(stored.begin(), stored.end(), 0);
  EXPECT_EQ(std::memcmp(read.data(), stored.data(), read.size()), 0);
}

TEST(ReaderTest, NibblesComeLowFirst) {
  Random random(3);
  const ReaderPtr reader = MakeReader(BorrowBytes("\xF1\x08"), DtypeNamed("int4"), {3}, {});
  EXPECT_THAT(Decode("int4", ReadAll(*reader, 3, 1, random)), ElementsAre(1, -1, -8));
}

TEST(DtypeTest, TakesAliasesAndAclNumbers) {
  for (const char* const name : {"FP16", "half", "torch.float16", "np.float16", "1"})
    EXPECT_EQ(FindDtype(name).value()->name, "float16");
  EXPECT_EQ(FindDtype("27").value()->name, "bfloat16");
  EXPECT_THAT(FindDtype("float17"), IsInvalid("the dtypes are float64, float32"));
}

TEST(DtypeTest, EveryNarrowValueSurvivesRounding) {
  for (const Dtype& dtype : AllDtypes()) {
    const Rounding rounding(dtype);
    for (uint32_t code = 0; dtype.bits <= 16 && code < 1U << dtype.bits; ++code) {
      const auto value = static_cast<double>(dtype.Real(reinterpret_cast<const uint8_t*>(&code)));
      std::array<uint8_t, 2> bytes = {};
      ASSERT_THAT(rounding.Encode(value, bytes.data()), IsOk()) << dtype.name << " " << code;
      ASSERT_THAT(static_cast<double>(dtype.Real(bytes.data())),
                  testing::NanSensitiveDoubleEq(value))
          << dtype.name;
    }
  }
}

}  // namespace
}  // namespace precision::test
