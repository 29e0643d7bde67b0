#include "server/core/tensor/joined_readers.h"

#include <cstring>
#include <memory>
#include <utility>

#include "server/core/tensor/decoding.h"

namespace precision {
namespace {

class PartsReader : public TensorReader {
 public:
  explicit PartsReader(std::vector<ReaderPtr> parts)
      : parts_(std::move(parts)), at_rest_(std::ranges::all_of(parts_, &TensorReader::AtRest)) {}

  bool AtRest() const override { return at_rest_; }
  Status Await(int64_t end) override {
    for (int part = 0; !at_rest_ && part < parts(); ++part)
      RETURN_IF_ERROR(parts_[part]->Await(Before(part, end)));
    return OkStatus();
  }
  void Release(int64_t end) override {
    for (int part = 0; !at_rest_ && part < parts(); ++part)
      parts_[part]->Release(Before(part, end));
  }

 protected:
  int parts() const { return static_cast<int>(parts_.size()); }
  TensorReader& part(int number) const { return *parts_[number]; }
  virtual int64_t Before(int /*part*/, int64_t end) const { return end; }

 private:
  std::vector<ReaderPtr> parts_;
  bool at_rest_;
};

class ConcatenatingReader final : public PartsReader {
 public:
  ConcatenatingReader(std::vector<ReaderPtr> parts, int bytes, Seams seams)
      : PartsReader(std::move(parts)), bytes_(bytes), seams_(std::move(seams)) {}

  // What a block needs of a part lies together in it, and so takes one read.
  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(count * bytes_);
    uint8_t* room = buffer.get();
    std::vector<const uint8_t*> next(parts());
    Status status;
    seams_.ForEachStretch(first, count, [&](int number, int64_t at, int64_t here) {
      if (status.ok() && next[number] == nullptr) {
        const int64_t from = Before(number, first);
        const int64_t needed = Before(number, first + count) - from;
        const StatusOr<const uint8_t*> read = part(number).Read(from, needed, room);
        room += needed * bytes_;
        status = read.status();
        next[number] = read.value_or(nullptr);
      }
      if (!status.ok()) return;
      std::memcpy(scratch + (at - first) * bytes_, next[number], here * bytes_);
      next[number] += here * bytes_;
    });
    RETURN_IF_ERROR(status);
    return scratch;
  }

 private:
  int64_t Before(int part, int64_t end) const override { return seams_.Before(part, end); }

  int bytes_;
  Seams seams_;
};

class RepeatingReader final : public TensorReader {
 public:
  RepeatingReader(ReaderPtr whole, int bytes, int64_t count, int64_t times)
      : whole_(std::move(whole)), bytes_(bytes), count_(count), last_(count * (times - 1)) {}

  bool AtRest() const override { return whole_->AtRest(); }
  Status Await(int64_t end) override { return whole_->Await(std::min(end, count_)); }
  void Release(int64_t end) override { whole_->Release(std::max<int64_t>(end - last_, 0)); }
  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    for (int64_t done = 0; done < count;) {
      const int64_t from = (first + done) % count_;
      const int64_t here = std::min(count - done, count_ - from);
      uint8_t* const out = scratch + done * bytes_;
      ASSIGN_OR_RETURN(const uint8_t* const in, whole_->Read(from, here, out));
      if (in != out) std::memcpy(out, in, here * bytes_);
      done += here;
    }
    return scratch;
  }

 private:
  ReaderPtr whole_;
  int bytes_;
  int64_t count_;
  int64_t last_;  // Where the last time starts.
};

template <typename T>
class SummingReader final : public PartsReader {
 public:
  SummingReader(std::vector<ReaderPtr> parts, const Dtype& dtype)
      : PartsReader(std::move(parts)), dtype_(dtype) {}

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    const int64_t numbers = count * (dtype_.is_complex() ? 2 : 1);
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(count * dtype_.bytes());
    std::vector<T> sums(DivideUp(numbers, 64) * 64);
    for (int number = 0; number < parts(); ++number) {
      ASSIGN_OR_RETURN(const uint8_t* const in, part(number).Read(first, count, buffer.get()));
      RETURN_IF_ERROR(Add(in, numbers, sums.data()));
    }
    std::memcpy(scratch, sums.data(), numbers * sizeof(T));
    return scratch;
  }

 private:
  Status Add(const uint8_t* in, int64_t count, T* sums) const {
    const int bytes = dtype_.part().bytes();
    if constexpr (std::is_integral_v<T>) {
      for (int64_t i = 0; i < count; ++i) {
        const long double value = dtype_.Real(in + i * bytes);
        if (value > INT64_MAX || __builtin_add_overflow(sums[i], static_cast<T>(value), &sums[i]))
          return Invalid("the sum of the parts overflows int64");
      }
    } else {
      alignas(64) T values[kernels::kTileSize];
      for (int64_t at = 0; at < count; at += kernels::kTileSize) {
        const auto here = static_cast<int>(std::min<int64_t>(kernels::kTileSize, count - at));
        DecodeNumbers(dtype_, in + at * bytes, here, values);
        for (int i = 0; i < Padded(here); i += 64) {
          for (int lane = 0; lane < 64; ++lane) sums[at + i + lane] += values[i + lane];
        }
      }
    }
    return OkStatus();
  }

  const Dtype& dtype_;
};

}  // namespace

Seams::Seams(const Dims& shape, int axis, const Dims& extents) {
  const int64_t inner = ElementCount({shape.begin() + axis + 1, shape.end()});
  for (const int64_t extent : extents) starts_.push_back(starts_.back() + extent * inner);
}

int64_t Seams::Before(int part, int64_t end) const {
  if (end == 0) return 0;
  const int64_t length = starts_[part + 1] - starts_[part];
  return end / starts_.back() * length +
         std::clamp<int64_t>(end % starts_.back() - starts_[part], 0, length);
}

ReaderPtr Concatenate(std::vector<ReaderPtr> parts, int bytes, Seams seams) {
  return std::make_unique<ConcatenatingReader>(std::move(parts), bytes, std::move(seams));
}

ReaderPtr Repeat(ReaderPtr whole, int bytes, int64_t count, int64_t times) {
  return std::make_unique<RepeatingReader>(std::move(whole), bytes, count, times);
}

const Dtype* SumDtype(const Dtype& dtype) {
  if (dtype.kind == Dtype::Kind::kBool) return nullptr;
  if (dtype.is_integral()) return &DtypeNamed("int64");
  if (dtype.is_complex()) return &DtypeNamed(dtype.fits_float() ? "complex64" : "complex128");
  return &DtypeNamed(dtype.fits_float() ? "float32" : "float64");
}

ReaderPtr Sum(std::vector<ReaderPtr> parts, const Dtype& dtype) {
  if (dtype.is_integral()) return std::make_unique<SummingReader<int64_t>>(std::move(parts), dtype);
  if (dtype.fits_float()) return std::make_unique<SummingReader<float>>(std::move(parts), dtype);
  return std::make_unique<SummingReader<double>>(std::move(parts), dtype);
}

}  // namespace precision
