#include "server/kernels/sort.h"

#include <hwy/contrib/sort/vqsort.h>

namespace precision::kernels {

void Sort(std::span<uint64_t> keys) {
  const hwy::Sorter sorter;
  sorter(keys.data(), keys.size(), hwy::SortAscending());
}

}  // namespace precision::kernels
