// Blocks, threads and streams: none of them may change a report.

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <memory>
#include <string>
#include <string_view>

#include "server/core/check/checker.h"
#include "server/core/engine/distribution.h"
#include "server/core/engine/grid.h"
#include "server/core/formats/npy.h"
#include "tests/support/matchers.h"
#include "tests/support/streams.h"

namespace precision::test {
namespace {

// Two outputs, with a baseline each: one nearly right, and one with a bad region and NaNs.
v1::CheckRequest Eventful(std::string_view criteria, int64_t rows) {
  Random random(1);
  const Dims shape = {rows, 331};
  const Numbers golden = Normal(random, ElementCount(shape));
  Numbers actual = Perturbed(random, golden, 1e-3);
  v1::CheckRequest request = Request(
      criteria,
      {Inline("float16", actual, shape), Inline("float32", golden), Inline("float16", golden)});
  for (size_t i = actual.size() / 3; i < actual.size(); i += Between(random, 1, 40))
    actual[i] = i % 9 == 0 ? NAN : 2 * actual[i];
  *request.add_outputs() = request.outputs(0);
  *request.mutable_outputs(1)->mutable_actual() = Inline("float16", actual, shape);
  return request;
}

void ExpectSameResults(const v1::CheckReport& report, const v1::CheckReport& expected) {
  ASSERT_EQ(report.results_size(), expected.results_size());
  for (int i = 0; i < report.results_size(); ++i) {
    // The text form gives each double exactly, and lets NaN equal NaN.
    EXPECT_EQ(report.results(i).DebugString(), expected.results(i).DebugString());
  }
}

class AnyStreamTest : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Under, AnyStreamTest,
                         testing::Values("allclose", "relative", "op_type", "op_type=rand",
                                         "double_benchmark", "ulp", "similarity pcc=0.9",
                                         "mixed_tolerance", "roundoff", "cann_bench"));

TEST_P(AnyStreamTest, ChunksOrderThreadsAndSpoolingChangeNoBit) {
  const v1::CheckRequest request = Eventful(GetParam(), 1000);
  const v1::CheckReport expected = Check(request).value();
  ASSERT_EQ(expected.verdict(), v1::VERDICT_FAIL);
  Random random(2);
  for (const auto& [order, largest, threads, memory] :
       {std::tuple(Order::kInTurn, 1 << 20, 1, 32 << 20),
        {Order::kBackwards, 100'000, 3, 1 << 20},
        {Order::kShuffled, 5000, 8, 32 << 20},
        {Order::kShuffled, 70'000, 2, 1}}) {
    ThreadPool pool(threads);
    SpoolSpace space({.max_check_buffer_bytes = memory});
    const Messages messages = AsStream(request, order, largest, random);
    ExpectSameResults(
        Checker(pool, space, {}, {}).Run(messages[0].header(), Replay(messages)).value(), expected);
    EXPECT_EQ(space.memory_in_use() + space.disk_in_use(), 0);
  }
}

TEST(ScanTest, SevenByteChunksChangeNoBit) {
  const v1::CheckRequest request = Eventful("double_benchmark", 400);
  Random random(3);
  ThreadPool pool(2);
  SpoolSpace space({});
  const Messages messages = AsStream(request, Order::kShuffled, 7, random);
  ExpectSameResults(
      Checker(pool, space, {}, {}).Run(messages[0].header(), Replay(messages)).value(),
      Check(request).value());
}

TEST(ScanTest, ThreadsShareTheGatheringOfAColumnMajorTensor) {
  Random random(5);
  const Dims shape = {700, 900};
  const Numbers golden = Normal(random, ElementCount(shape));
  Numbers by_column(golden.size());
  for (size_t i = 0; i < golden.size(); ++i) by_column[i] = golden[i % 700 * 900 + i / 700];
  std::string header = NpyHeader(DtypeNamed("float32"), shape);
  v1::Tensor actual;
  actual.set_data(header.replace(header.find("False"), 5, "True ") + Encode("float32", by_column));
  EXPECT_THAT(Broken(ResultOf("exact", {actual, Inline("float32", golden)})), IsEmpty());
}

// Zeros, but for a last byte of `last`. It counts what is read.
class Zeros final : public ByteSource {
 public:
  Zeros(int64_t size, uint8_t last) : size_(size), last_(last) {}
  int64_t size() const override { return size_; }
  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    viewed += size;
    std::fill_n(scratch, size, 0);
    if (offset + size == size_) scratch[size - 1] = last_;
    return scratch;
  }

  mutable std::atomic<int64_t> viewed = 0;

 private:
  int64_t size_;
  uint8_t last_;
};

StatusOr<v1::CheckReport> CheckZeros(ThreadPool& pool, const std::shared_ptr<Zeros>& actual,
                                     const Interrupt& interrupt = {}) {
  v1::Tensor tensor = Raw("int8", "");
  tensor.set_streamed_bytes(actual->size());
  SpoolSpace space({});
  const Sources sources{.open_lent = [&](int /*output*/, int role) -> SourcePtr {
    return role == kActual ? actual : std::make_shared<Zeros>(actual->size(), 0);
  }};
  return Checker(pool, space, sources, {}).Run(Request("", {tensor, tensor}), {}, interrupt);
}

TEST(HugeScanTest, IndicesPassTwoToThe31) {
  ThreadPool pool(2);
  const auto result =
      CheckZeros(pool, std::make_shared<Zeros>((int64_t{1} << 31) + 8, 1)).value().results(0);
  EXPECT_EQ(result.mismatch_count(), 1);
  EXPECT_EQ(result.actual().worst_abs().index(), 2147483655);
  EXPECT_THAT(result.diagnosis().bounding_box().begin(), ElementsAre(2147483655));
}

TEST(ScanTest, AnInterruptStopsTheWorkWithinABlock) {
  ThreadPool pool(1);
  const auto actual = std::make_shared<Zeros>(1000 * kBlockSize, 0);
  const auto interrupt = [&] {
    return actual->viewed >= 5 * kBlockSize ? absl::CancelledError("gone") : OkStatus();
  };
  EXPECT_THAT(CheckZeros(pool, actual, interrupt), Fails(StatusCode::kCancelled, "gone"));
  EXPECT_LE(actual->viewed, 6 * kBlockSize);
}

TEST(ScanTest, FinishesWhileThePoolIsStuck) {
  std::latch release(1);
  ThreadPool pool(1);
  pool.Submit([&] { return release.wait(), false; });
  EXPECT_EQ(CheckZeros(pool, std::make_shared<Zeros>(10 * kBlockSize, 1))
                .value()
                .results(0)
                .mismatch_count(),
            1);
  release.count_down();
}

TEST(ThreadPoolTest, AnEndlessTaskStarvesNoOther) {
  std::atomic<bool> done = false;
  {
    ThreadPool pool(1);
    pool.Submit([&] { return !done; });
    pool.Submit([&] { return done = true, false; });
  }
  EXPECT_TRUE(done);
}

TEST(DistributionTest, SortingOnDiskGivesTheExactStatistic) {
  Random random(4);
  for (const char* const dtype : {"float16", "float32", "float64", "int64"}) {
    const std::array bytes = {Encode(dtype, Normal(random, 900, 30)),
                              Encode(dtype, Normal(random, 700, 33))};
    const std::array values = {Decode(dtype, bytes[0]), Decode(dtype, bytes[1])};
    int64_t expected = 0;
    for (const Numbers& sample : values) {
      for (const double x : sample) {
        const auto at_most = [x](double y) { return y <= x; };
        expected = std::max(expected, std::abs(700 * std::ranges::count_if(values[0], at_most) -
                                               900 * std::ranges::count_if(values[1], at_most)));
      }
    }
    ThreadPool pool(1);
    SpoolSpace space({});
    Spool spool(space);
    const Dtype& type = DtypeNamed(dtype);
    const ReaderPtr first = MakeReader(BorrowBytes(bytes[0]), type, {900}, {});
    const ReaderPtr second = MakeReader(BorrowBytes(bytes[1]), type, {700}, {});
    const auto stats = CompareDistributions({{{*first, type, 900}, {*second, type, 700}}},
                                            {&pool, space, spool, {}}, 100);
    EXPECT_EQ(static_cast<int64_t>(stats.value().ks_numerator), expected) << dtype;
  }
}

}  // namespace
}  // namespace precision::test
