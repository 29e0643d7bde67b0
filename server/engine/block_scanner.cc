#include "server/engine/block_scanner.h"

#include <absl/container/inlined_vector.h>

#include "server/base/float_environment.h"
#include "server/engine/rule_checker.h"

namespace precision {
namespace {

using kernels::kMaskWords;
using kernels::kTileSize;

// float32 as in the scripts, unless it would lose a value or mix integers with floats.
bool WorksInFloat(const ScanPlan& plan) {
  const auto fits = [&](const Dtype* dtype) {
    return dtype == nullptr ||
           (dtype->fits_float() && dtype->is_integral() == plan.dtypes[kGolden]->is_integral());
  };
  return std::ranges::all_of(plan.dtypes, fits) &&
         (plan.rule.grid == nullptr || plan.rule.grid->fits_float());
}

// The finaliser of SplitMix64: one-to-one, so that no two tiles tie.
uint64_t Priority(int64_t tile) {
  auto x = static_cast<uint64_t>(tile) + 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

// Of `count` values, which are followed by copies of the first up to `padded`.
template <typename T>
Moments MomentsOf(const T* a, const T* g, int count, int padded) {
  const kernels::ShiftedSums fast = kernels::Ops<T>().shifted_sums(a, g, padded);
  std::array<Wide, 5> sums = {fast.a, fast.g, fast.aa, fast.gg, fast.ag};
  const auto in_range = [](double squares) {
    return std::isfinite(squares) && (std::is_same_v<T, float> || squares > 0x1p-900);
  };
  if (!in_range(fast.aa) || !in_range(fast.gg)) {
    sums = {};
    for (int i = 0; i < count; ++i) {
      const Wide x = Wide{a[i]} - a[0];
      const Wide y = Wide{g[i]} - g[0];
      sums = {sums[0] + x, sums[1] + y, sums[2] + x * x, sums[3] + y * y, sums[4] + x * y};
    }
  }
  const Wide shift_a = sums[0] / count;
  const Wide shift_g = sums[1] / count;
  return {.count = count,
          .mean_a = a[0] + shift_a,
          .mean_g = g[0] + shift_g,
          .aa = sums[2] - sums[0] * shift_a,
          .gg = sums[3] - sums[1] * shift_g,
          .ag = sums[4] - sums[0] * shift_g};
}

template <typename T>
class BlockScanner {
 public:
  BlockScanner(const ScanPlan& plan, const BlockData& block, const Hints& hints,
               BlockResult& result)
      : plan_(plan),
        block_(block),
        hints_(hints),
        result_(result),
        stats_(result.stats),
        tiles_(static_cast<int>(DivideUp(block.count, kTileSize))),
        tile_(plan, block),
        rule_(plan, hints, stats_),
        meters_{{plan, hints, 0, stats_.devices[0]}, {plan, hints, 1, stats_.devices[1]}} {}

  void Run() {
    for (int index = 0; index < tiles_; ++index) ScanTile(index);
    for (int device = 0; device < plan_.devices(); ++device) meters_[device].Finish(tile_);
    if (!result_.mismatches.empty()) {
      SampleTiles(true, hints_.failing_priority, kFailingTileSamples, stats_.failing_tiles);
    }
    if (plan_.sample_clean_tiles) {
      SampleTiles(false, hints_.clean_priority, kCleanTileSamples, stats_.clean_tiles);
    }
  }

 private:
  std::array<bool, 2> Measure() {
    return {meters_[0].Measure(tile_, rule_.watch()),
            plan_.devices() == 1 || meters_[1].Measure(tile_, rule_.watch())};
  }

  void ScanTile(int index) {
    tile_.Load(index);
    // NaNs come in crowds, so after a tile with any the next is cleaned before it is measured.
    const bool clean_first = had_nonfinite_;
    had_nonfinite_ = clean_first && tile_.Clean(nonfinite_);
    std::array<bool, 2> measured = Measure();
    if (!clean_first && !(measured[0] && measured[1])) {
      had_nonfinite_ = tile_.Clean(nonfinite_);
      if (had_nonfinite_) measured = Measure();
    }
    for (int device = 0; device < plan_.devices(); ++device) {
      meters_[device].Record(tile_, index, measured[device]);
    }
    if (!measured[0] || rule_.NeedsLook(meters_[0].errors())) ApplyRule(index, measured[0]);
    if (had_nonfinite_) RecordNonfinite(index);
    if (plan_.moments) AddMoments();
    if (plan_.probe_zeros) rule_.ProbeZeros(tile_);
  }

  void ApplyRule(int index, bool measured) {
    const TileMask mismatches = rule_.Check(tile_, measured ? &meters_[0] : nullptr,
                                            had_nonfinite_ ? &nonfinite_ : nullptr);
    if (!AnyMarked(mismatches)) return;
    Locate(index, mismatches);
    AddOrderFreeSums();
  }

  void RecordNonfinite(int index) {
    stats_.nonfinite_count += ops_.count_marked(nonfinite_.counted.data());
    stats_.golden_nonfinite_count += ops_.count_marked(nonfinite_.golden.data());
    stats_.infinite_against_finite += ops_.count_marked(nonfinite_.infinite_against_finite.data());
    const auto no_error = [](int) { return std::numeric_limits<double>::quiet_NaN(); };
    AddOffenders(tile_, nonfinite_.mismatches, hints_.enough_nonfinite, plan_.max_samples,
                 stats_.nonfinite_mismatches, no_error);
    AddOffenders(tile_, nonfinite_.unjudged, hints_.enough_unjudged, plan_.max_samples,
                 stats_.nonfinite_unjudged, no_error);
    Locate(index, nonfinite_.mismatches);
    Locate(index, nonfinite_.unjudged);
  }

  void Locate(int index, const TileMask& mask) {
    if (!AnyMarked(mask)) return;
    result_.mismatches.resize(tiles_ * kMaskWords + 1);
    for (int w = 0; w < kMaskWords; ++w) result_.mismatches[index * kMaskWords + w] |= mask[w];
  }

  void AddOrderFreeSums() {
    const auto sums = ops_.order_free_sums(tile_.value(0), tile_.golden(0), tile_.padded());
    for (size_t f = 0; f < sums.sum.size(); ++f) {
      stats_.order_free.sum[f] += sums.sum[f];
      stats_.order_free.squares[f] += sums.squares[f];
    }
  }

  void AddMoments() {
    const int count = tile_.included(0);
    for (int part = 0; count > 0 && part < tile_.parts(); ++part) {
      const T* const a = tile_.value(0, part);
      const T* const g = tile_.golden(0, part);
      if (count == tile_.padded()) {
        stats_.moments.Merge(MomentsOf(a, g, count, count));
        continue;
      }
      std::array<T, kTileSize> kept_a = {};
      std::array<T, kTileSize> kept_g = {};
      for (int i = 0, kept = 0; i < tile_.count(); ++i) {
        if (IsMarked(tile_.excluded(0), i)) continue;
        kept_a[kept] = a[i];
        kept_g[kept++] = g[i];
      }
      std::fill(kept_a.begin() + count, kept_a.end(), kept_a[0]);
      std::fill(kept_g.begin() + count, kept_g.end(), kept_g[0]);
      stats_.moments.Merge(MomentsOf(kept_a.data(), kept_g.data(), count, tile_.padded()));
    }
  }

  TileMask MaskOf(int index) const {
    TileMask mask = {};
    if (!result_.mismatches.empty()) {
      std::copy_n(&result_.mismatches[size_t{kMaskWords} * index], kMaskWords, mask.begin());
    }
    return mask;
  }

  void SampleTiles(bool failing, uint64_t to_beat, size_t keep, std::vector<TileSample>& out) {
    absl::InlinedVector<std::pair<uint64_t, int>, kBlockSize / kTileSize> candidates;
    for (int index = 0; index < tiles_; ++index) {
      const uint64_t priority = Priority(block_.first / kTileSize + index);
      if (priority < to_beat && AnyMarked(MaskOf(index)) == failing) {
        candidates.emplace_back(priority, index);
      }
    }
    std::ranges::sort(candidates);
    candidates.resize(std::min(keep, candidates.size()));
    for (const auto& [priority, index] : candidates) {
      const int offset = index * kTileSize;
      const int count = std::min(kTileSize, block_.count - offset);
      const auto copy = [&](int role) {
        const size_t bytes = plan_.dtypes[role]->bytes();
        return std::string(reinterpret_cast<const char*>(block_.bytes[role]) + offset * bytes,
                           count * bytes);
      };
      out.push_back(
          {priority, block_.first + offset, count, copy(kActual), copy(kGolden), MaskOf(index)});
    }
  }

  const ScanPlan& plan_;
  const BlockData& block_;
  const Hints& hints_;
  BlockResult& result_;
  Stats& stats_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const int tiles_;
  bool had_nonfinite_ = false;
  NonfiniteMasks nonfinite_;
  Tile<T> tile_;
  RuleChecker<T> rule_;
  DeviceMeter<T> meters_[2];
};

}  // namespace

BlockResult ScanBlock(const ScanPlan& plan, const BlockData& block, const Hints& hints) {
  const DefaultFloatEnvironment environment;
  BlockResult result;
  if (WorksInFloat(plan)) {
    BlockScanner<float>(plan, block, hints, result).Run();
  } else {
    BlockScanner<double>(plan, block, hints, result).Run();
  }
  return result;
}

}  // namespace precision
