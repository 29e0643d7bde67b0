#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "tests/server/core/diagnosis/faults.h"
#include "tests/support/matchers.h"

namespace precision::test {
namespace {

// The share of failed outputs whose first cause is `expected`. It prints each that is not.
double ShareNamed(std::string_view kind, std::string_view expected, int cases) {
  std::seed_seq seed(kind.begin(), kind.end());
  Random random(seed);
  int right = 0;
  for (int i = 0; i < cases; ++i) {
    const Faulty faulty = Inject(kind, random);
    const v1::PrecisionResult result = ResultOf(faulty.criteria, faulty.tensors);
    EXPECT_EQ(result.verdict(), v1::VERDICT_FAIL) << faulty.description;
    const auto& causes = result.diagnosis().causes();
    const v1::Diagnosis::Cause first = causes.empty() ? v1::Diagnosis::Cause() : causes[0];
    right += first.kind() == expected ? 1 : 0;
    if (first.kind() != expected)
      fmt::print("  {}: {} {}\n", faulty.description, first.kind(), first.evidence());
  }
  fmt::print("{}: {} of {} right\n", kind, right, cases);
  return static_cast<double>(right) / cases;
}

class CauseTest : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Of, CauseTest,
                         testing::Values("unwritten", "tail", "block", "periodic", "scale",
                                         "offset", "shifted", "permuted", "overflow", "flushed",
                                         "truncated", "low_precision", "wrong_dtype"));

TEST_P(CauseTest, IsNamedFirst) { EXPECT_GE(ShareNamed(GetParam(), GetParam(), 100), 0.95); }

TEST(DiagnosisTest, NoiseGetsNoCause) { EXPECT_GE(ShareNamed("noise", "", 500), 0.98); }

std::vector<std::string> Kinds(const v1::PrecisionResult& result) {
  EXPECT_EQ(result.verdict(), v1::VERDICT_FAIL);
  std::vector<std::string> kinds;
  for (const auto& cause : result.diagnosis().causes()) kinds.push_back(cause.kind());
  return kinds;
}

TEST(DiagnosisTest, IntegersThatWrappedOverflowed) {
  Random random(3);
  Numbers golden = Normal(random, 5000, 90);
  Numbers actual;
  for (double& value : golden)
    actual.push_back(static_cast<int8_t>(static_cast<int>(value = std::rint(value))));
  for (const char* const dtype : {"int8", "int32"}) {
    EXPECT_THAT(Kinds(ResultOf("", {Inline(dtype, actual), Inline("int32", golden)})),
                ElementsAre("overflow"));
  }
}

TEST(DiagnosisTest, SwappedNeighboursArePermuted) {
  Random random(4);
  const Numbers golden = Normal(random, 5000, 1e5);
  Numbers actual = golden;
  for (const int at : {70, 1501, 4000}) std::swap(actual[at], actual[at + 1]);
  EXPECT_THAT(Kinds(ResultOf("", {Inline("int64", actual), Inline("int64", golden)})),
              ElementsAre("permuted"));
}

TEST(DiagnosisTest, ARowTimesZeroWasWritten) {
  Random random(5);
  const Numbers golden = Normal(random, int64_t{64} * 256);
  Numbers actual = golden;
  for (int i = 0; i < 256; ++i) actual[21 * 256 + i] *= 0;
  const auto result =
      ResultOf("roundoff", {Inline("float16", actual, {64, 256}), Inline("float32", golden)});
  EXPECT_THAT(Kinds(result), ElementsAre("slices", "slice_scale"));
  EXPECT_THAT(result.diagnosis().causes(0).evidence(), testing::StartsWith("index 21 of axis 0"));
}

TEST(DiagnosisTest, RoundingTiesGetNoCause) {
  Random random(6);
  Numbers golden = Normal(random, 1 << 17, 20);
  Numbers actual = golden;
  for (int tie = 0; tie < 70; ++tie) {
    const size_t at = random() % golden.size();
    golden[at] = 2;
    actual[at] = 3;
  }
  EXPECT_THAT(Kinds(ResultOf("", {Inline("int8", actual), Inline("int8", golden)})),
              testing::IsEmpty());
}

TEST(DiagnosisTest, TheHistogramStandsForTheWholeTensor) {
  Random random(7);
  const Numbers golden = Normal(random, 1 << 20, 1e-4);
  Numbers actual = golden;
  for (int i = 0; i < 1363; ++i) actual[500'000 + i] += 5;
  const auto result = ResultOf("", {Inline("float32", actual), Inline("float64", golden)});
  int64_t all = 0;
  for (const v1::Bucket& bucket : result.diagnosis().sampled_abs_errors()) all += bucket.count();
  EXPECT_NEAR(all, 1 << 20, 16);
  EXPECT_EQ(result.diagnosis().sampled_abs_errors().rbegin()->count(), 1363);
}

TEST(DiagnosisTest, FindsOneBadTileInALargeOutput) {
  Random random(1);
  const Numbers row = Normal(random, 4096);
  const std::array rows = {Encode("float16", Perturbed(random, row, 1e-4)), Encode("float32", row)};
  std::array<std::string, 2> bytes;
  for (int i = 0; i < 4096; ++i) {
    for (const int side : {0, 1}) bytes[side] += rows[side];
    if (i / 128 == 9)
      bytes[0].replace(size_t{2} * (i * 4096 + 2560), 256,
                       Encode("float16", Normal(random, 128, 9)));
  }
  const v1::Diagnosis diagnosis =
      ResultOf("", {Raw("float16", bytes[0], {4096, 4096}), Raw("float32", bytes[1])}).diagnosis();
  ASSERT_EQ(diagnosis.causes_size(), 1);
  EXPECT_EQ(diagnosis.causes(0).kind(), "block");
  EXPECT_THAT(diagnosis.bounding_box().begin(), ElementsAre(1152, 2560));
  EXPECT_THAT(diagnosis.bounding_box().end(), ElementsAre(1280, 2688));
}

TEST(DiagnosisTest, TheMapsCountEachMismatchInItsPlace) {
  Random random(2);
  for (const Dims& shape :
       {Dims{70'001}, {3, 700, 65}, {130, 1, 1500}, {2, 5, 7, 9}, {2, 70'000}}) {
    const Numbers golden(ElementCount(shape), 1);
    Numbers actual = golden;
    for (double& value : actual) value = random() % 7 == 0 ? 0 : value;
    const v1::Diagnosis diagnosis =
        ResultOf("", {Inline("int8", actual, shape), Inline("int8", golden)}).diagnosis();
    v1::Diagnosis left = diagnosis;
    v1::Diagnosis::HeatMap& heat = *left.mutable_heat_map();
    for (int64_t i = 0; i < std::ssize(actual); ++i) {
      if (actual[i] == 1) continue;
      const Dims at = Coordinates(i, shape);
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        --left.mutable_axes(axis)->mutable_counts()->at(
            static_cast<int>(at[axis] / left.axes(axis).bin_size()));
      }
      const int64_t row = heat.has_row_axis() ? at[heat.row_axis()] / heat.cell_height() : 0;
      --heat.mutable_counts()->at(
          static_cast<int>(row * heat.columns() + at[heat.column_axis()] / heat.cell_width()));
    }
    EXPECT_LE(std::max(heat.rows(), heat.columns()), 64);
    EXPECT_THAT(heat.counts(), testing::Each(0)) << ShapeText(shape);
    for (const auto& axis : left.axes()) EXPECT_THAT(axis.counts(), testing::Each(0));
  }
}

}  // namespace
}  // namespace precision::test
