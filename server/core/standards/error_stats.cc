#include "server/core/standards/error_stats.h"

#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <span>

#include "server/core/standards/rules.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

void FillHistogram(std::span<const double> edges, std::span<const int64_t> at_least,
                   google::protobuf::RepeatedPtrField<v1::Bucket>& buckets) {
  for (size_t i = 0; i < edges.size(); ++i) {
    v1::Bucket& bucket = *buckets.Add();
    bucket.set_lower_bound(edges[i]);
    bucket.set_count(at_least[i] - (i + 1 < edges.size() ? at_least[i + 1] : 0));
  }
}

void FillSmallValues(const ScanPlan& plan, const CandidateStats& stats, int64_t elements,
                     v1::ErrorStats& out) {
  const int64_t small = stats.count - stats.rel_count;

  out.set_normal_value_count(stats.rel_count);
  out.set_small_value_count(small);
  out.set_small_value_error_count(stats.small_errors.count);
  if (elements > 0) {
    out.set_small_value_ratio(static_cast<double>(small) / static_cast<double>(elements));
  }
  if (const Number ratio = Summary(stats).small_error_ratio)
    out.set_small_value_error_ratio(*ratio);
  if (stats.worst_small.found()) FillSample(plan, stats.worst_small, *out.mutable_worst_small());
  for (const Element& element : stats.small_errors.first) {
    FillSample(plan, element, *out.add_small_value_errors());
  }
}

}  // namespace

void FillSample(const ScanPlan& plan, const Element& element, v1::Sample& sample) {
  const auto text = [&](int operand) {
    return plan.dtypes[operand]->Text(element.bytes[operand].data());
  };
  const Dims coordinates = Coordinates(element.index, plan.shape);
  sample.set_index(element.index);
  sample.mutable_coordinates()->Assign(coordinates.begin(), coordinates.end());
  sample.set_actual(text(kActual));
  sample.set_golden(text(kGolden));
  if (plan.candidates() == 2) sample.set_baseline(text(kBaseline));
  sample.set_error(element.error);
  const Dtype& dtype = *plan.dtypes[kActual];
  if (plan.rule.kind == ElementRule::Kind::kCodes) {
    sample.set_scale(fmt::format("{}", element.scale));
    const auto value = static_cast<double>(dtype.Real(element.bytes[kActual].data()));
    const Dtype& codes = *plan.quantisation->codes;
    std::array<uint8_t, 8> code = {};
    if (element.scale != 0 && std::isfinite(value) &&
        Rounding(codes).Encode(value / element.scale + element.zero_point, code.data()).ok()) {
      sample.set_code(codes.Text(code.data()));
    }
  }
  if (plan.rule.kind != ElementRule::Kind::kBits || sample.actual() != sample.golden() ||
      element.bytes[kActual] == element.bytes[kGolden])
    return;
  const auto bits = [&](int operand) {
    const auto& bytes = element.bytes[operand];
    return fmt::format("0x{:02x}", fmt::join(bytes.rend() - dtype.bytes(), bytes.rend(), ""));
  };
  sample.set_actual_bits(bits(kActual));
  sample.set_golden_bits(bits(kGolden));
}

void FillErrorStats(const ScanPlan& plan, const Stats& stats, int candidate, v1::ErrorStats& out) {
  const CandidateStats& own = stats.candidates[candidate];
  const Summary summary(own);
  if (summary.max_abs) out.set_max_abs_error(*summary.max_abs);
  if (summary.mean_abs) out.set_mean_abs_error(*summary.mean_abs);
  if (summary.max_rel) out.set_max_rel_error(*summary.max_rel);
  if (summary.mean_rel) out.set_mean_rel_error(*summary.mean_rel);
  if (summary.rmse) out.set_rmse(*summary.rmse);
  if (summary.balance) out.set_error_balance(*summary.balance);
  if (own.worst_abs.found()) FillSample(plan, own.worst_abs, *out.mutable_worst_abs());
  if (own.worst_rel.found()) FillSample(plan, own.worst_rel, *out.mutable_worst_rel());
  if (plan.small_values) {
    FillSmallValues(plan, own, stats.visible(plan), out);
    FillHistogram(plan.small_values->histogram_edges, own.rel_at_least,
                  *out.mutable_rel_error_histogram());
  }
  if (candidate == 0 && plan.rule.kind == ElementRule::Kind::kUlp) {
    if (own.count > 0) out.set_max_ulp_error(stats.max_ulp);
    FillHistogram(kUlpHistogramEdges, stats.ulp_at_least, *out.mutable_ulp_histogram());
  }
}

}  // namespace precision
