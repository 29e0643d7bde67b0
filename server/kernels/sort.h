#pragma once

#include <cstdint>
#include <span>

namespace precision::kernels {

// Sorts in ascending order, with SIMD.
void Sort(std::span<uint64_t> keys);

}  // namespace precision::kernels
