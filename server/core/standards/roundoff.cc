// Errors in units of what rounding to the output's dtype must cost at the local scale.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <string_view>

#include "server/core/base/numbers.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

// float32 and float64 accumulate in their own precision, and the others in a wider one.
constexpr double kOwnAccumulation = 42;
// What a result scores in rms_units if its only error is one rounding to nearest.
constexpr double kOneRounding = 0.38;
constexpr int64_t kCountForGain = 1024;
constexpr double kStandardErrors = 4;
constexpr double kOverBaseline = 2;

struct NarrowStep {
  int bits;
  std::string_view name;
};
constexpr NarrowStep kNarrowSteps[] = {{24, "float32"},
                                       {11, "TF32 or float16"},
                                       {8, "bfloat16"},
                                       {4, "float8_e4m3fn"},
                                       {3, "float8_e5m2"}};

struct Limits {
  double rms;
  double gain;
};

// One candidate's scores, in units.
struct Scores {
  Scores(const CandidateStats& stats, double unit) {
    const UnitStats& units = stats.units;
    if (stats.count == 0) return;
    largest = units.worst.error;
    rms = std::sqrt(units.squares / static_cast<double>(stats.count)) / unit;
    if (stats.count < kCountForGain || units.weight < 1 || !std::isfinite(units.cross_squares))
      return;
    gain = units.cross / units.weight / unit;
    gain_error = std::sqrt(units.cross_squares) / units.weight / unit;
  }

  Number largest;
  Number rms;
  Number gain;
  double gain_error = 0;
};

int BitsOf(const Dtype& dtype) { return dtype.part().grid.mantissa_bits + 1; }

std::string DescribeBits(const ScanPlan& plan, const Scores& scores) {
  const double bits = -std::log2(*scores.rms * plan.rule.unit / kOneRounding);
  const int held = BitsOf(*plan.judged);
  const double whole = std::min(std::round(bits), held - 1.0);
  std::string text =
      fmt::format("the output has {}, where {} holds {}",
                  whole >= 1 ? fmt::format("about {} good bit{}", whole, whole == 1 ? "" : "s")
                             : "no good bits",
                  plan.judged->name, held);
  // A narrower step errs a little everywhere, and a fault a lot in some places.
  if (*scores.largest > 16 * *scores.rms)
    return text + ", on average: a few elements have most of the error";
  for (const NarrowStep& step : kNarrowSteps) {
    const bool narrower = std::ldexp(1.0, -step.bits) > plan.rule.unit;
    if (!narrower || bits < step.bits - 1.25 || bits > step.bits + 0.75) continue;
    return fmt::format(
        "{}. That fits a step through {}; if the kernel is meant to take one, set compute_bits={}",
        text, step.name, step.bits);
  }
  return text;
}

// `limit` is above the plan's.
Offenders Beyond(double limit, const Stats& stats) {
  Offenders beyond;
  for (const auto& [level, count] : stats.unit_levels)
    beyond.count += TopOfLevel(level) > limit ? count : 0;
  std::ranges::copy_if(stats.mismatches.first, std::back_inserter(beyond.first),
                       [&](const Element& e) { return e.error > limit; });
  if (beyond.count > 0 && beyond.first.empty() && !stats.mismatches.first.empty())
    beyond.first = {stats.candidates[0].units.worst};
  return beyond;
}

void Judge(const Limits& own, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const double unit = plan.rule.unit;
  const Scores actual(stats.candidates[0], unit);
  const Scores baseline(stats.candidates[1], unit);
  // An error of half the local scale is as bad as a guess.
  const bool sound = baseline.rms && (*baseline.rms * unit < 0.5 || *baseline.rms <= own.rms);
  const auto raised = [&](double limit, Number score) {
    return sound && score ? std::max(limit, kOverBaseline * std::abs(*score)) : limit;
  };

  rules.Nonfinite(plan, stats);
  ElementRule elements = plan.rule;
  if (const double limit = raised(elements.limit, baseline.largest); limit > elements.limit) {
    elements.limit = TopOfLevel(LevelOf(limit));
    rules.Mismatches(elements, Beyond(elements.limit, stats), plan, stats);
  } else {
    rules.Mismatches(plan, stats);
  }
  if (Rule& rms = rules.AtMost("rms_units", actual.rms, raised(own.rms, baseline.rms));
      rms.violated()) {
    rms.Explain(DescribeBits(plan, actual));
  }
  Rule& gain =
      rules.AtMost("gain_units", actual.gain ? Number(std::abs(*actual.gain)) : std::nullopt,
                   raised(own.gain, baseline.gain) + kStandardErrors * actual.gain_error);
  if (gain.violated()) {
    gain.Explain(
        fmt::format("the output is {} too {} on average, which rounding to nearest does not cause",
                    Percent(std::abs(*actual.gain) * unit), *actual.gain > 0 ? "large" : "small"));
  }
  if (plan.candidates() == 2 && !sound && actual.rms) {
    rules.Advise("baseline_unusable",
                 "the baseline is no nearer the golden than a guess, so it raises no limit");
  }
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  if (setup.dtype.is_integral()) {
    plan.judge = JudgeElements;
    return OkStatus();
  }
  const int held = BitsOf(setup.dtype);
  const double bits = std::min<double>(parameters.Find("compute_bits").value_or(held), held);
  if (bits < 1) return Invalid("parameter compute_bits is {}, but must be at least 1", bits);
  const double room = held >= 24 ? std::max(1.0, kOwnAccumulation * std::exp2(bits - held)) : 1;
  const auto limit = [&](std::string_view name) {
    return parameters.Get(name, room * parameters.Preset(name).value_or(0));
  };
  ScanPlan& scan = plan.scan;
  scan.rule.kind = ElementRule::Kind::kUnits;
  scan.rule.unit = std::exp2(-bits);
  scan.rule.limit = limit("max_units");
  scan.accepts_overflow = true;
  scan.probe_zeros = false;
  scan.fails_as_a_whole = true;
  plan.judge = std::bind_front(Judge, Limits{limit("rms_units"), limit("gain_units")});
  return OkStatus();
}

}  // namespace

Standard RoundoffStandard() {
  constexpr std::string_view kWide = "42 times that for float32 and float64";
  return {"roundoff",
          "Errors are no more than rounding to the output's dtype explains, at any scale.",
          {{"max_units", {12, {}, kWide}, "The most units of rounding that an element may be off."},
           {"rms_units", {1.5, {}, kWide}, "The most for their root mean square."},
           {"gain_units",
            {0.25, {}, kWide},
            "The most that the whole output may be too large or too small."},
           {"compute_bits",
            {},
            "The significant bits that the kernel rounds its inputs to, such as 11 for TF32."},
           kEqualNan,
           kMaxMismatches,
           kMaxMismatchRatio,
           kSameDtype},
          MakePlan,
          true};
}

}  // namespace precision
