#include "server/core/engine/lost_rows.h"

#include <algorithm>
#include <cmath>

#include "server/core/engine/energy.h"
#include "server/core/engine/meter.h"
#include "server/core/engine/unit_meter.h"

namespace precision {
namespace {

// Large values are a mask's fill if they are this many times all the others.
constexpr int kDwarfs = 64;
// A baseline's row is unsound from this RMSE on, as a share of the golden's root mean square.
constexpr double kUnsound = 0.25;

struct RowEnergy {
  Energy golden;
  std::array<Energy, 2> errors;
};

template <typename T>
class LostRowPass final : public BlockPass<T> {
 public:
  LostRowPass(LostRows& total, const BlockScan& scan)
      : total_(total), scan_(scan), segment_(scan.grid.SegmentsOf(scan.block.number).first) {}

  void Add(TileScan<T>& scan) override {
    const Tile<T>& tile = scan.tile;
    const int candidates = scan_.plan.candidates();
    // The golden and each difference, and then the same with 0 where the golden is large.
    const T* all[3] = {tile.size(0), tile.difference(0), tile.difference(candidates - 1)};
    alignas(64) T small[3][kernels::kTileSize + 16];
    TileMask large = {};
    ops_.mark_magnitude_at_least(all[0], tile.padded(), kLeastFill, large.data());
    const bool has_large = AnyMarked(large);
    // A golden that is read in place has no room after it.
    for (int i = 0; i <= (has_large ? candidates : 0); ++i)
      ops_.blank(all[i], large.data(), tile.padded(), 0, small[i]);
    alignas(64) T golden[kernels::kTileSize + 16];
    all[0] = has_large ? std::copy_n(all[0], tile.padded(), golden) - tile.padded() : small[0];

    const int64_t first = scan_.block.first + tile.offset();
    for (int at = 0; at < tile.count();) {
      while (scan_.grid.Segment(segment_).end() <= first + at) CloseRow();
      const auto count = static_cast<int>(
          std::min<int64_t>(tile.count(), scan_.grid.Segment(segment_).end() - first) - at);
      if (has_large && !split_) small_ = whole_;
      split_ = split_ || has_large;
      for (int i = 0; i <= candidates; ++i) {
        (i == 0 ? whole_.golden : whole_.errors[i - 1]).Add(all[i] + at, count);
        if (split_)
          (i == 0 ? small_.golden : small_.errors[i - 1])
              .Add((has_large ? small[i] : all[i]) + at, count);
      }
      at += count;
    }
  }

  Reducer::Merge Finish() override {
    CloseRow();
    return MergeInto(total_, std::move(part_));
  }

 private:
  void CloseRow() {
    const Stretch row = scan_.grid.Segment(segment_++);
    const bool filled =
        split_ && small_.golden.reach > 0 && whole_.golden.reach > kDwarfs * small_.golden.reach;
    const auto [golden, errors] = filled ? small_ : whole_;
    whole_ = {};
    split_ = false;
    const Wide least = scan_.plan.judged->least_normal();
    const Wide signal = std::max(golden.squares, row.count * least * least);
    const bool unsound = errors[1].squares >= kUnsound * kUnsound * signal ||
                         errors[1].reach >= kernels::kNoGoodBits * std::max(golden.reach, least);
    if (errors[0].squares >= kernels::kNoGoodBits * kernels::kNoGoodBits * signal) {
      const int power = std::ilogb(std::sqrt(errors[0].squares / row.count));
      ++(unsound ? part_.excused : part_.lost)
            .try_emplace(power, LostRows::Rows{0, row.first})
            .first->second.count;
    }
    if (errors[0].squares > 0 && total_.lists_errors) {
      const auto share = static_cast<double>(std::sqrt(errors[0].squares / signal));
      part_.Offer(LevelOf(share), {static_cast<double>(std::sqrt(errors[0].squares / row.count)),
                                   share, row.first});
    }
    (unsound ? part_.unsound_count : part_.count) += row.count;
    if (unsound) return;
    part_.golden_squares += golden.squares;
    for (const int i : {0, 1}) part_.error_squares[i] += errors[i].squares;
  }

  LostRows& total_;
  const BlockScan& scan_;
  const kernels::TileOps<T>& ops_ = kernels::Ops<T>();
  LostRows part_;
  int64_t segment_;  // The row that is open.
  RowEnergy whole_;
  RowEnergy small_;  // Without the large values, once there are any.
  bool split_ = false;
};

void MergeRows(LostRows::BySize& all, const LostRows::BySize& next) {
  for (const auto& [power, rows] : next)
    all.try_emplace(power, LostRows::Rows{0, rows.first}).first->second.count += rows.count;
}

}  // namespace

void LostRows::Offer(int level, const RowError& row) {
  RowError& kept = errors.try_emplace(level, row).first->second;
  if (row.rmse > kept.rmse) kept = row;
}

void LostRows::Merge(const LostRows& next) {
  for (const auto& [level, row] : next.errors) Offer(level, row);
  MergeRows(lost, next.lost);
  MergeRows(excused, next.excused);
  for (const int i : {0, 1}) error_squares[i] += next.error_squares[i];
  golden_squares += next.golden_squares;
  count += next.count;
  unsound_count += next.unsound_count;
}

std::shared_ptr<const LostRows> MeasureLostRows(ScanPlan& plan, bool lists_errors) {
  return AddMeter<LostRowPass>(plan, LostRows{.lists_errors = lists_errors});
}

}  // namespace precision
