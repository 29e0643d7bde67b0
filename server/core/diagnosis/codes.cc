// The usual mistakes of a quantiser. Each is named if undoing it makes the sampled codes right.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/diagnosis/evidence.h"
#include "server/core/tensor/block_map.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr size_t kLeastSamples = 16;
constexpr double kNearlyAll = 0.97;

class Codes {
 public:
  explicit Codes(const Evidence& evidence)
      : evidence_(evidence),
        quantisation_(*evidence.plan.quantisation),
        rounding_(*quantisation_.codes) {}

  MaybeCause SwappedNibbles() const {
    if (quantisation_.codes->bits != 4) return std::nullopt;
    const double share = Explained([&](const Point& p) {
      Point partner = p;
      partner.offset ^= 1;
      return partner.offset < TileOf(p).count && Fits(p, Code(partner), Scale(p));
    });
    if (share == 0) return std::nullopt;
    return Cause{"nibbles_swapped", fmt::format("{} hold the code of the other element in their "
                                                "byte: the first belongs in the low nibble",
                                                OfMismatches(share, evidence_))};
  }

  // Most of the mismatches hold one code, or it and its negative.
  MaybeCause OneCode() const {
    const auto offset = [&](const Point& p) { return std::abs(Code(p) - Zero(p)); };
    const double model = offset(evidence_.wrong[evidence_.wrong.size() / 2]);
    const auto holds = [&](const Point& p) { return std::abs(offset(p) - model) <= 1e-4 * model; };
    if (const double share = Explained(holds); share > 0 && model == 0) {
      return Cause{"unwritten",
                   fmt::format("{} hold the code for 0, as if the kernel never wrote them",
                               OfMismatches(share, evidence_))};
    }
    const double share = Explained([&](const Point& p) {
      return holds(p) && p.golden / Scale(p) * (Code(p) > Zero(p) ? 1 : -1) > model;
    });
    if (share == 0) return std::nullopt;
    return Cause{
        "saturated",
        fmt::format("{} stop at {}, short of their goldens. If the kernel is meant to clamp "
                    "there, set max_code",
                    OfMismatches(share, evidence_), Brief(model))};
  }

  MaybeCause WrongFactor() const {
    // Under a scale that is far off, any golden gives 0 or the end of the range.
    const kernels::Codes& codes = evidence_.plan.rule.codes;
    if (Share(evidence_.wrong, [&](const Point& p) {
          return std::abs(Code(p) - Zero(p)) > 1e-6 && Code(p) > codes.saturated * (1 - 1e-5) &&
                 Code(p) < codes.greatest * (1 - 1e-5);
        }) < 0.25)
      return std::nullopt;
    const auto with = [&](double factor) {
      return Explained([&](const Point& p) { return Fits(p, Code(p), Scale(p) * factor); });
    };
    const double global = quantisation_.global_scale;
    if (const double share = with(1 / (global * global)); share > 0) {
      return Cause{"global_scale_inverted",
                   fmt::format("{} are right with a global scale of {}, the reciprocal of {}",
                               OfMismatches(share, evidence_), Brief(1 / global), Brief(global))};
    }
    for (const double factor : {0.5, 2.0}) {
      const double share = with(factor);
      if (share == 0) continue;
      return Cause{
          "exponent_off_by_one",
          fmt::format("{} are right under {} their scale: look at the bias of the scale's exponent",
                      OfMismatches(share, evidence_), factor < 1 ? "half" : "twice")};
    }
    return std::nullopt;
  }

  MaybeCause Truncation() const {
    for (const bool down : {false, true}) {
      const double share = Explained([&](const Point& p) {
        const double aim = Aim(p, Scale(p));
        const double short_by = (aim - Code(p)) * (down || aim > 0 ? 1 : -1);
        const double room = Room(p, Scale(p));
        return short_by >= -room && short_by <= rounding_.Spacing(Code(p)) + room;
      });
      if (share == 0) continue;
      return Cause{"truncated",
                   fmt::format("{} were rounded {}, and not to the nearest code",
                               OfMismatches(share, evidence_), down ? "down" : "towards zero")};
    }
    return std::nullopt;
  }

  // The codes of each block follow its golden, under another scale than the one that it was given.
  MaybeCause MisplacedScales() const {
    const int64_t width = BlockMap(evidence_.plan.shape, quantisation_.block).width();
    const int64_t row = evidence_.plan.shape.empty() ? 1 : evidence_.plan.shape.back();
    std::vector<double> factors;
    for (const Point& point : evidence_.wrong) {
      const int64_t column = evidence_.index(point) % row;
      const int64_t begin = point.offset - column % width;
      const int64_t end = std::min(begin + width, point.offset - column + row);
      if (const std::optional<double> factor = FactorOf(
              point, std::max<int64_t>(begin, 0), std::min<int64_t>(end, TileOf(point).count)))
        factors.push_back(*factor);
    }
    const double share =
        static_cast<double>(factors.size()) / static_cast<double>(evidence_.wrong.size());
    if (share < 0.8) return std::nullopt;
    const double usual = Median(factors);
    const auto near_usual =
        std::ranges::count_if(factors, [&](double f) { return std::abs(f / usual - 1) < 0.08; });
    if (static_cast<double>(near_usual) > 0.9 * static_cast<double>(factors.size())) {
      return Cause{"scale",
                   fmt::format("{} lie in blocks whose codes suit about {} times their scale",
                               OfMismatches(share, evidence_), Brief(usual))};
    }
    return Cause{
        "scales_misplaced",
        fmt::format("{} lie in blocks whose codes suit the golden under another scale: the scales "
                    "may be {}",
                    OfMismatches(share, evidence_),
                    quantisation_.swizzled
                        ? "row-major, and not swizzled"
                        : "swizzled (--scale-layout 128x4), transposed or of other blocks")};
  }

 private:
  const TileSample& TileOf(const Point& p) const { return *evidence_.tiles[p.tile].sample; }
  double Scale(const Point& p) const { return TileOf(p).scales[p.offset]; }
  double Zero(const Point& p) const {
    return quantisation_.has_zero_points ? TileOf(p).zero_points[p.offset] : 0;
  }
  double Code(const Point& p) const {
    return evidence_.tiles[p.tile].actual[p.offset] / Scale(p) + Zero(p);
  }

  double Aim(const Point& p, double scale) const {
    const kernels::Codes& codes = evidence_.plan.rule.codes;
    return std::clamp<double>(p.golden / scale + Zero(p), codes.least, codes.greatest);
  }

  double Room(const Point& p, double scale) const {
    const kernels::Codes& codes = evidence_.plan.rule.codes;
    return (codes.slack + 1e-5) *
               std::min<double>(std::abs(p.golden / scale), codes.greatest - codes.least) +
           codes.atol / std::abs(scale);
  }

  bool Fits(const Point& p, double code, double scale) const {
    const double aim = Aim(p, scale);
    return std::isfinite(aim) &&
           std::abs(code - aim) <= rounding_.Spacing(aim) / 2 + Room(p, scale);
  }

  // The share of the mismatches that `holds` for, or 0 unless that is nearly all of them.
  template <typename Predicate>
  double Explained(const Predicate& holds) const {
    const double share = Share(evidence_.wrong, [&](const Point& p) {
      return std::isfinite(Code(p)) && std::isfinite(p.golden) && holds(p);
    });
    return share >= kNearlyAll ? share : 0;
  }

  // What the scale of some elements of a tile would have to be multiplied by, if anything fits.
  std::optional<double> FactorOf(const Point& point, int64_t begin, int64_t end) const {
    const Evidence::Tile& tile = evidence_.tiles[point.tile];
    double aa = 0;
    double gg = 0;
    double ag = 0;
    for (int64_t i = begin; i < end; ++i) {
      aa += tile.actual[i] * tile.actual[i];
      gg += tile.golden[i] * tile.golden[i];
      ag += tile.actual[i] * tile.golden[i];
    }
    const double least_cosine = quantisation_.codes->bits > 4 ? 0.995 : 0.97;
    const bool fits = end - begin >= 8 && ag > least_cosine * std::sqrt(aa * gg);
    return fits && std::abs(gg / ag - 1) > (quantisation_.codes->bits > 4 ? 0.02 : 0.08)
               ? std::optional(gg / ag)
               : std::nullopt;
  }

  const Evidence& evidence_;
  const Quantisation& quantisation_;
  const Rounding rounding_;
};

}  // namespace

MaybeCause WrongCodes(const Evidence& evidence) {
  if (evidence.plan.rule.kind != ElementRule::Kind::kCodes || evidence.wrong.size() < kLeastSamples)
    return std::nullopt;
  const Codes codes(evidence);
  for (const auto search : {&Codes::OneCode, &Codes::SwappedNibbles, &Codes::WrongFactor,
                            &Codes::Truncation, &Codes::MisplacedScales}) {
    if (MaybeCause found = (codes.*search)()) return found;
  }
  return std::nullopt;
}

}  // namespace precision
