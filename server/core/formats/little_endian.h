#pragma once

#include <cstdint>
#include <string_view>

namespace precision {

// The unsigned number in `size` bytes of `bytes`, from `offset` on. Bytes past the end count as 0.
inline uint64_t LittleEndian(std::string_view bytes, size_t offset, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size && i < 8 && offset + i < bytes.size(); ++i) {
    value |= uint64_t{static_cast<uint8_t>(bytes[offset + i])} << (8 * i);
  }
  return value;
}

}  // namespace precision
