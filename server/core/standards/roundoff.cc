// Errors in units of what rounding to the output's dtype must cost at the local scale.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/wording.h"
#include "server/core/engine/unit_meter.h"
#include "server/core/standards/golden_advice.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

using kernels::kNoGoodBits;

// float32 and float64 accumulate in their own precision, and the others in a wider one.
constexpr double kOwnAccumulation = 42;
// What a result scores in rms_units if its only error is one rounding to nearest.
constexpr double kOneRounding = 0.38;
// One element may have this many times the error of the rest, which tells where they are few.
constexpr double kLoneError = 8;
constexpr int64_t kCountForGain = 1024;
constexpr int64_t kCountForBits = 8;
constexpr int64_t kManyLost = 32;
constexpr double kRowsToTell = 12;
constexpr double kStandardErrors = 4;
constexpr double kOverBaseline = 2;
// As shares of the scale. Zeros are off by all of it, so neither a baseline nor compute_bits
// raises an element's limit past the first, and no narrow float has more than the other two.
constexpr double kMostError = 0.9;
constexpr double kMostNarrowError = 0.45;
constexpr double kMostNarrowRms = 0.25;

// A long sum of equal values, in its own precision, rounds the same way at every step.
constexpr double kWideUnusualRoom = 4;

// Devices flush float32's subnormals, in steps whose results may later be scaled up. No witness
// shows that, so with noise an error of this size is always one unit.
constexpr double kFlushed = 0x1p-110;

struct NarrowStep {
  int bits;
  std::string_view name;
};
constexpr NarrowStep kNarrowSteps[] = {{24, "float32"},
                                       {11, "TF32 or float16"},
                                       {8, "bfloat16"},
                                       {4, "float8_e4m3fn"},
                                       {3, "float8_e5m2"}};

// In units.
struct Limits {
  double largest;
  double rms;
  Number gain;
  // For each in turn, how many times the baseline's score it is at least.
  double largest_over_baseline = kOverBaseline;
  double rms_over_baseline = kOverBaseline;
  double gain_over_baseline = kOverBaseline;
  // The units by which every element may be off in the same direction.
  double shared = 0;

  double RmsOf(int64_t count) const {
    const double room =
        (kLoneError * kLoneError - 1) / static_cast<double>(std::max<int64_t>(count, 1));
    return std::max(rms, std::min(rms * std::sqrt(1 + room), largest));
  }
};

// One candidate's scores, in units.
struct Scores {
  Scores(const UnitSums& sums, double unit) {
    if (sums.count == 0) return;
    largest = sums.worst.error;
    rms = std::sqrt(sums.squares / static_cast<double>(sums.count)) / unit;
    if (sums.count < kCountForGain || sums.weight < 1 || !std::isfinite(sums.cross_squares)) return;
    gain = sums.cross / sums.weight / unit;
    gain_error = std::sqrt(sums.cross_squares) / sums.weight / unit;
  }

  Number largest;
  Number rms;
  Number gain;
  double gain_error = 0;
};

int BitsOf(const Dtype& dtype) { return dtype.part().grid.mantissa_bits + 1; }

class Roundoff {
 public:
  Roundoff(const Limits& own, const UnitStats& units, const ScanPlan& plan, const Stats& stats,
           Rules& rules)
      : own_(own), units_(units), plan_(plan), stats_(stats), rules_(rules) {}

  void Judge() {
    rules_.Nonfinite(plan_, stats_);
    const double largest = JudgeElements();
    JudgeRms();
    if (own_.gain) JudgeGain();
    if (has_baseline_ && !heeds_baseline_ && actual_.rms) {
      rules_.Advise(
          "baseline_unusable",
          is_garbage_ ? "the output has no good bits, which no baseline excuses"
                      : "the baseline is no nearer the golden than a guess, so it raises no limit");
    }
    if (rules_.violated() || !actual_.rms) return;
    if (heeds_baseline_) WarnOfBaseline(largest);
    if (units_.options.scale == UnitOptions::Scale::kBoth) JudgeBesideOutliers();
    WarnOfZeros();
  }

 private:
  double Raised(double limit, double factor, Number score) const {
    return heeds_baseline_ && score ? std::max(limit, factor * std::abs(*score)) : limit;
  }

  // Returns the limit.
  double JudgeElements() {
    double limit = std::max(
        own_.largest,
        std::min(Raised(0, own_.largest_over_baseline, baseline_.largest), kMostError / unit_));
    Offenders offenders = stats_.mismatches;
    if (limit > own_.largest) {
      limit = TopOfLevel(LevelOf(limit));
      offenders.count = 0;
      for (const auto& [level, count] : units_.levels)
        offenders.count += TopOfLevel(level) > limit ? count : 0;
    } else if (heeds_baseline_) {
      offenders.count -= units_.excused_mismatches;
    }
    if (offenders.count < stats_.mismatches.count && !offenders.first.empty()) {
      // Any of the samples may be of an element that is excused.
      const double least = std::max(limit, units_.worst_excused);
      std::erase_if(offenders.first, [&](const Element& one) { return one.error <= least; });
      if (offenders.count > 0 && offenders.first.empty()) offenders.first = {sums_.worst};
    }
    const char* const whose = offenders.count == 1 ? "its" : "their";
    Rule& rule = rules_.Mismatches(
        offenders, limit > 0 ? Number(actual_.largest.value_or(0) / limit) : std::nullopt,
        offenders.count == 0
            ? ""
            : fmt::format(
                  "are off by more than {} times the {}", Brief(limit),
                  has_noise_
                      ? fmt::format("larger of {0} noise and {0} row's rounding error", whose)
                      : fmt::format("rounding error of {} row", whose)),
        plan_, stats_);
    rule.List(std::move(offenders.first), "units of rounding");
    return limit;
  }

  void JudgeRms() {
    Rule& rule =
        rules_.AtMost("rms_units", actual_.rms,
                      Raised(own_.RmsOf(sums_.count), own_.rms_over_baseline, baseline_.rms));
    if (!rule.violated()) return;
    if (std::string advice = AdviseOnGolden(plan_, stats_, sums_, unit_); !advice.empty())
      return static_cast<void>(rule.Explain(std::move(advice)));
    const double squares = has_noise_ ? units_.bare_squares : sums_.squares;
    const double bits =
        -std::log2(std::sqrt(squares / static_cast<double>(sums_.count)) / kOneRounding);
    const int held = BitsOf(*plan_.judged);
    const double whole = std::min(std::round(bits), held - 1.0);
    // A narrower step errs a little everywhere, and a fault a lot in some places.
    const bool even = *actual_.largest <= 16 * *actual_.rms;
    rule.Explain(fmt::format("the output has {}, where {} holds {}{}",
                             whole >= 1
                                 ? fmt::format("about {} good bit{}", whole, whole == 1 ? "" : "s")
                                 : "no good bits",
                             plan_.judged->name, held,
                             even ? "" : ", on average: a few elements have most of the error"));
    // Noise has no slope on the golden, and nor does it make up a NaN.
    const bool leans = std::abs(sums_.cross) > 0.5 * std::sqrt(sums_.squares * sums_.weight);
    if (even && !leans && sums_.count >= kCountForBits && !has_noise_ &&
        stats_.nonfinite_mismatches.count == 0)
      rule.advice_for_noise = AdviseOnBits(bits, held);
  }

  std::string AdviseOnBits(double bits, int held) const {
    for (const NarrowStep& step : kNarrowSteps) {
      const double unit = std::ldexp(1.0, -step.bits);
      if (unit <= unit_ || (held >= 24 && step.bits < 8) || bits < step.bits - 1.25 ||
          bits > step.bits + 0.75)
        continue;
      return fmt::format(
          ". That fits a step through {}; if the kernel is meant to take one, set compute_bits={}",
          step.name, step.bits);
    }
    return "";
  }

  // The elements of a row may share one rounded factor, such as a softmax's normaliser. This is the
  // standard error that it adds to the gain.
  double SharedError() const {
    if (plan_.shape.size() < 2 || !actual_.gain) return 0;
    const auto count = static_cast<double>(sums_.count);
    const auto width = static_cast<double>(std::max<int64_t>(plan_.shape.back(), 1));
    const double rows = std::ceil(count / width);
    double most = std::min(kOneRounding / std::sqrt(rows), 1 / kStandardErrors);
    // Or as much as the baseline errs by, where the work is ill-conditioned.
    if (heeds_baseline_) most *= std::max(baseline_.rms.value_or(0) / kOneRounding, 1.0);
    if (has_noise_) most *= std::sqrt(count / sums_.weight);
    // With many rows, the scatter of their gains shows how much error each row really shares.
    const auto tiles = static_cast<double>(sums_.tiles);
    if (std::min(rows, tiles) < kRowsToTell) return most;
    const double scatter =
        std::max(sums_.tile_gains - sums_.cross * sums_.cross / sums_.weight, 0.0);
    const double variance = scatter / (tiles - 1) / sums_.weight * std::max(tiles / rows, 1.0);
    return std::min(most, 1.25 * std::sqrt(variance) / unit_);
  }

  void JudgeGain() {
    // A unit that the noise has raised is this many times the golden's own.
    const double noisy =
        sums_.weight > 0 ? std::sqrt(static_cast<double>(sums_.count) / sums_.weight) : 1;
    const double limit =
        Raised(std::max(*own_.gain, own_.shared * noisy), own_.gain_over_baseline, baseline_.gain);
    Rule& rule =
        rules_.AtMost("gain_units", actual_.gain ? Number(std::abs(*actual_.gain)) : std::nullopt,
                      limit + kStandardErrors * std::hypot(actual_.gain_error, SharedError()));
    if (!rule.violated()) return;
    rule.Explain(fmt::format(
        "the output is {} too {} on average, which rounding to nearest does not cause",
        Percent(std::abs(*actual_.gain) * unit_), *actual_.gain > 0 ? "large" : "small"));
  }

  void WarnOfBaseline(double largest) {
    if (units_.worst_excused > largest) {
      rules_.Warn("baseline_wrong_too",
                  fmt::format("the output is wrong in {} where the baseline has no good "
                              "bits, so those were not judged. Check the golden there",
                              Counted(units_.excused_mismatches, "element")));
    } else if (stats_.mismatches.count > plan_.rule.budget ||
               *actual_.rms > own_.RmsOf(sums_.count)) {
      rules_.PassedByBaseline(plan_, stats_, *actual_.rms * unit_);
    }
  }

  void JudgeBesideOutliers() {
    const double rms = std::sqrt(units_.typical_squares / static_cast<double>(sums_.count)) / unit_;
    const int64_t count = units_.typical_mismatches;
    if (count <= plan_.rule.budget && rms <= own_.RmsOf(sums_.count)) return;
    const int64_t lost = units_.lost.count;
    const int64_t many = std::clamp<int64_t>(sums_.count / 4, 2, kManyLost);
    // Codes under a scale are meant to lose what is small beside it.
    if (lost > plan_.rule.budget && !plan_.quantisation &&
        (units_.most_lost_together >= many || (lost >= many && 100 * lost >= sums_.count))) {
      return rules_.Lost(
          "outliers_dominate", units_.lost,
          "and a few large values in their rows hide it. If a right kernel loses them "
          "too, as 16-bit steps may, a baseline would excuse it",
          true, plan_, stats_);
    }
    rules_.Warn("outliers_dominate",
                fmt::format("a few large values set the scale of their rows. By the size of the "
                            "others, {} wrong and rms_units is {}. A baseline or "
                            "check_kernel would settle whether that is rounding",
                            Counted(count, "element", "are"), Brief(rms)));
  }

  void WarnOfZeros() {
    const double rms = std::sqrt(sums_.weight / static_cast<double>(sums_.count)) / unit_;
    const bool has_atol = units_.options.atol > 0;
    if (stats_.candidates[0].golden_squares == 0 || stats_.nonfinite_count > 0 ||
        sums_.largest_of_zeros / unit_ > own_.largest ||
        (rms > own_.RmsOf(sums_.count) && !(has_atol && sums_.largest_of_zeros == 0)))
      return;
    rules_.Warn(
        "zeros_would_pass",
        fmt::format("an output of all zeros would pass, as the golden is no larger than {}",
                    has_noise_ ? "the noise"
                    : has_atol ? "atol"
                               : fmt::format("the least numbers of {}", plan_.judged->name)));
  }

  const Limits& own_;
  const UnitStats& units_;
  const ScanPlan& plan_;
  const Stats& stats_;
  Rules& rules_;
  const double unit_ = units_.options.unit;
  const bool has_noise_ = units_.options.per_noise > 0;
  const bool has_baseline_ = units_.options.baseline != UnitOptions::Baseline::kNone;
  const bool is_garbage_ =
      units_.everywhere.squares > kNoGoodBits* kNoGoodBits* units_.everywhere.weight;
  // Where it has no good bits in most places, the rest is luck.
  const bool heeds_baseline_ =
      has_baseline_ && !is_garbage_ && 2 * units_.candidates[1].count > units_.everywhere.count;
  const UnitSums& sums_ =
      has_baseline_ && !heeds_baseline_ ? units_.everywhere : units_.candidates[0];
  const Scores actual_{sums_, unit_};
  const Scores baseline_{units_.candidates[1], unit_};
};

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  ScanPlan& scan = plan.scan;
  const bool is_hard = parameters.Given("unusual") && parameters.Switch("unusual");
  plan.may_be_lean = true;
  if (setup.dtype.is_integral()) {
    plan.judge = JudgeElements;
    return OkStatus();
  }
  const int held = BitsOf(setup.dtype);
  const double bits = std::min<double>(parameters.Find("compute_bits").value_or(held), held);
  if (bits < 1) return Invalid("parameter compute_bits is {}, but must be at least 1", bits);
  const double unit = std::exp2(-bits);
  const double room = held >= 24 ? std::max(1.0, kOwnAccumulation * std::exp2(bits - held)) : 1;
  const bool narrow = setup.dtype.bits <= 8;
  const bool has_baseline = scan.candidates() == 2;
  const bool has_noise = setup.inputs[InputOf(v1::ROLE_NOISE)];
  const bool witnessed = has_baseline && has_noise;
  const bool unusual = is_hard && !narrow;
  const double usual_room = room > 1 ? kWideUnusualRoom : *parameters.Preset("unusual_room");
  const double unusual_room = unusual ? parameters.Get("unusual_room", usual_room) : 1;
  // No witness raises a limit that was stated. The others are then left out of the result's
  // criteria, as they would count as stated if those were sent back.
  const auto limit = [&](std::string_view name, double more, double most, double& over_baseline) {
    const double usual = std::min(more * room * *parameters.Preset(name), most / unit);
    if (witnessed && parameters.Given(name)) over_baseline = 0;
    return witnessed && !parameters.Given(name) ? usual : parameters.Get(name, usual);
  };
  Limits own{};
  own.largest = limit("max_units", unusual_room, narrow ? kMostNarrowError : kMostError,
                      own.largest_over_baseline);
  own.rms = limit("rms_units", unusual_room, narrow ? kMostNarrowRms : kNoGoodBits,
                  own.rms_over_baseline);
  if (room > 1 && !parameters.Given("gain_units")) {
    // A row shares the error of its normaliser, which in its own precision can be hundreds of
    // units.
    own.gain.reset();
  } else if (unusual && !parameters.Given("gain_units")) {
    // Values that are nearly equal all round the same way, so their errors do not average out.
    own.shared = *parameters.Preset("rms_units");
    own.gain = parameters.Preset("gain_units");
  } else {
    own.gain = limit("gain_units", 1, INFINITY, own.gain_over_baseline);
  }

  using enum UnitOptions::Scale;
  using enum UnitOptions::Baseline;
  const double atol = parameters.Get("atol");
  const auto units = MeasureUnits(scan, setup.shape,
                                  {.unit = unit,
                                   .limit = own.largest,
                                   .atol = atol,
                                   .scale = bits > 11                   ? kPlain
                                            : has_baseline || has_noise ? kTypical
                                                                        : kBoth,
                                   .baseline = witnessed      ? kWitnesses
                                               : has_baseline ? kExcuses
                                                              : kNone,
                                   .per_noise = has_noise ? 1 / (room * unit) : 0,
                                   .least_scale = held <= 24 ? kFlushed / (room * unit) : 0});
  if (units->options.scale == kBoth) PlanEvidence(setup, {"max_units", "rms_units", "atol"}, plan);
  scan.accepts_overflow = true;
  scan.probe_zeros = false;
  scan.fails_as_a_whole = true;
  plan.watches_small_values = false;
  plan.leeway = {{atol, own.largest * unit}, atol > 0 ? INFINITY : own.rms * unit, kOverBaseline};
  plan.judge = [own, units](const ScanPlan& scan, const Stats& stats, Rules& rules) {
    Roundoff(own, *units, scan, stats, rules).Judge();
  };
  return OkStatus();
}

}  // namespace

Standard RoundoffStandard() {
  constexpr std::string_view kWide =
      "42 times that for float32 and float64, and less for 8 bits or fewer";
  return {
      "roundoff",
      "Errors are no more than rounding to the output's dtype explains, at any scale.",
      {{"max_units", {12, {}, kWide}, "The most units of rounding that an element may be off."},
       {"rms_units", {1.5, {}, kWide}, "The most for their root mean square."},
       {"gain_units",
        {0.25, {}, "float32 and float64 have no limit unless one is set"},
        "The most that the whole output may be too large or too small.",
        false,
        kOptionalLimit},
       {"compute_bits",
        {},
        "The significant bits that the kernel rounds its inputs to, such as 11 for TF32.",
        false,
        {.lower_loosens = true, .unset = Effect::Unset::kStrict}},
       {"atol", {0}, "Taken off each error first, for a golden that is zero or has few decimals."},
       {"unusual",
        {0},
        "The inputs were hard ones, such as large or equal values.",
        true,
        kAllowance},
       {"unusual_room",
        {2, {}, "4 for float32 and float64"},
        "With unusual: max_units and rms_units are this many times as large, unless they are "
        "given.",
        false,
        kAllowance},
       kEvidence,
       kEqualNan,
       kMaxMismatches,
       kMaxMismatchRatio,
       kSameDtype},
      MakePlan,
      true,
      {v1::ROLE_NOISE}};
}

}  // namespace precision
