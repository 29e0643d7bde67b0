#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "server/core/base/numbers.h"
#include "server/core/engine/moments.h"
#include "server/core/engine/row_scores.h"
#include "server/core/standards/blind_spots.h"

namespace precision {
namespace {

struct Limits {
  double cosine;
  Number pcc;
  Number sqnr_db;
  Number energy_diff;
  Number row_cosine;
  std::shared_ptr<const MomentStats> moments = {};
  std::shared_ptr<const RowScores> rows = {};  // With row_cosine.
};

// An undefined score, which is NaN here, passes only if the tensors are equal.
Rule& Score(Rules& rules, std::string_view name, double score, double limit, bool holds,
            bool equal) {
  Rule& rule = rules.Require(name, std::isnan(score) ? equal : holds);
  rule.finding.set_limit(limit);
  if (std::isnan(score)) {
    rule.finding.set_note(equal ? "undefined, but the tensors are equal"
                                : "undefined, as a tensor is constant or zero, and they differ");
  } else {
    rule.finding.set_observed(score);
  }
  return rule;
}

void Correlation(Rules& rules, std::string_view name, Wide ag, Wide aa, Wide gg, double limit,
                 bool equal) {
  Wide score = NAN;
  if (aa > 0 && gg > 0) score = equal ? 1 : std::clamp<Wide>(ag / std::sqrt(aa * gg), -1, 1);
  Rule& rule = Score(rules, name, static_cast<double>(score), limit, score >= limit, equal);
  if (std::isnan(score)) return;
  rule.Explain("it must be at least the limit");
  if (limit < 1) rule.used = static_cast<double>((1 - score) / (1 - limit));
}

void JudgeRows(double limit, const ScanPlan& plan, const RowStats& rows, Rules& rules) {
  if (rows.count == 0) return;
  const double distance = rows.worst[0].score;
  Rule& rule = Score(rules, "row_cosine", 1 - distance, limit, 1 - distance >= limit, false);
  rule.Explain(fmt::format("the cosine of {} must be at least the limit",
                           rows.count == 1 ? "the row" : "each of " + Counted(rows.count, "row")));
  if (limit < 1) rule.used = distance / (1 - limit);
  for (const auto& [index, score] : rows.worst) {
    if (1 - score < limit && rule.finding.parts_size() < plan.max_samples)
      rule.AddPart(index, RowsOf(plan.shape), 1 - score);
  }
}

// A mask's fill value holds nearly all the energy, and the scores then say nothing of the rest.
void WarnOfFill(const MomentStats& stats, Wide energy, Rules& rules) {
  constexpr int kLeastGap = 8;  // In powers of two.
  Wide below = 0;
  std::optional<int> previous;
  for (const auto& [power, count] : stats.golden_magnitudes) {
    const bool gap =
        previous && power - *previous >= kLeastGap && std::ldexp(1.0, power) > kLeastFill;
    if (gap && below < energy / 10) {
      rules.Warn("fill_dominates",
                 fmt::format("some of the golden is as large as {:.0e}, like a mask's fill, and "
                             "the rest is below {}. The scores hardly depend on the rest: mask "
                             "the fill out, or use the standard roundoff",
                             std::ldexp(1.0, stats.golden_magnitudes.rbegin()->first - 1),
                             Brief(std::ldexp(1.0, *previous))));
      return;
    }
    below += std::ldexp(static_cast<Wide>(count), 2 * power);
    previous = power;
  }
}

// The golden's mean has the cosine of mean over root mean square, and no correlation.
void WarnOfConstant(const Limits& limits, const ScanPlan& plan, const Moments& m, Rules& rules) {
  if (m.count == 0 || limits.pcc || !plan.dtypes[kGolden]->is_float()) return;
  const Wide lost = m.gg / (m.gg + m.mean_g * m.mean_g * m.count);
  if (std::sqrt(1 - lost) >= std::max(limits.cosine, limits.row_cosine.value_or(0)) &&
      -10 * std::log10(lost) >= limits.sqnr_db.value_or(0) &&
      lost / 2 <= limits.energy_diff.value_or(1)) {
    WarnThatConstantPasses(plan, m.count, static_cast<double>(m.mean_g),
                           static_cast<double>(std::sqrt(m.gg / m.count)), rules);
  }
}

void Judge(const Limits& limits, const ScanPlan& plan, const Stats& stats, Rules& rules) {
  const Moments& m = limits.moments->moments;
  const Wide aa = m.aa + m.mean_a * m.mean_a * m.count;
  const Wide gg = m.gg + m.mean_g * m.mean_g * m.count;
  const Wide ag = m.ag + m.mean_a * m.mean_g * m.count;
  const Wide noise = stats.candidates[0].sum_squares;
  const bool equal = noise == 0;
  rules.Nonfinite(plan, stats);
  Correlation(rules, "cosine", ag, aa, gg, limits.cosine, equal);
  if (limits.pcc) Correlation(rules, "pcc", m.ag, m.aa, m.gg, *limits.pcc, equal);
  if (const Number limit = limits.sqnr_db) {
    const auto score = static_cast<double>(10 * std::log10(gg / noise));
    Rule& rule = Score(rules, "sqnr_db", score, *limit, score >= *limit, equal);
    // The amplitude of the noise, over the amplitude that the limit allows.
    if (!std::isnan(score)) {
      rule.Explain("it must be at least the limit").used = std::pow(10.0, (*limit - score) / 20);
    }
  }
  if (const Number limit = limits.energy_diff) {
    const auto score = static_cast<double>(noise / (aa + gg));
    Rule& rule = Score(rules, "energy_diff", score, *limit, score <= *limit, equal);
    if (!std::isnan(score) && *limit > 0) rule.used = score / *limit;
  }
  if (limits.row_cosine) JudgeRows(*limits.row_cosine, plan, limits.rows->candidates[0], rules);
  rules.SignalAsEvidence(plan, stats, true);
  WarnOfFill(*limits.moments, gg, rules);
  WarnOfConstant(limits, plan, m, rules);
  const auto gain = static_cast<double>(ag / gg);
  if (!limits.sqnr_db && !limits.energy_diff && gain > 0 && std::abs(gain - 1) > 0.05 &&
      ag * ag > 0.9 * aa * gg) {
    // Noise in a few elements has a slope too, so the factor must be most of the error.
    rules.Evidence(
        "scale_ignored",
        fmt::format("the output is about {} times the golden, which cosine and pcc cannot "
                    "see, and sqnr_db or energy_diff can",
                    Brief(gain)),
        2 * (gain - 1) * (gain - 1) * gg > noise);
  }
}

Status MakePlan(const Setup& setup, Plan& plan) {
  Parameters& parameters = setup.parameters;
  plan.scan.rule.decides = false;
  PlanEvidence(setup, {"cosine", "pcc", "sqnr_db", "energy_diff", "row_cosine"}, plan);
  Limits limits{parameters.Get("cosine"),      parameters.Find("pcc"),
                parameters.Find("sqnr_db"),    parameters.Find("energy_diff"),
                parameters.Find("row_cosine"), MeasureMoments(plan.scan)};
  if (limits.row_cosine) {
    ASSIGN_OR_RETURN(limits.rows, MeasureRows(plan.scan, setup.shape, RowScore::kCosine));
  }
  plan.judge = std::bind_front(Judge, std::move(limits));
  return OkStatus();
}

}  // namespace

Standard SimilarityStandard() {
  return {"similarity",
          "Scores of the tensor as a whole.",
          {{"cosine", {0.99}, "The least cosine similarity.", false, kFloor},
           {"pcc", {}, "The least Pearson correlation.", false, kOptionalFloor},
           {"sqnr_db", {}, "The least 10 log10(sum g^2 / sum d^2).", false, kOptionalFloor},
           {"energy_diff", {}, "The most sum d^2 / sum (a^2 + g^2).", false, kOptionalLimit},
           {"row_cosine", {}, "The least cosine similarity of any row.", false, kOptionalFloor},
           kEvidence,
           kEqualNan,
           kSameDtype},
          MakePlan};
}

}  // namespace precision
