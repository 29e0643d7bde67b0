#include "server/core/engine/element_scan.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "server/core/base/mutex.h"
#include "server/core/engine/block_scanner.h"
#include "server/core/engine/row_scores.h"

namespace precision {
namespace {

class ElementReducer final : public Reducer {
 public:
  ElementReducer(const ScanPlan& plan, const ElementInputs& inputs)
      : plan_(plan), readers_(inputs), grid_(plan.grid()), result_{{}, MismatchMap(plan.shape)} {
    for (int operand = 0; operand <= plan.candidates(); ++operand)
      inputs_.push_back({inputs.operands[operand], plan.dtypes[operand]->bytes()});
    if (inputs.mask != nullptr) inputs_.push_back({inputs.mask, 1});
    if (inputs.scales != nullptr) inputs_.push_back({inputs.scales, sizeof(float)});
    if (inputs.zero_points != nullptr) inputs_.push_back({inputs.zero_points, sizeof(float)});
    if (plan.scale_limits) audit_.emplace(plan);
  }

  std::span<const ScanInput> inputs() const { return inputs_; }
  int64_t blocks() const override { return grid_.blocks(); }
  Stretch Reach(int64_t block, int /*input*/) const override { return grid_.Block(block); }

  Merge Reduce(int64_t block, std::span<const uint8_t* const> elements) override {
    const Stretch reach = grid_.Block(block);
    BlockData data{.number = block, .first = reach.first, .count = static_cast<int>(reach.count)};
    auto next = elements.begin();
    for (int operand = 0; operand <= plan_.candidates(); ++operand) data.bytes[operand] = *next++;
    if (readers_.mask != nullptr) data.hidden = Hidden(*next++, data.count);
    if (readers_.scales != nullptr) data.scales = reinterpret_cast<const float*>(*next++);
    if (readers_.zero_points != nullptr) data.zero_points = reinterpret_cast<const float*>(*next);

    auto peaks = audit_ ? std::make_unique<ScaleAudit::Part>(*audit_, reach) : nullptr;
    BlockResult scanned = ScanBlock(plan_, grid_, data, hints(), peaks.get());
    if (peaks != nullptr) peaks->Finish();
    auto rows = plan_.rows != RowScore::kNone
                    ? std::make_unique<RowScores::Part>(rows_.Measure(data))
                    : nullptr;
    return [this, reach, scanned = std::move(scanned), peaks = std::move(peaks),
            rows = std::move(rows)]() mutable {
      if (peaks != nullptr) audit_->Merge(*peaks);
      if (rows != nullptr) rows_.Merge(*rows);
      result_.map.Add(reach.first, static_cast<int>(reach.count), scanned.mismatches);
      result_.stats.Merge(std::move(scanned.stats), plan_.max_samples);
      const Lock lock(mutex_);
      hints_ = Hints(result_.stats, plan_);
      return OkStatus();
    };
  }

  ScanResult Finish() {
    result_.map.Finish();
    result_.stats.rows = rows_.stats();
    if (audit_) result_.stats.scales = audit_->stats();
    return std::move(result_);
  }

 private:
  Hints hints() {
    const Lock lock(mutex_);
    return hints_;
  }

  const ScanPlan& plan_;
  const ElementInputs& readers_;
  absl::InlinedVector<ScanInput, kOperands + 3> inputs_;
  const Grid grid_;
  RowScores rows_{plan_, grid_};
  std::optional<ScaleAudit> audit_;
  ScanResult result_;
  Mutex mutex_;
  Hints hints_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

StatusOr<ScanResult> ScanElements(const ScanPlan& plan, const ElementInputs& inputs,
                                  const Resources& resources) {
  if (plan.scale_limits) {
    const int64_t open = BlockMap(plan.shape, plan.quantisation->block).open();
    if (open > kMaxOpenBlocks) {
      return OverLimit(
          "{} blocks lie side by side, and the scales of at most {} can be judged; set dynamic=0",
          open, kMaxOpenBlocks);
    }
    RETURN_IF_ERROR(resources.spool.Claim(open > kBlockSize ? 16 * open : 0));
  }
  ElementReducer reducer(plan, inputs);
  RETURN_IF_ERROR(Scan(reducer, reducer.inputs(), resources));
  return reducer.Finish();
}

}  // namespace precision
