#include "server/core/engine/element_scan.h"

#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "server/core/base/mutex.h"
#include "server/core/engine/block_scanner.h"

namespace precision {
namespace {

constexpr int kMask = InputOf(v1::ROLE_MASK);

class ElementReducer final : public Reducer {
 public:
  ElementReducer(const ScanPlan& plan, const ElementInputs& readers)
      : plan_(plan), grid_(plan.grid()), result_{{}, MismatchMap(plan.shape)} {
    for (int input = 0; input < kInputs; ++input) {
      if (readers[input] == nullptr) continue;
      numbers_.push_back(input);
      inputs_.push_back({readers[input], input < kOperands ? plan.dtypes[input]->bytes()
                                         : input == kMask  ? 1
                                                           : int{sizeof(float)}});
    }
  }

  std::span<const ScanInput> inputs() const { return inputs_; }
  int64_t blocks() const override { return grid_.blocks(); }
  Stretch Reach(int64_t block, int /*input*/) const override { return grid_.Block(block); }

  Merge Reduce(int64_t block, std::span<const uint8_t* const> elements) override {
    const Stretch reach = grid_.Block(block);
    BlockData data{.number = block, .first = reach.first, .count = static_cast<int>(reach.count)};
    for (size_t i = 0; i < elements.size(); ++i) {
      const int input = numbers_[i];
      if (input < kOperands) {
        data.bytes[input] = elements[i];
      } else if (input == kMask) {
        data.hidden = Hidden(elements[i], data.count);
      } else {
        data.side_inputs[input] = reinterpret_cast<const float*>(elements[i]);
      }
    }
    return [this, reach, scanned = ScanBlock(plan_, grid_, data, hints())]() mutable -> Status {
      for (Merge& merge : scanned.merges) RETURN_IF_ERROR(merge());
      result_.map.Add(reach.first, static_cast<int>(reach.count), scanned.mismatches);
      result_.stats.Merge(std::move(scanned.stats), plan_.max_samples);
      if (plan_.lean && IsLost()) return NeedsReport();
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
  // A baseline may yet excuse anything.
  bool IsLost() const {
    const Stats& stats = result_.stats;
    return plan_.candidates() == 1 &&
           (stats.mismatches.count > plan_.rule.budget || stats.nonfinite_mismatches.count > 0);
  }

  Hints hints() {
    const Lock lock(mutex_);
    return hints_;
  }

  const ScanPlan& plan_;
  absl::InlinedVector<int, kInputs> numbers_;  // Of the inputs that are there.
  absl::InlinedVector<ScanInput, kInputs> inputs_;
  const Grid grid_;
  ScanResult result_;
  Mutex mutex_;
  Hints hints_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

StatusOr<ScanResult> ScanElements(const ScanPlan& plan, const ElementInputs& inputs,
                                  const Resources& resources) {
  if (plan.claimed_bytes > 0) RETURN_IF_ERROR(resources.spool.memory().Claim(plan.claimed_bytes));
  ElementReducer reducer(plan, inputs);
  RETURN_IF_ERROR(Scan(reducer, reducer.inputs(), resources));
  return reducer.Finish();
}

}  // namespace precision
