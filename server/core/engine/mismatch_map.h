// Where the mismatches of a tensor lie, in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "server/core/tensor/shape.h"

namespace precision {

class MismatchMap {
 public:
  static constexpr int64_t kMaxBins = 64;
  static constexpr int64_t kMaxExact = 1 << 16;

  // The mismatches along one axis.
  struct Profile {
    int axis = 0;  // In the tensor's shape.
    int64_t extent = 0;
    int64_t bin_size = 0;
    std::vector<int64_t> bins = {};
    std::vector<int64_t> exact = {};  // Per index, for the first kMaxExact.
    int64_t begin = INT64_MAX;        // The range that holds them all.
    int64_t end = 0;
  };

  explicit MismatchMap(const Dims& shape);

  // Adds the mask of the `count` elements from `first` on, as in BlockResult. Blocks come in order.
  void Add(int64_t first, int count, const std::vector<uint64_t>& mask);
  // Called after the last Add and before anything below.
  void Finish();

  int64_t total() const { return total_; }
  // One per axis longer than 1, or a single one if there is no such axis. Valid if total() > 0.
  const std::vector<Profile>& profiles() const { return profiles_; }
  // Row-major, over the bins of the last two profiles; one row if there is only one.
  const std::vector<int64_t>& heat() const { return heat_; }
  // 0 or 1 per element of the first block with a mismatch, for patterns in the flat index.
  std::vector<int64_t> FirstBlock() const;
  int64_t first_block_start() const { return first_block_start_; }
  // The flat index of the first mismatch.
  int64_t first_index() const { return first_index_; }

 private:
  void Allocate();
  void AddRow(int64_t row, int64_t column, int64_t length, const uint64_t* mask, int64_t bit);
  int64_t CountRow(int64_t row, int64_t count);
  void FlushCounters();
  bool narrow() const;

  std::vector<Profile> profiles_;
  std::vector<int64_t> heat_;
  int64_t total_ = 0;
  // Per exact column and, if narrow(), per row of the heat map. SIMD adds to these fastest.
  std::vector<uint32_t> counters_;
  int64_t unflushed_rows_ = 0;
  std::vector<uint64_t> first_block_;
  int64_t first_block_start_ = 0;
  int64_t first_index_ = 0;
  int first_block_count_ = 0;
};

}  // namespace precision
