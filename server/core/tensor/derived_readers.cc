#include "server/core/tensor/derived_readers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "server/core/tensor/decoding.h"

namespace precision {
namespace {

using kernels::kTileSize;

// `count` is at most kTileSize.
void DecodeToFloat(const Dtype& dtype, const uint8_t* in, int count, float* out) {
  if (dtype.fits_float()) return DecodeNumbers(dtype, in, count, out);
  alignas(64) double wide[kTileSize];
  DecodeNumbers(dtype, in, count, wide);
  std::copy_n(wide, count, out);
}

// Reads another's elements, and converts them a tile at a time.
class ConvertingReader : public TensorReader {
 public:
  ConvertingReader(ReaderPtr numbers, const Dtype& dtype)
      : numbers_(std::move(numbers)), dtype_(dtype) {}

  Status Await(int64_t end) override { return numbers_->Await(end); }
  void Release(int64_t end) override { numbers_->Release(end); }
  bool AtRest() const override { return numbers_->AtRest(); }

 protected:
  // Calls take(at, values, count).
  template <typename Take>
  Status ForEachTile(int64_t first, int64_t count, const Take& take) const {
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(count * dtype_.bytes());
    ASSIGN_OR_RETURN(const uint8_t* const in, numbers_->Read(first, count, buffer.get()));
    alignas(64) float values[kTileSize];
    for (int64_t at = 0; at < count; at += kTileSize) {
      const auto here = static_cast<int>(std::min<int64_t>(kTileSize, count - at));
      DecodeToFloat(dtype_, in + at * dtype_.bytes(), here, values);
      take(at, values, here);
    }
    return OkStatus();
  }

 private:
  ReaderPtr numbers_;
  const Dtype& dtype_;
};

class FloatReader final : public ConvertingReader {
 public:
  FloatReader(ReaderPtr numbers, const Dtype& dtype, float factor)
      : ConvertingReader(std::move(numbers), dtype), factor_(factor) {}

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    auto* const out = reinterpret_cast<float*>(scratch);
    RETURN_IF_ERROR(ForEachTile(first, count, [&](int64_t at, const float* values, int here) {
      kernels::Ops<float>().fill(factor_, here, out + at);
      kernels::Ops<float>().dequantise(values, nullptr, here, out + at);
    }));
    return scratch;
  }

 private:
  float factor_;
};

class MagnitudeReader final : public ConvertingReader {
 public:
  MagnitudeReader(ReaderPtr numbers, const Dtype& dtype, std::string context)
      : ConvertingReader(std::move(numbers), dtype), context_(std::move(context)) {}

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    Status status;
    RETURN_IF_ERROR(ForEachTile(first, count, [&](int64_t at, float* values, int here) {
      std::fill(values + here, values + Padded(here), 0);
      std::memcpy(scratch + at * sizeof(float), values, here * sizeof(float));
      const kernels::TileOps<float>& ops = kernels::Ops<float>();
      if (ops.count_at_least(values, Padded(here), 0) == Padded(here) &&
          ops.count_at_least(values, Padded(here), INFINITY) == 0)
        return;
      const float* const bad =
          std::find_if(values, values + here, [](float x) { return !(x >= 0 && x < INFINITY); });
      status.Update(
          Invalid("{}: element {} is {}, and must be a finite float32 that is not negative",
                  context_, first + at + (bad - values), *bad));
    }));
    RETURN_IF_ERROR(status);
    return scratch;
  }

 private:
  std::string context_;
};

class FlagReader final : public ConvertingReader {
 public:
  using ConvertingReader::ConvertingReader;

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    RETURN_IF_ERROR(ForEachTile(first, count, [&](int64_t at, const float* values, int here) {
      std::transform(values, values + here, scratch + at, [](float x) { return x != 0; });
    }));
    return scratch;
  }
};

class DequantisingReader final : public ConvertingReader {
 public:
  DequantisingReader(ReaderPtr codes, const Dtype& dtype, SharedReader scales,
                     SharedReader zero_points)
      : ConvertingReader(std::move(codes), dtype),
        scales_(std::move(scales)),
        zero_points_(std::move(zero_points)) {}

  Status Await(int64_t end) override {
    RETURN_IF_ERROR(scales_->Await(end));
    if (zero_points_ != nullptr) RETURN_IF_ERROR(zero_points_->Await(end));
    return ConvertingReader::Await(end);
  }

  void Release(int64_t end) override {
    scales_->Release(end);
    if (zero_points_ != nullptr) zero_points_->Release(end);
    ConvertingReader::Release(end);
  }

  bool AtRest() const override {
    return ConvertingReader::AtRest() && scales_->AtRest() &&
           (zero_points_ == nullptr || zero_points_->AtRest());
  }

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    RETURN_IF_ERROR(scales_->Read(first, count, scratch).status());
    std::unique_ptr<float[]> zeros;
    if (zero_points_ != nullptr) {
      zeros = std::make_unique_for_overwrite<float[]>(count);
      RETURN_IF_ERROR(
          zero_points_->Read(first, count, reinterpret_cast<uint8_t*>(zeros.get())).status());
    }
    RETURN_IF_ERROR(ForEachTile(first, count, [&](int64_t at, const float* codes, int here) {
      kernels::Ops<float>().dequantise(codes, zeros != nullptr ? &zeros[at] : nullptr, here,
                                       reinterpret_cast<float*>(scratch) + at);
    }));
    return scratch;
  }

 private:
  SharedReader scales_;
  SharedReader zero_points_;
};

class SpreadingReader final : public TensorReader {
 public:
  SpreadingReader(ReaderPtr per_block, int bytes, BlockMap map)
      : per_block_(std::move(per_block)), bytes_(bytes), map_(std::move(map)) {}

  Status Await(int64_t end) override { return per_block_->Await(map_.Begun(end)); }
  void Release(int64_t end) override { per_block_->Release(map_.Finished(end)); }
  bool AtRest() const override { return per_block_->AtRest(); }

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    // Short rows are cut from a window, as a read for each would cost too much.
    const int64_t limit = map_.Begun(first + count);
    const int64_t room = std::min(BlockMap::kLongestRun, limit - map_.Finished(first));
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(room * bytes_);
    StatusOr<const uint8_t*> window = nullptr;
    int64_t begin = 0;
    int64_t end = 0;
    map_.ForEachRun(first, count, [&](const BlockMap::Run& run) {
      if (window.ok() && (run.block < begin || run.block + run.blocks > end)) {
        begin = run.block;
        end = std::min(limit, begin + room);
        window = per_block_->Read(begin, end - begin, buffer.get());
      }
      if (window.ok())
        Repeat(*window + (run.block - begin) * bytes_, run, scratch + run.at * bytes_);
    });
    RETURN_IF_ERROR(window.status());
    return scratch;
  }

 private:
  void Repeat(const uint8_t* in, const BlockMap::Run& run, uint8_t* out) const {
    if (run.width == 1) {
      std::memcpy(out, in, size_t{1} * run.blocks * bytes_);
    } else if (bytes_ == 1) {
      for (int i = 0; i < run.blocks; ++i, out += run.width) std::memset(out, in[i], run.width);
    } else {
      kernels::Ops<float>().repeat(reinterpret_cast<const float*>(in), run.width, run.blocks,
                                   reinterpret_cast<float*>(out));
    }
  }

  ReaderPtr per_block_;
  int bytes_;
  BlockMap map_;
};

}  // namespace

ReaderPtr AsFloats(ReaderPtr numbers, const Dtype& dtype, float factor) {
  return std::make_unique<FloatReader>(std::move(numbers), dtype, factor);
}

ReaderPtr AsMagnitudes(ReaderPtr numbers, const Dtype& dtype, std::string context) {
  return std::make_unique<MagnitudeReader>(std::move(numbers), dtype, std::move(context));
}

ReaderPtr AsFlags(ReaderPtr numbers, const Dtype& dtype) {
  if (dtype.bits == 8) return numbers;
  return std::make_unique<FlagReader>(std::move(numbers), dtype);
}

ReaderPtr Spread(ReaderPtr per_block, int bytes, BlockMap map) {
  return std::make_unique<SpreadingReader>(std::move(per_block), bytes, std::move(map));
}

ReaderPtr Dequantise(ReaderPtr codes, const Dtype& dtype, SharedReader scales,
                     SharedReader zero_points) {
  return std::make_unique<DequantisingReader>(std::move(codes), dtype, std::move(scales),
                                              std::move(zero_points));
}

}  // namespace precision
