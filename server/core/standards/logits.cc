// Rows as the distributions that softmax makes of them.

#include <algorithm>
#include <memory>
#include <string_view>

#include "server/core/base/numbers.h"
#include "server/core/engine/row_scores.h"
#include "server/core/standards/standard.h"

namespace precision {
namespace {

constexpr double kMeanKl = 0.002;
constexpr double kMaxKl = 0.05;
constexpr double kOverBaseline = 2;
// The scan's own arithmetic can give a divergence of up to this.
constexpr double kLeastLimit = 1e-5;
// Logits that are off by this share of their spread are wrong, whatever their softmax shows.
constexpr double kStrayed = 0.125;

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

void JudgeAgreement(const RowStats& rows, Number limit, const ScanPlan& plan, Rules& rules) {
  const Number observed = Divergence(rows).agreement;
  if (!observed) return;
  Rule& rule = rules.Require("top1_agreement", !limit || *observed >= *limit);
  rule.finding.set_observed(*observed);
  if (!limit) return;
  rule.finding.set_limit(*limit);
  rule.Explain("at least this share of the rows must have the golden's most likely entry on top");
  if (*limit < 1) rule.used = (1 - *observed) / (1 - *limit);
  for (const auto& [index, gap] : rows.disagreeing) {
    if (!rule.violated() || rule.finding.parts_size() == plan.max_samples) break;
    rule.AddPart(index, RowsOf(plan.shape), gap,
                 fmt::format("the golden has the actual's choice {} below its own", Brief(gap)));
  }
}

// The actual's rows, those that a baseline would excuse included.
RowStats AllRows(const RowScores& scores) {
  RowStats all = scores.candidates[0];
  const RowStats& rest = scores.excused;
  all.count += rest.count;
  all.sum += rest.sum;
  all.agreed += rest.agreed;
  all.guess_sum += rest.guess_sum;
  all.guess_max = std::max(all.guess_max, rest.guess_max);
  if (rest.strayed.score > all.strayed.score) all.strayed = rest.strayed;
  all.worst.insert(all.worst.end(), rest.worst.begin(), rest.worst.end());
  std::ranges::stable_sort(all.worst, std::greater(), &RowStats::Row::score);
  all.disagreeing.insert(all.disagreeing.end(), rest.disagreeing.begin(), rest.disagreeing.end());
  std::ranges::sort(all.disagreeing, {}, &RowStats::Row::index);
  return all;
}

void JudgeStrays(const RowStats& rows, double baseline, const ScanPlan& plan, Rules& rules) {
  const auto [row, strays] = rows.strayed;
  if (strays <= std::clamp(kOverBaseline * baseline, kStrayed, 4 * kStrayed)) return;
  rules.Evidence(
      "unlikely_entries_differ",
      fmt::format("the logits of row {} are off by {} of their spread, in entries that are too "
                  "unlikely for softmax to show it. The standard roundoff judges them all",
                  ShapeText(Coordinates(row, RowsOf(plan.shape))), Percent(strays)));
}

void Judge(const Limits& given, const std::shared_ptr<const RowScores>& scores,
           const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const RowStats everywhere = AllRows(*scores);
  const Divergence baseline(scores->candidates[1]);
  const bool is_garbage = everywhere.sum > std::max(everywhere.guess_sum / 2,
                                                    kMaxKl * static_cast<double>(everywhere.count));
  const bool sound = baseline.mean && *baseline.mean <= std::max(baseline.guess / 2, kMeanKl) &&
                     !is_garbage && 2 * scores->candidates[1].count > everywhere.count;
  // Limits that are stated hold for every row.
  const bool excuses = sound && !(given.mean && given.most);
  const RowStats& rows = excuses ? scores->candidates[0] : everywhere;
  const Divergence actual(rows);
  const auto limit = [&](Number stated, Number earned, double usual) {
    return stated.value_or(sound ? std::max(kOverBaseline * *earned, kLeastLimit) : usual);
  };
  const double mean_limit = limit(given.mean, baseline.mean, kMeanKl);
  const double max_limit = limit(given.most, baseline.most, kMaxKl);

  rules.Nonfinite(plan, stats);
  Rule& mean =
      rules.AtMost("mean_kl", actual.mean, mean_limit)
          .Explain(fmt::format("the mean divergence of {} from the golden's softmax, in nats",
                               Counted(rows.count, "row")));
  Rule& most =
      rules.AtMost("max_kl", actual.most, max_limit).Explain("the divergence of the worst row");
  Rule& listing = most.violated() ? most : mean;
  for (const auto& [index, score] : rows.worst) {
    if (listing.violated() && score > listing.finding.limit() &&
        listing.finding.parts_size() < plan.max_samples)
      listing.AddPart(index, RowsOf(plan.shape), score);
  }
  JudgeAgreement(everywhere, given.agreement, plan, rules);
  if (plan.candidates() == 2 && !sound && actual.mean) {
    rules.Advise("baseline_unusable",
                 is_garbage
                     ? "the output is no nearer the golden than a guess, which no baseline excuses"
                     : "the baseline is no nearer the golden than a guess, so it sets no limit");
  }
  if (rules.violated()) return;
  if (excuses && scores->excused.count > 0 && scores->excused.worst[0].score > max_limit) {
    rules.Warn(
        "baseline_wrong_too",
        fmt::format("row {} is wrong, and was not judged, as the baseline is wrong in it too. "
                    "Check the golden there",
                    ShapeText(Coordinates(scores->excused.worst[0].index, RowsOf(plan.shape)))));
  } else if (excuses && (actual.mean > kMeanKl || actual.most > kMaxKl)) {
    rules.PassedByBaseline(plan, stats, *actual.mean);
  }
  JudgeStrays(rows, sound ? scores->candidates[1].strayed.score : 0, plan, rules);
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
  PlanEvidence(setup, {"mean_kl", "max_kl"}, plan);
  plan.watches_small_values = false;
  ASSIGN_OR_RETURN(auto scores, MeasureRows(plan.scan, setup.shape, RowScore::kDivergence));
  plan.judge = std::bind_front(
      Judge, Limits{limit("mean_kl"), limit("max_kl"), parameters.Find("top1_agreement")},
      std::move(scores));
  return OkStatus();
}

}  // namespace

Standard LogitsStandard() {
  constexpr std::string_view kUnless = "with a baseline, twice its own";
  return {"logits",
          "Each row's softmax is near the golden's, by Kullback-Leibler divergence.",
          {{"mean_kl",
            {kMeanKl, {}, kUnless},
            "The most for the mean over the rows.",
            false,
            kOptionalLimit},
           {"max_kl", {kMaxKl, {}, kUnless}, "The most for any row.", false, kOptionalLimit},
           {"top1_agreement",
            {},
            "The least share of rows whose greatest entry is the golden's.",
            false,
            kOptionalFloor},
           kEvidence,
           kEqualNan,
           kSameDtype},
          MakePlan,
          true};
}

}  // namespace precision
