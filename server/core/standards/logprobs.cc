// The log-probabilities of sampled tokens, as an inference engine is held against a trainer.

#include <algorithm>
#include <memory>
#include <string>

#include "server/core/base/numbers.h"
#include "server/core/engine/token_meter.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

// The errors after a position must be this many times those before it,
constexpr double kGrowth = 3;
// and add up to this many times the largest, so that a few bad tokens are not taken for a trend.
constexpr double kWidespread = 4;
constexpr int64_t kLeastTokens = 8;

struct Limits {
  double mean;
  double sequence;
  Number k3;
  double positive;
};

// A gather leaves [batch, tokens, 1].
Dims WithoutGatherAxis(Dims shape) {
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  return shape;
}

// Empty unless the errors step up along the sequences.
std::string DescribeOnset(const TokenRatios& ratios) {
  TokenRatios::Column after;
  for (const auto& [count, error] : ratios.columns)
    after = {after.count + count, after.error + error};
  const double largest = ratios.tokens.empty() ? 0 : std::min(ratios.tokens[0].error, 1.0);
  TokenRatios::Column before;
  double best = 0;
  std::string onset;
  for (int64_t at = 0; at < std::ssize(ratios.columns); ++at) {
    const auto early = static_cast<double>(before.count);
    const auto late = static_cast<double>(after.count);
    const double from = before.error / early;
    const double to = after.error / late;
    if (std::min(before.count, after.count) >= kLeastTokens && to > from) {
      if (const double contrast = early * late * (to - from) * (to - from); contrast >= best) {
        best = contrast;
        onset = to < kGrowth * from || after.error < kWidespread * largest
                    ? ""
                    : fmt::format(
                          "the error grows from {}position {} on: its mean is {} before, and {} "
                          "from there",
                          ratios.column_width > 1 ? "about " : "", at * ratios.column_width,
                          Brief(from), Brief(to));
      }
    }
    const auto [count, error] = ratios.columns[at];
    before = {before.count + count, before.error + error};
    after = {after.count - count, after.error - error};
  }
  return onset;
}

// A ratio of 1 uses none of its tolerance.
Rule& RatioAtMost(std::string_view name, Number observed, double limit, Rules& rules) {
  Rule& rule = rules.AtMost(name, observed, limit);
  rule.used = observed && limit > 1 ? Number((*observed - 1) / (limit - 1)) : std::nullopt;
  return rule;
}

void JudgeSigns(double limit, const TokenRatios& ratios, Rules& rules) {
  const auto [actual, golden] = ratios.greatest;
  rules.AtMost("positive", std::max(actual, golden), limit)
      .Explain(fmt::format("no log-probability is above 0, so {} logits or probabilities. Take the "
                           "log_softmax before picking each token's",
                           actual <= limit   ? "the golden holds"
                           : golden <= limit ? "the actual holds"
                                             : "both tensors hold"))
      .used.reset();
}

void ExaminePass(const Limits& limits, const TokenRatios& ratios, const Stats& stats,
                 Rules& rules) {
  const auto ratio = [](Wide excess, int64_t count) {
    return static_cast<double>(1 + excess / count);
  };
  const int64_t telling = stats.candidates[0].rel_count;
  if (ratio(ratios.zeros_excess, ratios.all.count) <= limits.mean) {
    rules.Warn(
        "zeros_would_pass",
        "an output of all zeros would meet mean_ratio, as the golden is all but sure of these "
        "tokens. Sample at a higher temperature");
  } else if (2 * telling < ratios.all.count && ratio(ratios.all.excess, telling) > limits.mean) {
    rules.Evidence(
        "padding_counted",
        fmt::format("the golden is 0 at {} of {} tokens, and without them mean_ratio is {}. "
                    "If they are padding, hide them (--mask)",
                    ratios.all.count - telling, ratios.all.count,
                    Brief(ratio(ratios.all.excess, telling))));
  }
}

void Judge(const Limits& limits, const std::shared_ptr<const TokenRatios>& ratios,
           const ScanPlan& plan, const Stats& stats, Rules& rules) {
  rules.Nonfinite(plan, stats);
  if (ratios->all.count == 0) return;
  JudgeSigns(limits.positive, *ratios, rules);
  Rule& mean = RatioAtMost("mean_ratio", ratios->all.ratio(), limits.mean, rules)
                   .Explain(fmt::format("the mean of exp(|error|) over {}, which is how many "
                                        "times too likely or too unlikely they are",
                                        Counted(ratios->all.count, "token")));
  Rule& worst = RatioAtMost("sequence_ratio", ratios->sequences[0].ratio, limits.sequence, rules)
                    .Explain("the mean of exp(|error|) over the tokens of the worst sequence");
  const auto divergence = static_cast<double>(ratios->k3 / ratios->all.count);
  Rule& k3 = limits.k3 ? rules.AtMost("k3", divergence, *limits.k3) : rules.Require("k3", true);
  k3.Explain("the mean of exp(error) - 1 - error, an estimate of the KL divergence")
      .finding.set_observed(divergence);
  if (!rules.violated()) return ExaminePass(limits, *ratios, stats, rules);

  Rule& listing = worst.violated() ? worst : mean.violated() ? mean : k3;
  if (!listing.violated()) return;
  for (const auto& [index, ratio] : ratios->sequences) {
    if ((&listing == &k3 || ratio > listing.finding.limit()) && plan.max_samples > 0)
      listing.AddPart(index, RowsOf(WithoutGatherAxis(plan.shape)), ratio);
  }
  if (plan.max_samples > 0) listing.List(ratios->tokens, "absolute");
  if (std::string onset = DescribeOnset(*ratios); !onset.empty())
    rules.Advise("onset", std::move(onset));
}

Status MakePlan(const Setup& setup, Plan& plan) {
  double unit = UnitOf(setup.dtype);
  for (const Dtype* const dtype :
       {plan.scan.dtypes[kActual], plan.scan.dtypes[kGolden], &setup.dtype}) {
    if (!dtype->is_float())
      return Invalid("log-probabilities are real floats, and not {}", dtype->name);
    unit = std::max(unit, UnitOf(*dtype));
  }
  Parameters& parameters = setup.parameters;
  // A logit less the log of a sum is off by a rounding of each, and logits reach about 32.
  const Limits limits{parameters.Get("mean_ratio"), parameters.Get("sequence_ratio"),
                      parameters.Find("k3"),
                      parameters.Get("positive", std::clamp(32 * unit, 1e-3, 0.125))};
  if (limits.mean < 1 || limits.sequence < 1)
    return Invalid("parameters mean_ratio and sequence_ratio must be at least 1");
  plan.scan.rule.decides = false;
  plan.diagnosed = false;
  PlanEvidence(setup, {"mean_ratio"}, plan);
  plan.watches_small_values = false;
  const Dims shape = WithoutGatherAxis(setup.shape);
  plan.judge =
      std::bind_front(Judge, limits, MeasureTokens(plan.scan, shape.empty() ? 1 : shape.back()));
  plan.annotate = [](v1::PrecisionResult& result) {
    for (const v1::Finding& finding : result.findings()) {
      if (finding.rule() == "mean_ratio")
        result.mutable_tokens()->set_mean_ratio(finding.observed());
      if (finding.rule() == "sequence_ratio")
        result.mutable_tokens()->set_sequence_ratio(finding.observed());
      if (finding.rule() == "k3") result.mutable_tokens()->set_k3(finding.observed());
    }
  };
  return OkStatus();
}

}  // namespace

Standard LogprobsStandard() {
  return {
      .name = "logprobs",
      .description =
          "The log-probabilities of sampled tokens, a sequence in each row, are near the golden's.",
      .parameters =
          {{"mean_ratio", {1.05}, "The most for the mean of exp(|error|)."},
           {"sequence_ratio", {1.2}, "The same for any one sequence."},
           {"k3", {}, "The most for the mean of exp(error) - 1 - error.", false, kOptionalLimit},
           {"positive",
            {0.001, {}, "0.016 for float16 and 0.125 for bfloat16"},
            "How far above 0 rounding may take an element."},
           kEvidence,
           kEqualNan,
           kSameDtype},
      .plan = MakePlan,
      .figures = {{"mean_ratio", "The mean of exp(|error|) over the tokens of each output.", true},
                  {"sequence_ratio", "The same for the worst sequence of each output.", true},
                  {"k3", "The k3 estimate of the KL divergence of each output."}},
      .worst_elements = "worst tokens"};
}

}  // namespace precision
