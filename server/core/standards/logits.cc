// Rows as the distributions that softmax makes of them.

#include <algorithm>
#include <cmath>
#include <string_view>

#include "server/core/standards/standard.h"

namespace precision {
namespace {

constexpr double kMeanKl = 0.002;
constexpr double kMaxKl = 0.05;
constexpr double kOverBaseline = 2;
// The scan's own arithmetic can give a divergence of up to this.
constexpr double kLeastLimit = 1e-5;

// Unset where the baseline decides.
struct Limits {
  Number mean;
  Number most;
  Number agreement;
};

struct Divergence {
  explicit Divergence(const RowStats& rows) {
    if (rows.count == 0) return;
    const auto count = static_cast<double>(rows.count);
    mean = rows.sum / count;
    most = rows.worst[0].score;
    agreement = static_cast<double>(rows.agreed) / count;
    guess = rows.guess_sum / count;
  }

  Number mean;
  Number most;
  Number agreement;
  double guess = 0;
};

void JudgeAgreement(Number observed, Number limit, Rules& rules) {
  if (!observed) return;
  Rule& rule = rules.Require("top1_agreement", !limit || *observed >= *limit);
  rule.finding.set_observed(*observed);
  if (!limit) return;
  rule.finding.set_limit(*limit);
  rule.Explain("at least this share of the rows must have the golden's most likely entry on top");
  if (*limit < 1) rule.used = (1 - *observed) / (1 - *limit);
}

void Judge(const Limits& given, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const RowStats& rows = stats.rows[0];
  const Divergence actual(rows);
  const Divergence baseline(stats.rows[1]);
  const bool sound = baseline.mean && std::isfinite(*baseline.mean) &&
                     *baseline.mean <= std::max(baseline.guess / 2, kMeanKl);
  const auto limit = [&](Number stated, Number earned, double usual) {
    return stated.value_or(sound ? std::max(kOverBaseline * *earned, kLeastLimit) : usual);
  };
  const double mean_limit = limit(given.mean, baseline.mean, kMeanKl);
  const double max_limit = limit(given.most, baseline.most, kMaxKl);

  rules.Nonfinite(plan, stats);
  Rule& mean =
      rules.AtMost("mean_kl", actual.mean, mean_limit)
          .Explain(fmt::format("the mean divergence of {} rows from the golden's softmax, in nats",
                               rows.count));
  Rule& most =
      rules.AtMost("max_kl", actual.most, max_limit).Explain("the divergence of the worst row");
  Rule& listing = most.violated() ? most : mean;
  for (const auto& [index, score] : rows.worst) {
    if (listing.violated() && score > listing.finding.limit() &&
        listing.finding.parts_size() < plan.max_samples)
      listing.AddPart(index, RowsOf(plan.shape), score);
  }
  JudgeAgreement(actual.agreement, given.agreement, rules);
  if (plan.candidates() == 2 && !sound && actual.mean) {
    rules.Advise("baseline_unusable",
                 "the baseline is no nearer the golden than a guess, so it sets no limit");
  }
  if (actual.mean && actual.guess <= mean_limit && rows.guess_max <= max_limit) {
    rules.Warn("zeros_would_pass",
               "an output of all zeros would pass, as the golden's rows are nearly uniform after "
               "softmax. For probabilities, use the standard roundoff");
  }
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  const auto limit = [&](std::string_view name) {
    return plan.scan.candidates() == 2 ? parameters.Find(name, std::nullopt)
                                       : parameters.Find(name);
  };
  plan.scan.rule.decides = false;
  plan.diagnosed = false;
  plan.judge = std::bind_front(
      Judge, Limits{limit("mean_kl"), limit("max_kl"), parameters.Find("top1_agreement")});
  return PlanRows(RowScore::kDivergence, plan);
}

}  // namespace

Standard LogitsStandard() {
  constexpr std::string_view kUnless = "with a baseline, twice its own";
  return {"logits",
          "Each row's softmax is near the golden's, by Kullback-Leibler divergence.",
          {{"mean_kl", {kMeanKl, {}, kUnless}, "The most for the mean over the rows."},
           {"max_kl", {kMaxKl, {}, kUnless}, "The most for any row."},
           {"top1_agreement", {}, "The least share of rows whose greatest entry is the golden's."},
           kEqualNan,
           kSameDtype},
          MakePlan,
          true};
}

}  // namespace precision
