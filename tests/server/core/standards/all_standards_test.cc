// Every standard, with every dtype and input that it accepts, against one list of damages to one
// list of goldens. A damaged output must fail or warn, unless kMeantToIgnore says why not.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <regex>
#include <set>

#include "server/core/check/checker.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/inputs.h"
#include "tests/support/tensors.h"

namespace precision::test {
namespace {

// Each pattern is searched for in "CRITERIA/DTYPE/GOLDEN/INPUT/DAMAGE".
const std::map<std::string, std::string> kMeantToIgnore = {
    {"^op_type op_type=rand/.*/(swap|sign|row|tail|factor)$",
     "It compares distributions, which such a change may leave too nearly as they were."},
    {"^logits/[^/]*/(peaked|outliers|sparse|masked)/.*/(row|tail|swap|factor)$",
     "It judges the softmax, which small logits hardly change, and one large one decides."},
    {"^layers/[^/]*/(outliers|masked)/.*/(tail|swap)$",
     "It judges a layer and its rows as wholes, where this is less than layers build up."},
    {"^mixed_tolerance/[^/]*/sparse/.*/row$", "It lets 1% of the elements be wrong."},
    {"^allclose/uint[^/]*/tiny/scales/swap$", "Most values stay within half of their own."},
    {"^mixed_tolerance/float8_e4m3fn/peaked/.*/(row|tail)$|/float8_e4m3fnuz/tiny/",
     "These values are subnormal, which a device may flush."},
    {"/[^/]*float8[^/]*/few/.*/swap$", "With three or four bits, the rows are a few steps apart."},
    {"^(similarity|baseline_ratio|op_type)[^/]*/((int8|float8_e4m3[^/]*)/masked|uint[^/]*/"
     "outliers)/.*/(swap|tail)$",
     "Their scores are of the whole, which the large values decide. In these dtypes the rest are "
     "too few, or too scattered, for small_values_lost."},
};

struct Golden {
  std::string name;
  Dims shape;
  // Of a standard normal, and the column.
  std::function<double(double, int64_t)> value;
};
const std::vector<Golden> kGoldens = {
    {"plain", {13, 97}, [](double x, int64_t) { return 3 * x; }},
    {"tiny", {13, 97}, [](double x, int64_t) { return 3e-4 * x; }},
    {"peaked", {13, 97}, [](double x, int64_t) { return std::exp(2.5 * x) / 500; }},
    {"outliers", {13, 97}, [](double x, int64_t at) { return at == 5 ? 400 + x : x; }},
    {"masked", {13, 97}, [](double x, int64_t at) { return at % 3 == 1 ? -1e9 : x; }},
    {"sparse", {13, 97}, [](double x, int64_t) { return x > 1.2 ? x : 0; }},
    {"negative", {13, 97}, [](double x, int64_t) { return -x * x; }},
    {"few", {2, 3}, [](double x, int64_t at) { return x + (at == 1 ? -4 : 3); }},
};

using Damage = std::function<void(Numbers&, int64_t width)>;
const std::map<std::string, Damage> kDamages = {
    {"zeros", [](Numbers& a, int64_t) { std::ranges::fill(a, 0); }},
    {"tail",
     [](Numbers& a, int64_t width) {
       for (int64_t i = 0; i < std::ssize(a); ++i) a[i] *= i % width < width * 7 / 8 ? 1 : 0;
     }},
    {"row", [](Numbers& a, int64_t width) { std::fill(a.end() - width, a.end(), 0); }},
    {"nan", [](Numbers& a, int64_t) { a[0] = NAN; }},
    {"sign", [](Numbers& a, int64_t) { std::ranges::transform(a, a.begin(), std::negate()); }},
    {"factor",
     [](Numbers& a, int64_t) {
       for (double& x : a) x /= 4;
     }},
    {"swap",
     [](Numbers& a, int64_t width) { std::swap_ranges(&a[0], &a[width], a.end() - width); }},
    {"constant", [](Numbers& a, int64_t) { std::ranges::fill(a, *std::ranges::max_element(a)); }},
};

const std::vector<std::string> kOtherInputs = {
    "none",     "mask",          "scales",          "noise",
    "baseline", "poor_baseline", "spoilt_baseline", "same_baseline"};

double LargestOf(const Dtype& dtype) {
  if (dtype.kind == Dtype::Kind::kBool) return 1;
  if (!dtype.is_integral() && dtype.bits > 8) return dtype.part().name == "float16" ? 65504 : 1e30;
  if (!dtype.is_integral()) {
    return *std::ranges::max_element(dtype.table, {},
                                     [](float x) { return std::isfinite(x) ? x : 0; });
  }
  return std::ldexp(1.0, std::min(dtype.bits - (dtype.kind == Dtype::Kind::kSigned), 24)) - 1;
}

// The nearest values that the dtype has.
Numbers Held(const Dtype& dtype, Numbers values) {
  const double most = LargestOf(dtype);
  const bool is_signed = dtype.kind != Dtype::Kind::kUnsigned && dtype.kind != Dtype::Kind::kBool;
  for (double& x : values) x = std::isnan(x) ? x : std::clamp(x, is_signed ? -most : 0, most);
  return Decode(dtype.part().name, Encode(dtype.part().name, values));
}

v1::Tensor TensorIn(const Dtype& dtype, const Numbers& values, const Dims& shape) {
  if (!dtype.is_complex()) return Inline(dtype.name, values, shape);
  Numbers parts;
  for (const double x : values) parts.insert(parts.end(), {x, 0});
  return Raw(dtype.name, Encode(dtype.part().name, parts), shape);
}

// One standard, dtype, golden and further input, with the right output.
class Trial {
 public:
  Trial(std::string criteria, const Dtype& dtype, const Golden& golden, std::string input)
      : criteria_(std::move(criteria)),
        dtype_(dtype),
        input_(std::move(input)),
        shape_(golden.shape),
        width_(shape_[1]),
        scales_(shape_[0], 1) {
    Random random(7);
    golden_ = Normal(random, ElementCount(shape_));
    for (int64_t i = 0; i < std::ssize(golden_); ++i) {
      golden_[i] = golden.value(golden_[i], i % width_);
      if (picks_ || scaled_) continue;
      golden_[i] *= dtype.is_integral() ? 8 : 1;
      if (dtype.is_integral() || std::abs(golden_[i]) > LargestOf(dtype))
        golden_[i] = Held(dtype, {golden_[i]})[0];
    }
    right_ = Held(dtype, picks_ ? Best() : scaled_ ? Codes() : golden_);
  }

  const Numbers& right() const { return right_; }
  Numbers Damaged(const Damage& damage) const {
    Numbers damaged = right_;
    damage(damaged, std::ssize(right_) / shape_[0]);
    return Held(dtype_, damaged);
  }

  // As for a standard that asks for one dtype, or for more than rounding leaves.
  void RoundGolden() { golden_is_right_ = !picks_ && !scaled_; }

  // Whether any element that shows is off by half its value, and is more than dust.
  bool IsPlainlyWrong(const Numbers& actual) const {
    const Numbers wanted = Meaning(right_);
    const Numbers got = Meaning(actual);
    double largest = 0;
    for (const double x : wanted) largest = std::max(largest, std::abs(x) < 1e4 ? std::abs(x) : 0);
    for (int64_t i = 0; i < std::ssize(got); ++i) {
      const double least = std::max(std::abs(wanted[i]) / 2, 0x1p-14 * largest);
      if (Shows(i) && !(std::abs(got[i] - wanted[i]) <= least)) return true;
    }
    return false;
  }

  StatusOr<v1::CheckReport> Judge(const Checker& checker, const Numbers& actual) const {
    const Dims shape = {shape_[0], std::ssize(actual) / shape_[0]};
    v1::CheckRequest request = Request(
        criteria_,
        {TensorIn(dtype_, actual, shape),
         golden_is_right_ ? TensorIn(dtype_, right_, shape)
                          : Inline(dtype_.fits_float() ? "float32" : "float64", golden_, shape_)});
    request.set_max_samples(1);
    v1::Output& output = *request.mutable_outputs(0);
    if (scaled_) *output.mutable_scales() = Inline("float32", scales_, {shape_[0], 1});
    if (input_ == "mask") {
      Numbers flags(width_, 1);
      flags[1] = 0;
      *output.mutable_mask() = Inline("bool", flags, {width_});
    } else if (input_ == "noise") {
      Numbers noise = right_;
      for (double& x : noise) x = std::abs(x) / 1000;
      *output.mutable_noise() = Inline("float32", noise, shape);
    } else if (input_.ends_with("baseline")) {
      Numbers baseline = input_ == "same_baseline" ? actual : right_;
      for (double& x : baseline) x *= input_ == "poor_baseline" ? 0.45 : 1;
      if (input_ == "spoilt_baseline") baseline[2] = 100 * (std::abs(baseline[2]) + 1);
      *output.mutable_baseline() = TensorIn(dtype_, Held(dtype_, baseline), shape);
    }
    return checker.Run(request);
  }

 private:
  bool Shows(int64_t at) const { return input_ != "mask" || picks_ || at % width_ != 1; }

  // The columns of each row's two best.
  Numbers Best() const {
    Numbers best;
    for (int64_t row = 0; row < shape_[0]; ++row) {
      Numbers order(width_);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater(), [&](double at) { return Score(row, at); });
      best.insert(best.end(), order.begin(), order.begin() + 2);
    }
    return best;
  }
  double Score(int64_t row, double at) const {
    if (!(at >= 0 && at < static_cast<double>(width_))) return NAN;
    const auto column = static_cast<int64_t>(at);
    return input_ == "mask" && column == 1 ? -1e30 : golden_[row * width_ + column];
  }

  // Under a scale for each row.
  Numbers Codes() {
    Numbers codes = golden_;
    for (int64_t row = 0; row < shape_[0]; ++row) {
      double most = 1e-30;
      for (int64_t i = row * width_; i < (row + 1) * width_; ++i) {
        if (dtype_.kind == Dtype::Kind::kUnsigned) golden_[i] = std::abs(golden_[i]);
        most = std::max(most, Shows(i) ? std::abs(golden_[i]) : 0);
      }
      scales_[row] = static_cast<float>(most / std::min(LargestOf(dtype_), 65504.0));
      for (int64_t i = row * width_; i < (row + 1) * width_; ++i)
        codes[i] = golden_[i] / scales_[row];
    }
    return codes;
  }

  // What an output stands for: its values, or the sum of the scores that each row picks.
  Numbers Meaning(const Numbers& actual) const {
    Numbers meant(picks_ ? shape_[0] : actual.size());
    for (int64_t i = 0; i < std::ssize(actual); ++i) {
      meant[picks_ ? i / 2 : i] +=
          picks_ ? Score(i / 2, actual[i]) : actual[i] * scales_[i / width_];
    }
    return meant;
  }

  const std::string criteria_;
  const Dtype& dtype_;
  const std::string input_;
  const Dims shape_;
  const int64_t width_;
  const bool picks_ = criteria_ == "topk";
  const bool scaled_ = !picks_ && (criteria_ == "quantized" || input_ == "scales");
  bool golden_is_right_ = false;
  Numbers scales_;
  Numbers golden_;
  Numbers right_;
};

bool Passes(const StatusOr<v1::CheckReport>& report) {
  return report.ok() && report->verdict() == v1::VERDICT_PASS;
}

bool Warns(const v1::CheckReport& report) {
  return std::ranges::any_of(report.results(0).findings(), [](const v1::Finding& finding) {
    // Those two are said of every such check, right or wrong.
    return finding.blind() && finding.rule() != "order_unknown" &&
           finding.rule() != "order_ignored";
  });
}

bool IsMeantToIgnore(const std::string& name) {
  static const std::regex kAny = [] {
    std::string any;
    for (const auto& [pattern, why] : kMeantToIgnore) any += (any.empty() ? "" : "|") + pattern;
    return std::regex(any);
  }();
  return std::regex_search(name, kAny);
}

std::vector<std::string> AllCriteria() {
  std::vector<std::string> all;
  for (const Standard& standard : AllStandards()) all.emplace_back(standard.name);
  for (const std::string& type : OpTypeNames()) all.push_back("op_type op_type=" + type);
  return all;
}

class AllStandardsTest : public testing::TestWithParam<std::string> {
 protected:
  void Try(const Dtype& dtype, const Golden& golden, const std::string& input) {
    Trial trial(GetParam(), dtype, golden, input);
    if (!Passes(trial.Judge(checker_, trial.right()))) {
      trial.RoundGolden();
      // It does not accept this dtype or input, or the baseline is no use.
      if (!Passes(trial.Judge(checker_, trial.right()))) return;
    }
    for (const auto& [damage_name, damage] : kDamages) {
      if (damage_name == "nan" && (dtype.is_integral() || dtype.bits < 8)) continue;
      const Numbers damaged = trial.Damaged(damage);
      if (!trial.IsPlainlyWrong(damaged)) continue;
      const StatusOr<v1::CheckReport> report = trial.Judge(checker_, damaged);
      failed_ += report.ok() && report->verdict() == v1::VERDICT_FAIL ? 1 : 0;
      if (!Passes(report) || Warns(*report)) continue;
      const std::string name =
          fmt::format("{}/{}/{}/{}/{}", GetParam(), dtype.name, golden.name, input, damage_name);
      EXPECT_TRUE(IsMeantToIgnore(name)) << "silent: " << name;
    }
  }

  ThreadPool pool_{1};
  SpoolSpace space_{{}};
  const Checker checker_{pool_, space_, {}, {}};
  int64_t failed_ = 0;
};

TEST_P(AllStandardsTest, ADamagedOutputFailsOrWarns) {
#ifdef __OPTIMIZE__
  constexpr int kStride = 1;
#else
  constexpr int kStride = 11;  // An unoptimised build, as for the sanitizers, takes a sample.
#endif
  // The common dtypes get every golden with every input. The rest get one with each, in turn, as
  // do the op types that are not the default.
  const std::set<std::string_view> common = {"bfloat16", "float32", "float8_e4m3fn", "int8"};
  int turn = 0;
  int trials = 0;
  for (const Dtype& dtype : AllDtypes()) {
    // It holds powers of two alone, and so no output.
    if (dtype.name == "float8_e8m0fnu") continue;
    const bool whole = common.contains(dtype.name) && GetParam().find('=') == std::string::npos;
    for (const std::string& input : kOtherInputs) {
      ++turn;
      for (const Golden& golden : kGoldens) {
        const bool chosen = whole || &golden == &kGoldens[turn % kGoldens.size()];
        if (chosen && ++trials % kStride == 0) Try(dtype, golden, input);
      }
    }
  }
  EXPECT_GT(failed_, 50 / kStride);
}

INSTANTIATE_TEST_SUITE_P(Standards, AllStandardsTest, testing::ValuesIn(AllCriteria()),
                         [](const auto& info) {
                           return info.param.substr(info.param.find('=') + 1);
                         });

}  // namespace
}  // namespace precision::test
