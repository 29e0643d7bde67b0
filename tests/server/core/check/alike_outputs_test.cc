// Outputs that share a plan are judged as each would be alone.

#include "server/core/check/alike_outputs.h"

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "server/core/check/checker.h"
#include "tests/support/matchers.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

const Dims kShape = {5, 300};

struct Pair {
  std::string actual;
  std::string golden;
};

// Right, wrong, and passing in each of the ways that get a warning.
std::vector<Pair> Varied() {
  Random random(3);
  const int64_t count = ElementCount(kShape);
  const Numbers golden = Normal(random, count);
  const Numbers tiny = Normal(random, count, 1e-4);
  const Numbers level = Perturbed(random, Numbers(count, 5), 1e-3);
  Numbers mixed = golden;
  std::copy_n(tiny.begin(), 600, mixed.begin());
  Numbers lost = mixed;
  std::fill_n(lost.begin(), 600, 0);
  Numbers spoilt = golden;
  spoilt.back() = NAN;
  std::vector<Pair> pairs;
  for (const auto& [actual, wanted] :
       std::vector<std::pair<Numbers, Numbers>>{{golden, golden},
                                                {Perturbed(random, golden, 0.1), golden},
                                                {tiny, tiny},
                                                {lost, mixed},
                                                {level, level},
                                                {spoilt, golden},
                                                {Perturbed(random, golden, 1e-4), golden}})
    pairs.push_back({Encode("float16", actual), Encode("float32", wanted)});
  return pairs;
}

v1::CheckRequest RequestFor(const std::string& criteria, const Pair& pair) {
  return Request(criteria,
                 {Raw("float16", pair.actual, kShape), Raw("float32", pair.golden, kShape)});
}

StatusOr<Number> Together(const std::string& criteria, const std::vector<const Pair*>& pairs) {
  ThreadPool pool(3);
  SpoolSpace space({});
  Spool spool(space);
  const auto open = [&](int64_t output, int operand, int64_t /*size*/) {
    return BorrowBytes(operand == kActual ? pairs[output]->actual : pairs[output]->golden);
  };
  return AlikeOutputs::Create(RequestFor(criteria, {}).criteria(), {"float16", "float32"}, kShape)
      ->Judge(std::ssize(pairs), open, {&pool, space, spool, {}});
}

class AlikeTest : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Under, AlikeTest,
                         testing::Values("allclose", "allclose atol=0.01", "dtype_tolerance",
                                         "allclose max_mismatch_ratio=0.01", "roundoff", "ulp",
                                         "relative", "op_type", "logits", "similarity"));

TEST_P(AlikeTest, APlanKeepsNothingOfTheOutputBefore) {
  for (const Pair& pair : Varied()) {
    std::string fresh;
    std::thread([&] {
      fresh = Check(RequestFor(GetParam(), pair))->results(0).DebugString();
    }).join();
    EXPECT_EQ(Check(RequestFor(GetParam(), pair))->results(0).DebugString(), fresh);
  }
}

TEST_P(AlikeTest, OneOutputInAnyPlaceDecidesForAll) {
  const std::vector<Pair> varied = Varied();
  const v1::PrecisionResult usual = Check(RequestFor(GetParam(), varied[0]))->results(0);
  int refused = 0;
  for (const Pair& odd : varied) {
    const v1::PrecisionResult own = Check(RequestFor(GetParam(), odd))->results(0);
    const bool clean = own.verdict() == v1::VERDICT_PASS &&
                       std::ranges::none_of(own.findings(), &v1::Finding::blind);
    refused += clean ? 0 : 1;
    for (const int place : {0, 1, 28, 29, 30, 69}) {
      std::vector<const Pair*> pairs(70, varied.data());
      pairs[place] = &odd;
      const StatusOr<Number> used = Together(GetParam(), pairs);
      ASSERT_EQ(used.ok(), clean) << place << own.summary();
      if (clean) {
        EXPECT_EQ(used->value_or(0), std::max(own.tolerance_used(), usual.tolerance_used()));
      }
    }
  }
  EXPECT_GE(refused, 2);
}

TEST(VerdictOnlyTest, OnlyAPassWithNoWarningLosesItsResults) {
  ThreadPool pool(1);
  SpoolSpace space({});
  std::vector<int> results;
  for (const Pair& pair : Varied()) {
    v1::CheckRequest request = RequestFor("allclose atol=0.01", pair);
    request.set_verdict_only(true);
    results.push_back(Checker(pool, space, {}, {}).Run(request)->results_size());
  }
  EXPECT_THAT(results, ElementsAre(0, 1, 1, 1, 1, 1, 0));
}

}  // namespace
}  // namespace precision::test
