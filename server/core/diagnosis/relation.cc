// Causes that lie in how the output's values relate to the golden's.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "server/core/diagnosis/evidence.h"
#include "server/core/engine/tile.h"

namespace precision {
namespace {

struct Fit {
  double value = 0;
  double unexplained = INFINITY;  // The error that remains, as a share of the error before.
};

// Fits actual = predict(golden, value) to `points`. Medians keep a few strays from spoiling it.
// No fit leaves more than `most` unexplained.
template <typename Estimate, typename Predict>
Fit FitTo(const std::vector<Point>& points, double quantile, double most, Estimate estimate,
          Predict predict) {
  std::vector<double> estimates;
  estimates.reserve(points.size());
  for (const Point& point : points) {
    if (const double x = estimate(point); std::isfinite(x)) estimates.push_back(x);
  }
  if (estimates.size() < 10) return {};
  const double value = Median(estimates);
  std::vector<double> shares;
  shares.reserve(points.size());
  for (const Point& point : points) {
    const double residual = std::abs(point.actual - predict(point.golden, value));
    if (residual == 0 && point.error() == 0) continue;
    shares.push_back(std::isfinite(residual) ? residual / point.error() : INFINITY);
  }
  if (shares.size() < 10) return {};
  const auto at =
      shares.begin() + static_cast<ptrdiff_t>(quantile * static_cast<double>(shares.size()));
  if (std::ranges::count_if(shares, [&](double share) { return share <= most; }) <=
      at - shares.begin())
    return {};
  std::ranges::nth_element(shares, at);
  return {value, *at};
}

// Noise that just crosses a limit looks constant among the mismatches. So a fit counts if it
// explains those almost exactly, or explains most of the error of all elements.
template <typename Estimate, typename Predict>
Fit BestFit(const Evidence& evidence, Estimate estimate, Predict predict) {
  const Fit on_all = FitTo(evidence.finite, 0.75, 0.4, estimate, predict);
  const double explains_wrong = Share(evidence.wrong, [&](const Point& p) {
    return std::abs(p.actual - predict(p.golden, on_all.value)) <= p.error() / 2;
  });
  if (std::isfinite(on_all.unexplained) && (evidence.wrong.empty() || explains_wrong >= 0.8))
    return on_all;
  const Fit on_wrong = FitTo(evidence.wrong, 0.9, 0.04, estimate, predict);
  return std::isfinite(on_wrong.unexplained) && !evidence.MayBeTies() ? on_wrong : Fit{};
}

// Whether a NaN or an infinity with these bits, in this place, may have been computed. One spreads
// along whole rows and columns, but does not keep to a remainder or a tile, nor make up a payload.
bool ArithmeticMayGive(const Evidence& evidence, double value, uint64_t bits,
                       const MaybeCause& place) {
  const int mantissa_bits = evidence.plan.dtypes[kActual]->grid.mantissa_bits;
  const uint64_t all = (uint64_t{1} << mantissa_bits) - 1;
  if (std::isnan(value) && mantissa_bits > 3 && (bits & all) != all && (bits & all) != all / 2 + 1)
    return false;
  const MismatchMap::Profile& columns = evidence.scan.map.profiles().back();
  const bool whole_rows = columns.begin == 0 && columns.end == columns.extent;
  return std::isinf(value) || !place || (place->kind != "tail" && place->kind != "block") ||
         whole_rows;
}

}  // namespace

MaybeCause Unwritten(const Evidence& evidence, const MaybeCause& place) {
  const bool localized = place.has_value();
  const std::vector<Point>& wrong = evidence.wrong;
  const Dtype& dtype = *evidence.plan.dtypes[kActual];
  if (wrong.size() < (localized ? 2 : 5) || dtype.kind == Dtype::Kind::kBool ||
      (!localized && evidence.MayBeTies()))
    return std::nullopt;
  for (const size_t guess : {size_t{0}, wrong.size() / 2, wrong.size() - 1}) {
    const Point& model = wrong[guess];
    const uint8_t* const fill = evidence.bytes(model, kActual);
    const double share = Share(wrong, [&](const Point& p) {
      return std::memcmp(evidence.bytes(p, kActual), fill, dtype.bytes()) == 0;
    });
    if (share < 0.9) continue;
    uint64_t bits = 0;
    std::memcpy(&bits, fill, dtype.bytes());
    // One golden value can only have one wrong image.
    const bool one_golden = Share(wrong, [&](auto& p) { return p.golden == model.golden; }) > 0.9;
    if ((one_golden && model.actual != 0) ||
        (!std::isfinite(model.actual) && ArithmeticMayGive(evidence, model.actual, bits, place)))
      return std::nullopt;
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

// What is left of a sum is unrelated to the terms that were lost, so d is unrelated to the actual.
// Noise is unrelated to the golden instead, and a rotation lies halfway.
MaybeCause MissingTerms(const Evidence& evidence) {
  Wide dd = 0;
  Wide da = 0;
  Wide gg = 0;
  Wide variance = 0;
  for (const Evidence::Tile& tile : evidence.tiles) {
    if (!evidence.wrong.empty() && !AnyMarked(tile.sample->mismatches)) continue;
    for (size_t i = 0; i < tile.golden.size(); ++i) {
      const Wide d = Wide{tile.actual[i]} - tile.golden[i];
      if (!std::isfinite(d) || d == 0) continue;
      dd += d * d;
      da += d * tile.actual[i];
      gg += Wide{tile.golden[i]} * tile.golden[i];
      variance += (d * tile.actual[i]) * (d * tile.actual[i]);
    }
  }
  const auto lean = static_cast<double>(da / dd);
  const auto error = static_cast<double>(std::sqrt(variance) / dd);
  const auto missing = static_cast<double>(dd / gg);
  if (!(std::abs(lean) <= std::max(0.12, 2.5 * error) && lean + 3 * error < 0.5 && missing < 0.6) ||
      evidence.scan.map.total() < 64 ||
      Share(evidence.wrong, [](const Point& p) { return p.actual == 0; }) > 0.1) {
    return std::nullopt;
  }
  return Cause{
      "missing_terms",
      fmt::format(
          "the sum of d * golden is {:.2f} times the sum of d^2, where noise gives 0: about "
          "{:.2g}% of each sum is missing, as when a loop ends early",
          lean - 1, 100 * missing)};
}

}  // namespace precision
