#include "client/engine/lent_array.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/tensor/fed_source.h"

namespace precision {
namespace {

class FragileMemory final : public ByteSource {
 public:
  explicit FragileMemory(std::string_view bytes) : bytes_(bytes) {}

  int64_t size() const override { return std::ssize(bytes_); }

  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    const iovec from{const_cast<char*>(bytes_.data()) + offset, static_cast<size_t>(size)};
    const iovec to{scratch, from.iov_len};
    const ssize_t copied = process_vm_readv(process_, &to, 1, &from, 1, 0);
    if (copied == size) return scratch;
    // A sandbox may forbid the call.
    if (copied < 0 && errno != EFAULT) return static_cast<const uint8_t*>(from.iov_base);
    return absl::AbortedError("its memory was freed, or the file that it maps was cut short");
  }

 private:
  const std::string_view bytes_;
  const pid_t process_ = getpid();
};

class ArraySource final : public ByteSource {
 public:
  ArraySource(std::string_view head, ReaderPtr elements, int item_bytes, int64_t count)
      : head_(head), elements_(std::move(elements)), item_bytes_(item_bytes), count_(count) {}

  int64_t size() const override { return std::ssize(head_) + count_ * item_bytes_; }
  bool AtRest() const override { return elements_->AtRest(); }
  void Release(int64_t end) override {
    elements_->Release(std::max<int64_t>(end - std::ssize(head_), 0) / item_bytes_);
  }

  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    const int64_t begin = offset - std::ssize(head_);
    if (size > 0 && begin >= 0 && begin % item_bytes_ == 0 && size % item_bytes_ == 0)
      return elements_->Read(begin / item_bytes_, size / item_bytes_, scratch);
    const int64_t from_head = std::clamp<int64_t>(-begin, 0, size);
    if (from_head > 0) std::copy_n(&head_[offset], from_head, scratch);
    if (from_head == size) return scratch;
    const int64_t first = (begin + from_head) / item_bytes_;
    const int64_t count = DivideUp(begin + size, item_bytes_) - first;
    std::vector<uint8_t> room(count * item_bytes_);
    ASSIGN_OR_RETURN(const uint8_t* const whole, elements_->Read(first, count, room.data()));
    std::copy_n(whole + (begin + from_head) % item_bytes_, size - from_head, scratch + from_head);
    return scratch;
  }

 private:
  std::string_view head_;
  ReaderPtr elements_;
  int item_bytes_;
  int64_t count_;
};

}  // namespace

SourcePtr OpenMemory(std::string_view bytes, bool fragile) {
  return fragile ? std::make_shared<FragileMemory>(bytes) : BorrowBytes(bytes);
}

SourcePtr OpenLent(const LentArray& array, bool fragile, MemoryPool& bands) {
  const DLTensor& tensor = array.tensor;
  const Dims shape(tensor.shape, tensor.shape + tensor.ndim);
  const Layout layout{.strides = {tensor.strides, tensor.strides + tensor.ndim}, .bands = &bands};
  // Any dtype of the width moves the same bytes.
  const Dtype& dtype = *std::ranges::find(AllDtypes(), int{tensor.dtype.bits}, &Dtype::bits);
  const std::string_view bytes(static_cast<const char*>(tensor.data) + tensor.byte_offset,
                               StoredBytes(dtype, shape, layout));
  return std::make_shared<ArraySource>(std::string_view(array.head, array.head_size),
                                       MakeReader(OpenMemory(bytes, fragile), dtype, shape, layout),
                                       dtype.bits / 8, ElementCount(shape));
}

SourcePtr OpenInPieces(int64_t size, std::function<StatusOr<Piece>()> next, Spool& spool) {
  return std::make_shared<FedSource>(size, spool, [next = std::move(next)](FedSource& source) {
    ASSIGN_OR_RETURN(const Piece piece, next());
    const auto clear = [](int32_t* held) { __atomic_store_n(held, 0, __ATOMIC_RELEASE); };
    return source.Feed({piece.data, static_cast<size_t>(piece.size)},
                       std::shared_ptr<int32_t>(piece.held, clear));
  });
}

}  // namespace precision
