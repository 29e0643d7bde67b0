// Numbers of any real dtype as integers that sort as they do.
#pragma once

#include <vector>

#include "server/core/tensor/dtype.h"

namespace precision {

using Keys = std::vector<uint64_t>;

// One order for two dtypes. The top bits of a key are those that tell its dtype's values apart
// most. A 64-bit integer is rounded only if the other dtype is not an integer of its signedness.
class KeyMaker {
 public:
  KeyMaker(const Dtype& one, const Dtype& other);

  // For at most kTileSize elements. NaN and infinity become 0; returns how many did.
  int Make(const Dtype& dtype, const uint8_t* elements, int count, uint64_t* keys) const;

  // Whether different values always differ in the top `bits` of their keys.
  bool DiffersInTop(int bits) const { return significant_bits_ <= bits; }

 private:
  enum class Kind { kFloat, kDouble, kSigned, kUnsigned };

  Kind kind_ = Kind::kDouble;
  int significant_bits_ = 64;
};

// Several times as fast as std::sort. It skips the digits that all keys share.
void SortKeys(Keys& keys);

}  // namespace precision
