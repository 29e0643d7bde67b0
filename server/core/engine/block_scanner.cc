#include "server/core/engine/block_scanner.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "server/core/engine/meter.h"
#include "server/core/engine/rule_checker.h"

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
         (plan.rule.kind != ElementRule::Kind::kUlp || plan.judged->fits_float());
}

// The finaliser of SplitMix64: one-to-one, so that no two tiles tie.
uint64_t Priority(int64_t tile) {
  auto x = static_cast<uint64_t>(tile) + 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

template <typename T>
class BlockScanner {
 public:
  BlockScanner(const ScanPlan& plan, const Grid& grid, const BlockData& block, const Hints& hints,
               BlockResult& result)
      : plan_(plan),
        block_(block),
        hints_(hints),
        result_(result),
        stats_(result.stats),
        tiles_(static_cast<int>(DivideUp(block.count, kTileSize))),
        alone_(grid.blocks() == 1),
        tile_(plan, block),
        rule_(plan, hints, stats_),
        errors_{{plan, hints, 0, stats_.candidates[0]}, {plan, hints, 1, stats_.candidates[1]}},
        scan_{plan, grid, block, hints, stats_} {
    for (const std::shared_ptr<Meter>& meter : plan.meters)
      meter->Begin(scan_, passes_.emplace_back());
  }

  void Run() {
    for (int index = 0; index < tiles_; ++index) ScanTile(index);
    for (int candidate = 0; candidate < plan_.candidates(); ++candidate)
      errors_[candidate].Finish(tile_, finite_);
    result_.merges.reserve(passes_.size());
    for (const auto& pass : passes_) result_.merges.push_back(pass->Finish());
    if (plan_.lean) return;
    if (!result_.mismatches.empty()) {
      SampleTiles(true, hints_.failing_priority, kFailingTileSamples, stats_.failing_tiles);
    }
    // Another block may fail where this one does not.
    if (plan_.fails_as_a_whole || !result_.mismatches.empty() || !alone_) {
      SampleTiles(false, hints_.clean_priority, kCleanTileSamples, stats_.clean_tiles);
    }
  }

 private:
  // False if the tile may have values that are not finite.
  bool Measure() {
    bool finite = true;
    for (int candidate = 0; candidate < plan_.candidates(); ++candidate) {
      ErrorMeter<T>& errors = errors_[candidate];
      // A meter's loop has no watch, which any other element rule may need.
      const auto fuses = [&](const auto& pass) { return pass->Fuse(tile_, candidate, errors); };
      if (plan_.rule.kind != ElementRule::Kind::kMetered || std::ranges::none_of(passes_, fuses))
        errors.Measure(tile_, rule_.watch());
      finite = finite && errors.seems_finite();
    }
    return finite;
  }

  void ScanTile(int index) {
    tile_.Load(index);
    if (tile_.hidden() == tile_.count()) return;
    // NaNs come in crowds, so after a tile with any the next is cleaned before it is measured.
    const bool clean_first = had_nonfinite_;
    had_nonfinite_ = clean_first && tile_.Clean(nonfinite_);
    if (!Measure() && !clean_first) {
      had_nonfinite_ = tile_.Clean(nonfinite_);
      if (had_nonfinite_) Measure();
    }
    TileScan<T> scanned{tile_, errors_[0].Record(tile_, index) ? errors_ : nullptr,
                        had_nonfinite_ ? &nonfinite_ : nullptr};
    if (plan_.candidates() == 2) errors_[1].Record(tile_, index);
    if (scanned.errors == nullptr || rule_.NeedsLook(scanned.errors->errors()))
      scanned.mismatches = rule_.Check(tile_, scanned.errors, scanned.nonfinite);
    for (const auto& pass : passes_) pass->Add(scanned);
    if (!plan_.lean && AnyMarked(scanned.mismatches)) {
      Locate(index, scanned.mismatches);
      AddOrderFreeSums();
    }
    if (had_nonfinite_) RecordNonfinite(index);
    if (!result_.mismatches.empty() && AnyMarked(MaskOf(index)))
      stats_.failing_tile_elements += tile_.count() - tile_.hidden();
    if (plan_.probe_zeros) rule_.ProbeZeros(tile_);
  }

  void RecordNonfinite(int index) {
    finite_ = false;
    stats_.nonfinite_count += ops_.count_marked(nonfinite_.counted.data());
    stats_.golden_nonfinite_count += ops_.count_marked(nonfinite_.golden.data());
    stats_.infinite_against_finite += ops_.count_marked(nonfinite_.infinite_against_finite.data());
    for (int w = 0; w < kMaskWords; ++w) nonfinite_.nan[w] &= nonfinite_.mismatches[w];
    stats_.nan_mismatches += ops_.count_marked(nonfinite_.nan.data());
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
      const uint64_t priority = Priority(block_.number * (kBlockSize / kTileSize) + index);
      if (priority < to_beat && AnyMarked(MaskOf(index)) == failing &&
          ops_.count_marked(block_.hidden.From(index * kTileSize).data()) < CountOf(index)) {
        candidates.emplace_back(priority, index);
      }
    }
    std::ranges::sort(candidates);
    candidates.resize(std::min(keep, candidates.size()));
    for (const auto& [priority, index] : candidates) out.push_back(Sample(index, priority));
  }

  int CountOf(int index) const { return std::min(kTileSize, block_.count - index * kTileSize); }

  TileSample Sample(int index, uint64_t priority) const {
    const int offset = index * kTileSize;
    const int count = CountOf(index);
    const TileMask hidden = block_.hidden.From(offset);
    const auto copy = [&](int operand) {
      const size_t bytes = plan_.dtypes[operand]->bytes();
      std::string kept(reinterpret_cast<const char*>(block_.bytes[operand]) + offset * bytes,
                       count * bytes);
      ForEachMarked(hidden,
                    [&](int i) { return std::fill_n(&kept[i * bytes], bytes, '\0'), true; });
      return kept;
    };
    const auto floats = [&](v1::Role role) {
      const float* const first = block_.floats(role, offset);
      return first != nullptr ? std::vector(first, first + count) : std::vector<float>();
    };
    return {priority,      block_.first + offset,   count,
            copy(kActual), copy(kGolden),           MaskOf(index),
            hidden,        floats(v1::ROLE_SCALES), floats(v1::ROLE_ZERO_POINTS)};
  }

  const ScanPlan& plan_;
  const BlockData& block_;
  const Hints& hints_;
  BlockResult& result_;
  Stats& stats_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  const int tiles_;
  const bool alone_;
  bool finite_ = true;          // Of all the tiles so far.
  bool had_nonfinite_ = false;  // Of the last one.
  NonfiniteMasks nonfinite_;
  Tile<T> tile_;
  RuleChecker<T> rule_;
  ErrorMeter<T> errors_[2];
  const BlockScan scan_;
  absl::InlinedVector<std::unique_ptr<BlockPass<T>>, 4> passes_;
};

}  // namespace

BlockResult ScanBlock(const ScanPlan& plan, const Grid& grid, const BlockData& block,
                      const Hints& hints) {
  BlockResult result;
  result.stats.hidden_count = block.hidden.count();
  if (WorksInFloat(plan)) {
    BlockScanner<float>(plan, grid, block, hints, result).Run();
  } else {
    BlockScanner<double>(plan, grid, block, hints, result).Run();
  }
  return result;
}

}  // namespace precision
