#include "server/core/engine/band_meter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "server/core/engine/meter.h"
#include "server/core/engine/step_table.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

using kernels::kTileSize;

// Rounds as a cast in PyTorch does, which takes a float64 to a narrow float by way of float32.
class Cast {
 public:
  explicit Cast(const Dtype& dtype) : dtype_(&dtype) {
    const Rounding rounding(dtype);
    largest_ = overflow_ = rounding.largest();
    std::array<uint8_t, 8> code = {};
    for (const double beyond : {NAN, INFINITY}) {
      if (rounding.Encode(beyond, code.data()).ok()) overflow_ = beyond;
    }
  }

  double largest() const { return largest_; }

  void Apply(double* values, int count) const {
    if (dtype_->bits == 64) return;
    for (int i = 0; i < count; ++i) values[i] = static_cast<float>(values[i]);
    if (dtype_->bits == 32) return;
    constexpr uint64_t kExponent = uint64_t{0x7FF} << 52;
    const double least_normal = dtype_->least_normal();
    const double lift = std::ldexp(1.5, 52 - dtype_->grid.mantissa_bits);
    for (int i = 0; i < count; ++i) {
      // Adding a number whose last place is one step rounds to that step.
      const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(values[i]) & kExponent);
      const double magic = lift * std::clamp(binade, least_normal, 0x1p128);
      const double rounded = (values[i] + magic) - magic;
      values[i] = std::abs(rounded) > largest_ ? std::copysign(overflow_, rounded) : rounded;
    }
  }

 private:
  const Dtype* dtype_;
  double largest_;
  double overflow_;  // Infinity if the dtype has it, else NaN, else the largest value.
};

struct BandState {
  BandLimits limits;
  Cast cast;
  BandStats totals = {};
};

TileMask Both(const TileMask& one, const TileMask& other) {
  return Without(one, Without(one, other));
}

TileMask Inverse(TileMask mask) {
  for (uint64_t& word : mask) word = ~word;
  return mask;
}

void Merge(const BandStats::RelativeErrors& next, BandStats::RelativeErrors& total) {
  total = {total.count + next.count, total.sum + next.sum, std::max(total.largest, next.largest)};
}

void Merge(const Offenders& next, size_t max_samples, Offenders& total) {
  total.count += next.count;
  for (const Element& element : next.first) {
    if (total.first.size() < max_samples) total.first.push_back(element);
  }
}

void Merge(const BandStats& next, size_t max_samples, BandStats& total) {
  for (int kind = 0; kind < BandStats::kKinds; ++kind) {
    total.bands[kind].count += next.bands[kind].count;
    Merge(next.bands[kind].errors, max_samples, total.bands[kind].errors);
    total.bands[kind].baseline_errors += next.bands[kind].baseline_errors;
  }
  Merge(next.all, total.all);
  Merge(next.normal, total.normal);
  Merge(next.unmatched, max_samples, total.unmatched);
  total.worst_lost.KeepWorse(next.worst_lost);
  total.baseline_worst_lost = std::max(total.baseline_worst_lost, next.baseline_worst_lost);
}

// It decodes the tile again, as the tile's own values may be floats, and have lost their
// infinities.
template <typename T>
class BandPass final : public BlockPass<T> {
 public:
  BandPass(BandState& state, const BlockScan& scan)
      : state_(state),
        limits_(state.limits),
        scan_(scan),
        relative_(RelativeOf<double>(scan.plan)),
        measure_(ops_.find_measure_of_differences(relative_, kernels::Extra::kNone)) {}

  void Add(TileScan<T>& scan) override {
    Load(scan.tile);
    SortIntoBands();
    AddActual(scan);
    if (scan_.plan.candidates() == 2) AddBaseline(scan.tile);
  }

  Reducer::Merge Finish() override {
    return [&total = state_.totals, part = std::move(part_), most = scan_.plan.max_samples] {
      return Merge(part, most, total), OkStatus();
    };
  }

 private:
  void Decode(const Tile<T>& tile, int operand, double* out) const {
    DecodeNumbers(*scan_.plan.dtypes[operand], tile.bytes(operand), tile.count(), out);
  }
  void Blank(const double* values, const TileMask& mask, double* out) const {
    ops_.blank(values, mask.data(), count_, 0, out);
  }
  int Count(const TileMask& mask) const { return ops_.count_marked(mask.data()); }
  TileMask Nonfinite(const double* values) const {
    TileMask mask = {};
    ops_.mark_nonfinite(values, count_, mask.data());
    return mask;
  }
  TileMask AtLeast(const double* values, double limit) const {
    TileMask mask = {};
    ops_.mark_magnitude_at_least(values, count_, limit, mask.data());
    return mask;
  }
  TileMask Over(const double* values, double limit) const {
    return AtLeast(values, std::nextafter(limit, INFINITY));
  }

  // Leaves finite values in actual_ and golden_, which are 0 at the positions in left_out_.
  void Load(const Tile<T>& tile) {
    count_ = tile.padded();
    Decode(tile, kActual, actual_);
    Decode(tile, kGolden, golden_);
    if (scan_.plan.dtypes[kGolden] != scan_.plan.judged) state_.cast.Apply(golden_, count_);
    left_out_ = scan_.block.hidden.From(tile.offset());
    for (int i = tile.count(); i < kTileSize; ++i) Mark(left_out_, i);
    TileMask unmatched = {};
    const auto settle = [&](int i) {
      double& a = actual_[i];
      double& g = golden_[i];
      const bool nan = std::isnan(a) || std::isnan(g);
      if (nan || (std::isinf(a) && std::isinf(g))) {
        Mark(left_out_, i);
        if (a != g && !(scan_.plan.equal_nan && std::isnan(a) && std::isnan(g))) Mark(unmatched, i);
      } else {
        double& infinite = std::isinf(a) ? a : g;
        infinite = std::copysign(state_.cast.largest(), infinite);
      }
      return true;
    };
    ForEachMarked(Without(Nonfinite(actual_), left_out_), settle);
    ForEachMarked(Without(Nonfinite(golden_), left_out_), settle);
    AddOffenders(tile, unmatched, false, scan_.plan.max_samples, part_.unmatched,
                 [](int) { return NAN; });
    if (!AnyMarked(left_out_)) return;
    Blank(actual_, left_out_, actual_);
    Blank(golden_, left_out_, golden_);
  }

  void SortIntoBands() {
    const TileMask judged = Inverse(left_out_);
    const TileMask rest = Both(judged, AtLeast(golden_, limits_.small));
    bands_[BandStats::kSmall] = Without(judged, rest);
    bands_[BandStats::kCancelled] = Without(Without(rest, AtLeast(golden_, limits_.cancelled)),
                                            AtLeast(actual_, limits_.cancelled));
    bands_[BandStats::kNormal] = Without(rest, bands_[BandStats::kCancelled]);
  }

  // Of difference_, at `count` positions. It writes relative_errors_.
  BandStats::RelativeErrors Measure(int count) {
    const kernels::Errors<double> errors =
        measure_(AsBytes(difference_), AsBytes(golden_), count_, relative_, {}, relative_errors_);
    return {count, errors.sum_rel, errors.max_rel};
  }

  TileMask ErrorsIn(int kind, const TileMask& over_limit) const {
    return Both(bands_[kind],
                kind == BandStats::kSmall ? Over(difference_, limits_.small_error) : over_limit);
  }

  // The position of the largest difference that is finite and half of its golden or more, or -1.
  int WorstLost(double to_beat) const {
    TileMask lost = {};
    ops_.mark_lost(difference_, golden_, count_, 0, lost.data());
    int worst = -1;
    ForEachMarked(Both(lost, Over(difference_, to_beat)), [&](int i) {
      if (const double error = std::abs(difference_[i]); error > to_beat && std::isfinite(error)) {
        to_beat = error;
        worst = i;
      }
      return true;
    });
    return worst;
  }

  void AddActual(TileScan<T>& scan) {
    const Tile<T>& tile = scan.tile;
    ops_.subtract(actual_, golden_, count_, difference_);
    const BandStats::RelativeErrors all = Measure(kTileSize - Count(left_out_));
    Merge(all, part_.all);
    const auto absolute = [&](int i) { return std::abs(difference_[i]); };
    const auto relative = [&](int i) { return relative_errors_[i]; };
    const TileMask over_limit = Over(relative_errors_, limits_.relative);
    for (int kind = 0; kind < BandStats::kKinds; ++kind) {
      BandStats::Band& band = part_.bands[kind];
      band.count += Count(bands_[kind]);
      AddOffenders(tile, ErrorsIn(kind, over_limit), false, scan_.plan.max_samples, band.errors,
                   [&](int i) { return kind == BandStats::kSmall ? absolute(i) : relative(i); });
    }
    // The scan counts its own non-finite mismatches.
    scan.SetMismatches(
        scan_, scan.nonfinite ? Without(over_limit, scan.nonfinite->mismatches) : over_limit,
        relative);
    if (const int i = WorstLost(std::max(part_.worst_lost.error, 0.0)); i >= 0)
      part_.worst_lost = tile.ElementAt(i, absolute(i));

    const int normal = Count(bands_[BandStats::kNormal]);
    if (normal < all.count) Blank(difference_, Inverse(bands_[BandStats::kNormal]), difference_);
    Merge(normal < all.count ? Measure(normal) : all, part_.normal);
  }

  void AddBaseline(const Tile<T>& tile) {
    Decode(tile, kBaseline, difference_);
    ops_.subtract(difference_, golden_, count_, difference_);
    TileMask ignored = left_out_;
    ForEachMarked(Nonfinite(difference_), [&](int i) {
      if (std::isnan(difference_[i])) Mark(ignored, i);
      return true;
    });
    if (AnyMarked(ignored)) Blank(difference_, ignored, difference_);
    Measure(0);
    const TileMask over_limit = Over(relative_errors_, limits_.relative);
    for (int kind = 0; kind < BandStats::kKinds; ++kind)
      part_.bands[kind].baseline_errors += Count(ErrorsIn(kind, over_limit));
    if (const int i = WorstLost(part_.baseline_worst_lost); i >= 0)
      part_.baseline_worst_lost = std::abs(difference_[i]);
  }

  BandState& state_;
  const BandLimits& limits_;
  const BlockScan& scan_;
  const kernels::TileOps<double>& ops_ = kernels::Ops<double>();
  const kernels::Relative<double> relative_;
  const kernels::MeasureFunction<double> measure_;
  BandStats part_;

  // Of the tile at hand.
  int count_ = 0;  // Padded.
  TileMask left_out_ = {};
  std::array<TileMask, BandStats::kKinds> bands_ = {};
  alignas(64) double actual_[kTileSize];
  alignas(64) double golden_[kTileSize];
  alignas(64) double difference_[kTileSize];
  alignas(64) double relative_errors_[kTileSize];
};

}  // namespace

bool HasBands(const Dtype& dtype) { return dtype.is_float() && !StepTable::Serves(dtype); }

std::shared_ptr<const BandStats> MeasureBands(ScanPlan& plan, const BandLimits& limits) {
  plan.rule.kind = ElementRule::Kind::kMetered;
  const auto state = AddMeter<BandPass>(plan, BandState{limits, Cast(*plan.judged)});
  return {state, &state->totals};
}

}  // namespace precision
