#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "server/core/tensor/byte_source.h"
#include "server/core/tensor/spool.h"

namespace precision {

// Bytes that are written in any order and then read any number of times: in memory if the spool
// has room for them all, and else on its disk. Safe from any thread. The spool must outlive them.
class SpooledBytes final : public ByteSource {
 public:
  SpooledBytes(int64_t size, Spool& spool) : size_(size), spool_(spool) {
    if (spool.ReserveMemory(size)) {
      memory_ = std::make_unique_for_overwrite<uint8_t[]>(size);
    } else {
      offset_ = spool.Allocate(size);
    }
  }
  ~SpooledBytes() override {
    if (memory_ != nullptr) spool_.ReturnMemory(size_);
    if (written_ == size_ && memory_ == nullptr) spool_.Discard(offset_, size_);
  }

  // Each byte is written once.
  Status Write(int64_t offset, const void* bytes, int64_t size) {
    if (memory_ != nullptr) {
      std::copy_n(static_cast<const uint8_t*>(bytes), size, &memory_[offset]);
      return OkStatus();
    }
    RETURN_IF_ERROR(spool_.Write(offset_ + offset,
                                 {static_cast<const char*>(bytes), static_cast<size_t>(size)}));
    written_ += size;
    return OkStatus();
  }

  int64_t size() const override { return size_; }
  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    if (memory_ != nullptr) return &memory_[offset];
    RETURN_IF_ERROR(spool_.Read(offset_ + offset, size, scratch));
    return scratch;
  }

 private:
  const int64_t size_;
  Spool& spool_;
  std::unique_ptr<uint8_t[]> memory_;
  int64_t offset_ = 0;
  std::atomic<int64_t> written_ = 0;
};

}  // namespace precision
