#include "server/core/tensor/tensor_reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "server/core/tensor/strided_reader.h"

namespace precision {
namespace {

template <typename Word>
void SwapWords(const uint8_t* in, int64_t bytes, uint8_t* out, Word (*swap)(Word)) {
  for (int64_t at = 0; at < bytes; at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, in + at, sizeof word);
    word = swap(word);
    std::memcpy(out + at, &word, sizeof word);
  }
}

// Elements in the order they are stored.
class PlainReader final : public TensorReader {
 public:
  PlainReader(SourcePtr source, const Dtype& dtype, const Layout& layout)
      : source_(std::move(source)),
        bytes_(dtype.bytes()),
        swapped_bytes_(layout.big_endian ? dtype.part().bytes() : 1) {}

  Status Await(int64_t end) override { return source_->Await(end * bytes_); }
  void Release(int64_t end) override { source_->Release(end * bytes_); }

  bool AtRest() const override { return source_->AtRest(); }
  std::shared_ptr<const uint8_t> Map(int64_t first, int64_t count) override {
    return swapped_bytes_ > 1 ? nullptr : source_->Map(first * bytes_, count * bytes_);
  }

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    const int64_t bytes = count * bytes_;
    ASSIGN_OR_RETURN(const uint8_t* const data, source_->View(first * bytes_, bytes, scratch));
    switch (swapped_bytes_) {
      case 2:
        SwapWords<uint16_t>(data, bytes, scratch, [](uint16_t x) { return __builtin_bswap16(x); });
        return scratch;
      case 4:
        SwapWords<uint32_t>(data, bytes, scratch, [](uint32_t x) { return __builtin_bswap32(x); });
        return scratch;
      case 8:
        SwapWords<uint64_t>(data, bytes, scratch, [](uint64_t x) { return __builtin_bswap64(x); });
        return scratch;
      default:
        return data;
    }
  }

 private:
  SourcePtr source_;
  int bytes_;
  int swapped_bytes_;
};

template <int kBits>
class UnpackingReader final : public TensorReader {
 public:
  explicit UnpackingReader(ReaderPtr bytes) : bytes_(std::move(bytes)) {}

  Status Await(int64_t end) override { return bytes_->Await(DivideUp(end * kBits, 8)); }
  void Release(int64_t end) override { bytes_->Release(end * kBits / 8); }
  bool AtRest() const override { return bytes_->AtRest(); }

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    const int64_t begin = first * kBits / 8;
    const int64_t size = DivideUp((first + count) * kBits, 8) - begin;
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(size);
    ASSIGN_OR_RETURN(const uint8_t* const packed, bytes_->Read(begin, size, buffer.get()));
    const auto one = [&](int64_t i) {
      const int64_t bit = (first + i) * kBits - 8 * begin;
      const int next = bit % 8 + kBits > 8 ? packed[bit / 8 + 1] << 8 : 0;
      scratch[i] = ((packed[bit / 8] | next) >> (bit % 8)) & ((1 << kBits) - 1);
    };
    int64_t i = 0;
    for (; i < count && (first + i) % 4 != 0; ++i) one(i);
    const uint8_t* in = packed + ((first + i) * kBits / 8 - begin);
    if constexpr (kBits == 4) {
      // Loops of a fixed length over arrays of their own become vector code.
      for (; i + 32 <= count; i += 32, in += 16) {
        std::array<uint8_t, 16> pairs;
        std::array<uint8_t, 32> codes;
        std::memcpy(pairs.data(), in, pairs.size());
        for (size_t k = 0; k < pairs.size(); ++k) {
          codes[2 * k] = pairs[k] & 15;
          codes[2 * k + 1] = pairs[k] >> 4;
        }
        std::memcpy(scratch + i, codes.data(), codes.size());
      }
    }
    for (; i + 16 <= count; i += 8, in += kBits) {
      uint64_t word = 0;
      std::memcpy(&word, in, kBits == 6 ? 8 : kBits);
      // Each step halves the groups of codes, until every code has a byte.
      word = Part<4, 1>(word);
      word = Part<2, 0x0000000100000001>(word);
      word = Part<1, 0x0001000100010001>(word);
      std::memcpy(scratch + i, &word, sizeof word);
    }
    for (; i < count; ++i) one(i);
    return scratch;
  }

 private:
  template <int kCodes, uint64_t kGroups>
  static uint64_t Part(uint64_t word) {
    constexpr uint64_t kLow = ((uint64_t{1} << (kCodes * kBits)) - 1) * kGroups;
    return (word & kLow) | ((word >> (kCodes * kBits)) & kLow) << (8 * kCodes);
  }

  ReaderPtr bytes_;
};

class CroppedReader final : public TensorReader {
 public:
  CroppedReader(ReaderPtr whole, int bytes, const Dims& shape, const Dims& corner)
      : whole_(std::move(whole)), bytes_(bytes), strides_(RowMajorStrides(shape)), corner_(corner) {
    for (size_t axis = shape.size(); axis-- > 0;) {
      run_ *= corner[axis];
      if (corner[axis] != shape[axis]) break;
    }
  }

  Status Await(int64_t end) override { return whole_->Await(WholeEnd(end)); }
  void Release(int64_t end) override { whole_->Release(WholeEnd(end)); }

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    // Short runs are cut from a window, as a read for each would cost more than the gaps do.
    constexpr int64_t kWindow = 1 << 15;
    const int64_t whole_end = WholeEnd(first + count);
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(kWindow * bytes_);
    const uint8_t* window = nullptr;
    int64_t window_begin = 0;
    int64_t window_end = 0;
    for (int64_t done = 0; done < count;) {
      const int64_t from = WholeIndex(first + done);
      if (from >= window_end) {
        window_begin = from;
        window_end = std::min(from + kWindow, whole_end);
        ASSIGN_OR_RETURN(window, whole_->Read(from, window_end - from, buffer.get()));
      }
      const int64_t here =
          std::min({count - done, run_ - (first + done) % run_, window_end - from});
      std::memcpy(scratch + done * bytes_, window + (from - window_begin) * bytes_, here * bytes_);
      done += here;
    }
    return scratch;
  }

 private:
  int64_t WholeIndex(int64_t index) const {
    int64_t whole = 0;
    for (size_t axis = corner_.size(); axis-- > 0;) {
      whole += index % corner_[axis] * strides_[axis];
      index /= corner_[axis];
    }
    return whole;
  }
  int64_t WholeEnd(int64_t end) const { return end == 0 ? 0 : WholeIndex(end - 1) + 1; }

  ReaderPtr whole_;
  int bytes_;
  Dims strides_;
  Dims corner_;
  int64_t run_ = 1;  // How many elements of the corner lie together in the whole.
};

// The elements from the first to the last, or -1 for more than kMaxElements.
int64_t StoredElements(const Dims& shape, const Dims& strides) {
  const int64_t count = ElementCount(shape);
  if (strides.empty() || count == 0) return count;
  int64_t span = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (strides[axis] > (kMaxElements - span) / (shape[axis] - 1)) return -1;
    span += (shape[axis] - 1) * strides[axis];
  }
  return span;
}

bool IsRowMajor(const Dims& shape, const Dims& strides) {
  if (strides.empty() || ElementCount(shape) == 0) return true;
  const Dims row_major = RowMajorStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != row_major[axis]) return false;
  }
  return true;
}

}  // namespace

int64_t StoredBytes(const Dtype& dtype, const Dims& shape, const Layout& layout) {
  const int64_t elements = StoredElements(shape, layout.strides);
  if (elements < 0) return -1;
  return layout.packed ? DivideUp(elements * dtype.bits, 8) : elements * dtype.bytes();
}

ReaderPtr MakeReader(SourcePtr source, const Dtype& dtype, const Dims& shape,
                     const Layout& layout) {
  ReaderPtr stored = std::make_unique<PlainReader>(std::move(source), dtype, layout);
  if (layout.packed && dtype.bits < 8) stored = Unpack(std::move(stored), dtype.bits);
  if (IsRowMajor(shape, layout.strides)) return stored;
  return MakeStridedReader(std::move(stored), dtype.bytes(), shape, layout);
}

ReaderPtr Unpack(ReaderPtr bytes, int bits) {
  if (bits == 2) return std::make_unique<UnpackingReader<2>>(std::move(bytes));
  if (bits == 4) return std::make_unique<UnpackingReader<4>>(std::move(bytes));
  return std::make_unique<UnpackingReader<6>>(std::move(bytes));
}

ReaderPtr Crop(ReaderPtr whole, const Dtype& dtype, const Dims& shape, const Dims& corner) {
  if (corner == shape) return whole;
  return std::make_unique<CroppedReader>(std::move(whole), dtype.bytes(), shape, corner);
}

}  // namespace precision
