#include "server/core/engine/code_meter.h"

#include <cmath>
#include <utility>

#include "server/core/engine/meter.h"

namespace precision {
namespace {

// The blocks that a scan has begun and not finished are held in memory.
constexpr int64_t kMaxOpenBlocks = 1 << 22;

void AddSums(const kernels::RoundingSums& next, kernels::RoundingSums& all) {
  all.upwards += next.upwards;
  all.outwards += next.outwards;
  all.squares += next.squares;
  all.expected_squares += next.expected_squares;
  all.sizes += next.sizes;
}

template <typename T>
class CodePass final : public BlockPass<T> {
 public:
  CodePass(CodeStats& total, const BlockScan& scan) : total_(total), scan_(scan) {
    if (total.audit) audit_.emplace(*total.audit, Stretch{scan.block.first, scan.block.count});
  }

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    const kernels::Codes& codes = scan_.plan.rule.codes;
    const kernels::CodesInput<T> input{tile.value(0), tile.golden(0),
                                       scan_.block.floats(v1::ROLE_SCALES, tile.offset()),
                                       scan_.block.floats(v1::ROLE_ZERO_POINTS, tile.offset())};
    TileMask wrong = {};
    ops_.mark_wrong_codes(input, codes, tile.padded(), wrong.data(), peaks_);
    scan.SetMismatches(scan_, Without(wrong, tile.excluded(0)),
                       [&](int i) { return ScalarError(scan_.plan, tile, 0, i).error(); });
    if (codes.stochastic) AddSums(ops_.rounding_sums(input, codes, tile.padded()), rounding_);
    if (!audit_) return;
    if (input.zero_point != nullptr) {
      ops_.place_among_codes(input, codes, tile.padded(), peaks_, troughs_);
      for (float* const sizes : {peaks_, troughs_}) {
        if (tile.included(0) < tile.count())
          kernels::Ops<float>().blank(sizes, tile.excluded(0).data(), tile.padded(), 0, sizes);
      }
    }
    if (scan.nonfinite != nullptr && scan_.plan.equal_nan)
      ExcuseBlocks(input.scale, *scan.nonfinite);
    audit_->Add({scan_.block.first + tile.offset(), tile.count()},
                {peaks_, input.scale, input.zero_point, troughs_});
  }

  Reducer::Merge Finish() override {
    if (audit_) audit_->Finish();
    return [&total = total_, audit = std::move(audit_), rounding = rounding_] {
      if (audit) total.audit->Merge(*audit);
      AddSums(rounding, total.rounding);
      return OkStatus();
    };
  }

 private:
  void ExcuseBlocks(const float* scales, NonfiniteMasks& nonfinite) {
    TileMask excused = {};
    ForEachMarked(nonfinite.counted, [&](int i) {
      if (std::isfinite(scales[i])) return true;
      Mark(excused, i);
      peaks_[i] = IsMarked(nonfinite.golden, i) ? INFINITY : 1;
      return true;
    });
    nonfinite.mismatches = Without(nonfinite.mismatches, excused);
  }

  CodeStats& total_;
  const BlockScan& scan_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  std::optional<ScaleAudit::Part> audit_;
  kernels::RoundingSums rounding_;
  alignas(64) float peaks_[kernels::kTileSize + 16];
  alignas(64) float troughs_[kernels::kTileSize + 16];
};

}  // namespace

StatusOr<std::shared_ptr<const CodeStats>> MeasureCodes(ScanPlan& plan, const Dims& shape,
                                                        const ScaleLimits& limits) {
  plan.rule.kind = ElementRule::Kind::kCodes;
  plan.rule.codes = limits.codes;
  plan.side_inputs.insert(plan.side_inputs.end(), {v1::ROLE_SCALES, v1::ROLE_ZERO_POINTS});
  CodeStats stats;
  BlockMap map(shape, plan.quantisation->block);
  const int64_t open = map.open();
  if (limits.dynamic && open > kMaxOpenBlocks) {
    return OverLimit(
        "{} blocks lie side by side, and the scales of at most {} can be judged; set dynamic=0",
        open, kMaxOpenBlocks);
  }
  if ((limits.dynamic || plan.equal_nan) && open <= kMaxOpenBlocks) {
    plan.claimed_bytes += open > kBlockSize ? (limits.has_zero_points ? 32 : 16) * open : 0;
    stats.audit.emplace(std::move(map), limits, plan.max_samples);
  }
  return AddMeter<CodePass>(plan, std::move(stats));
}

}  // namespace precision
