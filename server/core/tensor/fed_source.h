#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/mutex.h"
#include "server/core/tensor/byte_source.h"
#include "server/core/tensor/spool.h"

namespace precision {

// Bytes that arrive in order, from a network stream or a decompressor. They are pulled only as
// far as someone awaits them, and kept in a Spool until they are released.
class FedSource final : public ByteSource {
 public:
  // Makes progress or fails. It may feed this source, or another one that shares its stream.
  using Pump = std::function<Status(FedSource&)>;

  // `spool` must outlive the source.
  FedSource(int64_t size, Spool& spool, Pump pump)
      : size_(size), spool_(spool), pump_(std::move(pump)) {}
  ~FedSource() override { Release(size_); }

  // Takes the next bytes, without copying them if they are many. For the thread that awaits.
  Status Feed(std::string bytes);
  // The same for bytes that stay where they are, for as long as the source holds on to `owner`.
  Status Feed(std::string_view bytes, std::shared_ptr<const void> owner);
  int64_t received() const { return received_; }

  int64_t size() const override { return size_; }
  bool AtRest() const override { return false; }
  Status Await(int64_t end) override;
  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override;
  void Release(int64_t end) override;

 private:
  struct Segment {
    int64_t begin = 0;
    int64_t end = 0;
    std::string memory;
    int64_t reserved = 0;  // What the spool was charged; 0 for bytes in its file.
    std::shared_ptr<const char> borrowed = {};  // In place of `memory`.

    const char* data() const { return borrowed != nullptr ? borrowed.get() : memory.data(); }
  };

  bool KeepInMemory(std::string& bytes);
  Status KeepOnDisk(std::string_view bytes);

  const int64_t size_;
  Spool& spool_;
  Pump pump_;
  int64_t received_ = 0;
  int64_t spool_offset_ = -1;

  mutable Mutex mutex_;
  std::deque<Segment> segments_ ABSL_GUARDED_BY(mutex_);
  int64_t released_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace precision
