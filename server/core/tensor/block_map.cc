#include "server/core/tensor/block_map.h"

namespace precision {

BlockMap::BlockMap(const Dims& shape, const Dims& block) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] <= 1) continue;
    const Axis inner{shape[i], std::min(block[i], shape[i])};
    Axis* const outer = axes_.empty() ? nullptr : &axes_.back();
    if (outer != nullptr && inner.block == inner.extent) {
      *outer = {outer->extent * inner.extent, outer->block * inner.extent};
    } else if (outer != nullptr && outer->block == 1 && inner.extent % inner.block == 0) {
      *outer = {outer->extent * inner.extent, inner.block};
    } else {
      axes_.push_back(inner);
    }
  }
  if (axes_.empty()) axes_.push_back({1, 1});
  for (size_t i = axes_.size() - 1; i-- > 0;) {
    const Axis& inner = axes_[i + 1];
    axes_[i].stride = inner.stride * inner.extent;
    axes_[i].block_stride = inner.block_stride * DivideUp(inner.extent, inner.block);
  }
}

Dims BlockMap::GridOf(const Dims& shape, const Dims& block) {
  Dims grid(shape.size());
  std::ranges::transform(shape, block, grid.begin(), DivideUp);
  return grid;
}

int64_t BlockMap::Begun(int64_t end) const {
  const Axis& outer = axes_[0];
  return DivideUp(end, outer.stride * outer.block) * outer.block_stride;
}

int64_t BlockMap::Finished(int64_t end) const {
  const Axis& outer = axes_[0];
  if (end == outer.stride * outer.extent) return Begun(end);
  return end / (outer.stride * outer.block) * outer.block_stride;
}

}  // namespace precision
