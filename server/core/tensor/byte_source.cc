#include "server/core/tensor/byte_source.h"

#include <cstring>

#include "server/core/base/wording.h"

namespace precision {
namespace {

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string_view bytes) : bytes_(bytes) {}
  explicit MemorySource(std::string bytes) : owned_(std::move(bytes)), bytes_(owned_) {}

  int64_t size() const override { return std::ssize(bytes_); }
  StatusOr<const uint8_t*> View(int64_t offset, int64_t /*size*/,
                                uint8_t* /*scratch*/) const override {
    return reinterpret_cast<const uint8_t*>(bytes_.data()) + offset;
  }

 private:
  std::string owned_;
  std::string_view bytes_;
};

class SliceSource final : public ByteSource {
 public:
  SliceSource(SourcePtr whole, int64_t offset, int64_t size, bool releases)
      : whole_(std::move(whole)), offset_(offset), size_(size), releases_(releases) {}

  int64_t size() const override { return size_; }
  bool AtRest() const override { return whole_->AtRest(); }
  Status Await(int64_t end) override { return whole_->Await(offset_ + end); }
  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    return whole_->View(offset_ + offset, size, scratch);
  }
  std::shared_ptr<const uint8_t> Map(int64_t offset, int64_t size) const override {
    return whole_->Map(offset_ + offset, size);
  }
  void Release(int64_t end) override {
    if (releases_) whole_->Release(offset_ + end);
  }
  Status Verify() override { return whole_->Verify(); }

 private:
  SourcePtr whole_;
  int64_t offset_;
  int64_t size_;
  bool releases_;
};

}  // namespace

StatusOr<std::string> ByteSource::Fetch(int64_t offset, int64_t size) {
  if (offset < 0 || size < 0 || offset > this->size() || size > this->size() - offset) {
    return Invalid("the file is cut short: it has {}, and {} {} needed at offset {}",
                   Counted(this->size(), "byte"), size, Agreeing(size, "are"), offset);
  }
  std::string bytes(size, '\0');
  if (size == 0) return bytes;
  RETURN_IF_ERROR(Await(offset + size));
  auto* const scratch = reinterpret_cast<uint8_t*>(bytes.data());
  ASSIGN_OR_RETURN(const uint8_t* const data, View(offset, size, scratch));
  if (data != scratch) std::memcpy(scratch, data, size);
  return bytes;
}

SourcePtr BorrowBytes(std::string_view bytes) { return std::make_shared<MemorySource>(bytes); }

SourcePtr OwnBytes(std::string bytes) { return std::make_shared<MemorySource>(std::move(bytes)); }

SourcePtr Retain(SourcePtr source) {
  const int64_t size = source->size();
  return std::make_shared<SliceSource>(std::move(source), 0, size, false);
}

SourcePtr Slice(SourcePtr source, int64_t offset, int64_t size) {
  return std::make_shared<SliceSource>(std::move(source), offset, size, true);
}

}  // namespace precision
