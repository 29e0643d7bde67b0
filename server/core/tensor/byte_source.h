// Bytes of a known size, wherever they are.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/status.h"

namespace precision {

// Less than this is cheaper to copy than to map.
inline constexpr int64_t kLeastMappedBytes = 512 << 10;

// One thread, the one that runs the check, calls Await, Fetch and Verify. View and Release are
// safe from any thread. Callers keep their ranges within size().
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual int64_t size() const = 0;

  // False for bytes that arrive in order. If true, even Await and Fetch are safe from any thread.
  virtual bool AtRest() const { return true; }

  // Blocks until the bytes before `end` have arrived.
  virtual Status Await(int64_t /*end*/) { return OkStatus(); }

  // Bytes that have arrived: in place if they lie together in memory, else copied to `scratch`.
  // They stay valid until they are released.
  virtual StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const = 0;

  // The bytes where the system already holds them, for as long as the result lives and for the
  // calling thread alone. Null if they must be viewed.
  virtual std::shared_ptr<const uint8_t> Map(int64_t /*offset*/, int64_t /*size*/) const {
    return nullptr;
  }

  // Says that the bytes before `end` will not be viewed again.
  virtual void Release(int64_t /*end*/) {}

  // Called after the last read and before any verdict: fails if what was read cannot be trusted.
  virtual Status Verify() { return OkStatus(); }

  // Awaits and copies a few bytes, for a parser. A range past the end is an error, not a bug.
  StatusOr<std::string> Fetch(int64_t offset, int64_t size);
};

using SourcePtr = std::shared_ptr<ByteSource>;

// The base of a source that is another but for a few of its members.
class ForwardingSource : public ByteSource {
 public:
  explicit ForwardingSource(SourcePtr source) : source_(std::move(source)) {}

  int64_t size() const override { return source_->size(); }
  bool AtRest() const override { return source_->AtRest(); }
  Status Await(int64_t end) override { return source_->Await(end); }
  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    return source_->View(offset, size, scratch);
  }
  std::shared_ptr<const uint8_t> Map(int64_t offset, int64_t size) const override {
    return source_->Map(offset, size);
  }
  void Release(int64_t end) override { source_->Release(end); }
  Status Verify() override { return source_->Verify(); }

 private:
  SourcePtr source_;
};

// `bytes` must outlive the source.
SourcePtr BorrowBytes(std::string_view bytes);
SourcePtr OwnBytes(std::string bytes);

// The same bytes, for a source with several readers: Release does nothing.
SourcePtr Retain(SourcePtr source);

// A range of `source`, which the caller has checked to lie within it.
SourcePtr Slice(SourcePtr source, int64_t offset, int64_t size);

}  // namespace precision
