#include "server/core/engine/element_scan.h"

#include <algorithm>
#include <span>
#include <utility>

#include "server/core/base/mutex.h"
#include "server/core/engine/block_scanner.h"

namespace precision {
namespace {

class ElementReducer final : public Reducer {
 public:
  explicit ElementReducer(const ScanPlan& plan)
      : plan_(plan), grid_(plan.grid()), result_{{}, MismatchMap(plan.shape)} {}

  int64_t blocks() const override { return grid_.blocks(); }
  Stretch Reach(int64_t block, int /*input*/) const override { return grid_.Block(block); }

  Merge Reduce(int64_t block, std::span<const uint8_t* const> elements) override {
    const Stretch reach = grid_.Block(block);
    BlockData data{.number = block, .first = reach.first, .count = static_cast<int>(reach.count)};
    std::ranges::copy(elements, data.bytes.begin());
    return [this, reach, scanned = ScanBlock(plan_, grid_, data, hints())]() mutable {
      result_.map.Add(reach.first, static_cast<int>(reach.count), scanned.mismatches);
      result_.stats.Merge(std::move(scanned.stats), plan_.max_samples);
      const Lock lock(mutex_);
      hints_ = Hints(result_.stats, plan_);
      return OkStatus();
    };
  }

  ScanResult Finish() {
    result_.map.Finish();
    return std::move(result_);
  }

 private:
  Hints hints() {
    const Lock lock(mutex_);
    return hints_;
  }

  const ScanPlan& plan_;
  const Grid grid_;
  ScanResult result_;
  Mutex mutex_;
  Hints hints_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

StatusOr<ScanResult> ScanElements(const ScanPlan& plan, std::span<const ScanInput> inputs,
                                  const Resources& resources) {
  ElementReducer reducer(plan);
  RETURN_IF_ERROR(Scan(reducer, inputs, resources));
  return reducer.Finish();
}

}  // namespace precision
