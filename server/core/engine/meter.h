// How a standard gets a statistic of its own from the scan, with no change to any shared struct.
//
// A meter is a struct `State`, with its options and its totals, and a class template `Pass` that
// measures one block in float or double. unit_meter.cc is a large one, and cap_meter.cc a small
// one.
#pragma once

#include <memory>
#include <new>
#include <utility>

#include "server/core/engine/error_meter.h"

namespace precision {

// One block in the scan. It outlives the passes over it, but not their merges.
struct BlockScan {
  const ScanPlan& plan;
  const Grid& grid;
  const BlockData& block;
  const Hints& hints;
  Stats& stats;  // The block's own.
};

// A tile with a visible position, once it has been cleaned and measured.
template <typename T>
struct TileScan {
  const Tile<T>& tile;
  const ErrorMeter<T>* errors;  // The actual's; null if they were too large for the fused pass.
  NonfiniteMasks* nonfinite;    // Null if every value is finite.
  TileMask mismatches = {};     // Those found so far.

  // For the meter that applies the element rule. `error(i)` goes into the samples.
  template <typename ErrorAt>
  void SetMismatches(const BlockScan& scan, const TileMask& mask, const ErrorAt& error) {
    mismatches = mask;
    AddOffenders(tile, mask, scan.hints.enough_mismatches, scan.plan.max_samples,
                 scan.stats.mismatches, error);
  }
};

// The base of a large, aligned object that is made for each block. glibc cannot give the next one
// the room that the last had, so among thousands of results its aligned allocation triples the
// heap.
struct AlignedByHand {
  static void* operator new(size_t size) { return ::operator new(size); }
  static void operator delete(void* object) { ::operator delete(object); }
  static void* operator new(size_t size, std::align_val_t alignment);
  static void operator delete(void* object, std::align_val_t alignment);
};

template <typename T>
class BlockPass : public AlignedByHand {
 public:
  virtual ~BlockPass() = default;

  // A pass that reads every element may do the fused pass's work in its own loop, by MeasureBy, and
  // then returns true. The tile may yet be cleaned, and is then offered again. Add comes last.
  virtual bool Fuse(const Tile<T>& /*tile*/, int /*candidate*/, ErrorMeter<T>& /*errors*/) {
    return false;
  }
  // Tiles come in order.
  virtual void Add(TileScan<T>& /*tile*/) {}
  // The result adds the block to the State. Only it may touch the totals, as passes run on many
  // threads at once, and merges one at a time and in order.
  virtual Reducer::Merge Finish() = 0;
};

class Meter {
 public:
  virtual ~Meter() = default;

  virtual void Begin(const BlockScan& scan, std::unique_ptr<BlockPass<float>>& pass) = 0;
  virtual void Begin(const BlockScan& scan, std::unique_ptr<BlockPass<double>>& pass) = 0;
  // Makes it as it was before the scan, for another.
  virtual void Reset() = 0;
};

// Adds a meter whose passes are made from (State&, const BlockScan&). The State that it returns is
// complete once the scan is over.
template <template <typename> class Pass, typename State>
std::shared_ptr<const State> AddMeter(ScanPlan& plan, State initial) {
  struct Concrete final : Meter {
    explicit Concrete(State&& given) : first(std::move(given)), state(first) {}
    void Begin(const BlockScan& scan, std::unique_ptr<BlockPass<float>>& pass) override {
      pass = std::make_unique<Pass<float>>(state, scan);
    }
    void Begin(const BlockScan& scan, std::unique_ptr<BlockPass<double>>& pass) override {
      pass = std::make_unique<Pass<double>>(state, scan);
    }
    void Reset() override { state = first; }

    const State first;
    State state;
  };
  const auto meter = std::make_shared<Concrete>(std::move(initial));
  plan.meters.push_back(meter);
  return {meter, &meter->state};
}

// The Finish of a pass whose `part` has the type of the `total`, which has a Merge.
template <typename Totals>
Reducer::Merge MergeInto(Totals& total, Totals&& part) {
  return [&total, part = std::forward<Totals>(part)] { return total.Merge(part), OkStatus(); };
}

}  // namespace precision
