// A GoogleTest matcher that needs no server.
//
//   EXPECT_THAT(actual, precision::MatchesGolden(golden));
//   EXPECT_THAT(actual, precision::MatchesGolden(golden).Standard("allclose").Set("rtol", 1e-3));
//
// Each tensor is a TensorRef or a contiguous range of numbers. A warning, which says that a wrong
// output could have passed too, is printed, and recorded as the test's property precision_warning.
#pragma once

#include <gmock/gmock.h>

#include <iostream>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "precision/local_judge.h"
#include "precision/report.h"

namespace precision {

inline void PrintTo(const TensorRef& ref, std::ostream* out) {
  *out << (ref.tensor.has_path() ? ref.tensor.path() : "a tensor of " + ref.tensor.dtype());
}

// It keeps a copy of a range that it is given, and borrows the memory of a TensorRef.
class GoldenMatcher {
 public:
  using is_gtest_matcher = void;

  template <typename Golden>
  static GoldenMatcher For(const Golden& golden) {
    GoldenMatcher matcher;
    matcher.golden_ = matcher.Keep(golden);
    return matcher;
  }

  template <typename Tensor>
  GoldenMatcher& Baseline(const Tensor& baseline) {
    baseline_ = Keep(baseline);
    return *this;
  }
  GoldenMatcher& Standard(const std::string& name) {
    criteria_.set_standard(name);
    return *this;
  }
  GoldenMatcher& OpType(const std::string& name) {
    criteria_.set_op_type(name);
    return *this;
  }
  GoldenMatcher& JudgeAs(const std::string& dtype) {
    criteria_.set_judge_as(dtype);
    return *this;
  }
  GoldenMatcher& Set(const std::string& parameter, double value) {
    (*criteria_.mutable_params())[parameter] = value;
    return *this;
  }

  template <typename Actual>
  bool MatchAndExplain(const Actual& actual, testing::MatchResultListener* listener) const {
    Case what;
    what.AddOutput("", Refer(actual), golden_, baseline_);
    *what.request().mutable_criteria() = criteria_;
    // GoogleTest asks again, and listens, if the assertion fails.
    what.request().set_verdict_only(!listener->IsInterested());
    const absl::StatusOr<v1::CheckReport> report = LocalJudge().Check(what);
    if (!report.ok()) {
      // Only returning false would satisfy Not(MatchesGolden(...)).
      ADD_FAILURE() << "the tensors could not be judged: " << report.status().message();
      return false;
    }
    if (listener->IsInterested()) *listener << "\n" << ReportText(*report);
    // GoogleTest shows what a listener was told only if the assertion fails.
    for (const std::string& warning : ReportWarnings(*report)) Warn(warning);
    return report->verdict() == v1::VERDICT_PASS;
  }
  static void DescribeTo(std::ostream* out) { *out << "matches the golden"; }
  static void DescribeNegationTo(std::ostream* out) { *out << "does not match the golden"; }

 private:
  static void Warn(const std::string& warning) {
    constexpr std::string_view kProperty = "precision_warning";
    std::cout << "[ WARNING  ] precision: " << warning << '\n';
    std::string all;
    const testing::TestInfo* const test = testing::UnitTest::GetInstance()->current_test_info();
    for (int i = 0; test != nullptr && i < test->result()->test_property_count(); ++i) {
      const testing::TestProperty& property = test->result()->GetTestProperty(i);
      if (property.key() == kProperty) all = property.value();
    }
    if (all.find(warning) == std::string::npos)
      testing::Test::RecordProperty(std::string(kProperty),
                                    all + (all.empty() ? "" : "; ") + warning);
  }

  static TensorRef Refer(const TensorRef& tensor) { return tensor; }
  static TensorRef Refer(const std::ranges::contiguous_range auto& range) {
    return TensorRef::Of(range);
  }

  static TensorRef Keep(const TensorRef& tensor) { return tensor; }
  TensorRef Keep(const std::ranges::contiguous_range auto& range) {
    TensorRef kept = TensorRef::Of(range);
    kept.memory = *copies_.emplace_back(std::make_shared<const std::string>(kept.memory));
    return kept;
  }

  std::vector<std::shared_ptr<const std::string>> copies_;
  TensorRef golden_;
  std::optional<TensorRef> baseline_;
  v1::Criteria criteria_;
};

template <typename Golden>
GoldenMatcher MatchesGolden(const Golden& golden) {
  return GoldenMatcher::For(golden);
}

}  // namespace precision
