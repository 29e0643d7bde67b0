// Causes that lie in how the output's values relate to the golden's.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

#include "server/core/diagnosis/evidence.h"

namespace precision {
namespace {

constexpr int kMaxShift = 32;

struct Fit {
  double value = 0;
  double unexplained = INFINITY;  // The error that remains, as a share of the error before.
};

// Fits actual = predict(golden, value) to `points`. Medians keep a few strays from spoiling it.
template <typename Estimate, typename Predict>
Fit FitTo(const std::vector<Point>& points, double quantile, Estimate estimate, Predict predict) {
  std::vector<double> estimates;
  for (const Point& point : points) {
    if (const double x = estimate(point); std::isfinite(x)) estimates.push_back(x);
  }
  if (estimates.size() < 10) return {};
  const double value = Median(estimates);
  std::vector<double> shares;
  for (const Point& point : points) {
    const double residual = std::abs(point.actual - predict(point.golden, value));
    if (residual == 0 && point.error() == 0) continue;
    shares.push_back(std::isfinite(residual) ? residual / point.error() : INFINITY);
  }
  if (shares.size() < 10) return {};
  const auto at =
      shares.begin() + static_cast<ptrdiff_t>(quantile * static_cast<double>(shares.size()));
  std::ranges::nth_element(shares, at);
  return {value, *at};
}

// Noise that just crosses a limit looks constant among the mismatches. So a fit counts if it
// explains those almost exactly, or explains most of the error of all elements.
template <typename Estimate, typename Predict>
Fit BestFit(const Evidence& evidence, Estimate estimate, Predict predict) {
  const Fit on_wrong = FitTo(evidence.wrong, 0.9, estimate, predict);
  const Fit on_all = FitTo(evidence.finite, 0.75, estimate, predict);
  const double explains_wrong = Share(evidence.wrong, [&](const Point& p) {
    return std::abs(p.actual - predict(p.golden, on_all.value)) <= p.error() / 2;
  });
  if (on_all.unexplained <= 0.4 && (evidence.wrong.empty() || explains_wrong >= 0.8)) return on_all;
  return on_wrong.unexplained <= 0.04 ? on_wrong : Fit{};
}

}  // namespace

MaybeCause Unwritten(const Evidence& evidence, bool localized) {
  const std::vector<Point>& wrong = evidence.wrong;
  const Dtype& dtype = *evidence.plan.dtypes[kActual];
  if (wrong.size() < (localized ? 2 : 5) || dtype.kind == Dtype::Kind::kBool) return std::nullopt;
  for (const size_t guess : {size_t{0}, wrong.size() / 2, wrong.size() - 1}) {
    const Point& model = wrong[guess];
    const uint8_t* const fill = evidence.bytes(model, kActual);
    const double share = Share(wrong, [&](const Point& p) {
      return p.actual == model.actual ||
             std::memcmp(evidence.bytes(p, kActual), fill, dtype.bytes()) == 0;
    });
    if (share < 0.9) continue;
    // Scattered NaNs come from arithmetic, and one golden value can only have one wrong image.
    const bool one_golden = Share(wrong, [&](auto& p) { return p.golden == model.golden; }) > 0.9;
    const bool everywhere = 2 * evidence.scan.map.total() > ElementCount(evidence.plan.shape);
    if ((!std::isfinite(model.actual) && !localized && !everywhere) ||
        (one_golden && model.actual != 0)) {
      return std::nullopt;
    }
    uint64_t bits = 0;
    std::memcpy(&bits, fill, dtype.bytes());
    return Cause{
        "unwritten",
        fmt::format("{} hold {} (0x{:0{}x}), as if the kernel never wrote them",
                    OfMismatches(share, evidence), dtype.Text(fill), bits, 2 * dtype.bytes())};
  }
  return std::nullopt;
}

MaybeCause ScaleOrOffset(const Evidence& evidence) {
  const Fit scale = BestFit(
      evidence, [](const Point& p) { return p.actual / p.golden; }, std::multiplies<>());
  const Fit offset = BestFit(
      evidence, [](const Point& p) { return p.actual - p.golden; }, std::plus<>());
  const bool scaled = scale.unexplained < offset.unexplained;
  const Fit& best = scaled ? scale : offset;
  if (!std::isfinite(best.unexplained) || best.value == 0) return std::nullopt;
  return Cause{
      scaled ? "scale" : "offset",
      fmt::format("actual = golden {} {:.5g} accounts for {:.0f}% of the sampled error",
                  scaled           ? "*"
                  : best.value < 0 ? "-"
                                   : "+",
                  scaled ? best.value : std::abs(best.value), 100 * (1 - best.unexplained))};
}

MaybeCause Shifted(const Evidence& evidence) {
  std::vector<double> shares;
  int best_shift = 0;
  double best = 0;
  for (int distance = 1; distance <= kMaxShift; ++distance) {
    for (const int shift : {distance, -distance}) {
      int tried = 0;
      int matched = 0;
      for (const Point& point : evidence.wrong) {
        const std::vector<double>& golden = evidence.tiles[point.tile].golden;
        const int from = point.offset - shift;
        if (from < 0 || from >= std::ssize(golden)) continue;
        ++tried;
        matched += std::abs(point.actual - golden[from]) < point.error() / 16 ? 1 : 0;
        if (tried == 64 && matched < 16) break;
      }
      shares.push_back(tried < 12 ? 0 : static_cast<double>(matched) / tried);
      if (shares.back() > best) {
        best = shares.back();
        best_shift = shift;
      }
    }
  }
  // With few distinct values, any shift matches often.
  if (best < 0.6 || Median(shares) > 0.25) return std::nullopt;
  return Cause{"shifted",
               fmt::format("actual[i] = golden[i {} {}] for {}", best_shift > 0 ? '-' : '+',
                           std::abs(best_shift), OfMismatches(best, evidence))};
}

MaybeCause Permuted(const Evidence& evidence) {
  const Stats& stats = evidence.scan.stats;
  if (stats.mismatches.count < 16 || evidence.tiles.empty()) return std::nullopt;
  // For unrelated errors, each sum over the root of its squares is about standard normal.
  double largest = 0;
  for (size_t f = 0; f < stats.order_free.sum.size(); ++f) {
    const double squares = stats.order_free.squares[f];
    const double z = std::abs(stats.order_free.sum[f]) / std::sqrt(squares);
    if (!std::isfinite(squares) || !(z < 0.05)) return std::nullopt;
    largest = std::max(largest, z);
  }
  return Cause{
      "permuted",
      fmt::format("{} elements differ, yet the sums of the values, their magnitudes and "
                  "their squares agree to {:.2g}% of what chance would give: the right values "
                  "in another order, as from a transpose or a layout",
                  stats.mismatches.count, 100 * largest)};
}

}  // namespace precision
