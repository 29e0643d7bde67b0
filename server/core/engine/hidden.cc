#include "server/core/engine/hidden.h"

#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "server/core/tensor/spooled_bytes.h"

namespace precision {
namespace {

using kernels::kMaskWords;
using kernels::kTileSize;

template <size_t kBytes>
std::string VisibleBytes(const uint8_t* flags, const uint8_t* elements, int64_t count) {
  std::string kept(count * kBytes, '\0');
  size_t size = 0;
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(&kept[size], elements + i * kBytes, kBytes);
    size += flags[i] != 0 ? kBytes : 0;
  }
  kept.resize(size);
  return kept;
}

// The mask is the last input.
class Compactor final : public Reducer {
 public:
  Compactor(int64_t count, std::span<const Dtype* const> dtypes, Spool& spool)
      : grid_(count), dtypes_(dtypes) {
    for (const Dtype* const dtype : dtypes)
      stores_.push_back(std::make_shared<SpooledBytes>(count * dtype->bytes(), spool));
  }

  int64_t blocks() const override { return grid_.blocks(); }
  Stretch Reach(int64_t block, int /*input*/) const override { return grid_.Block(block); }

  Merge Reduce(int64_t block, std::span<const uint8_t* const> elements) override {
    std::vector<std::string> kept;
    for (size_t i = 0; i < dtypes_.size(); ++i) {
      const int bytes = dtypes_[i]->bytes();
      const auto keep = bytes == 1   ? VisibleBytes<1>
                        : bytes == 2 ? VisibleBytes<2>
                        : bytes == 4 ? VisibleBytes<4>
                        : bytes == 8 ? VisibleBytes<8>
                                     : VisibleBytes<16>;
      kept.push_back(keep(elements.back(), elements[i], grid_.Block(block).count));
    }
    return [this, kept = std::move(kept)]() -> Status {
      for (size_t i = 0; i < kept.size() && !kept[i].empty(); ++i) {
        RETURN_IF_ERROR(
            stores_[i]->Write(visible_ * dtypes_[i]->bytes(), kept[i].data(), std::ssize(kept[i])));
      }
      visible_ += std::ssize(kept[0]) / dtypes_[0]->bytes();
      return OkStatus();
    };
  }

  int64_t visible() const { return visible_; }
  ReaderPtr Reader(size_t i) const {
    return MakeReader(stores_[i], *dtypes_[i], {visible_}, {.strides = {}, .packed = false});
  }

 private:
  Grid grid_;
  std::span<const Dtype* const> dtypes_;
  std::vector<std::shared_ptr<SpooledBytes>> stores_;
  int64_t visible_ = 0;
};

}  // namespace

Hidden::Hidden(const uint8_t* flags, int64_t count) {
  if (flags == nullptr || std::memchr(flags, 0, count) == nullptr) return;
  static constexpr std::array<uint8_t, kTileSize> kZeros = {};
  bits_.resize(count / 64 + 2 * kMaskWords + 1);
  const int64_t whole = count & ~int64_t{63};
  for (int64_t at = 0; at < whole; at += kTileSize) {
    const auto here = static_cast<int>(std::min<int64_t>(kTileSize, whole - at));
    kernels::MarkDifferent(flags + at, kZeros.data(), here, 8, &bits_[at / 64]);
  }
  for (int64_t w = 0; w < whole / 64; ++w) bits_[w] = ~bits_[w];
  for (int64_t i = whole; i < count; ++i) bits_[i / 64] |= uint64_t{flags[i] == 0} << (i % 64);
  for (int64_t at = 0; at < count; at += kTileSize)
    count_ += kernels::Ops<float>().count_marked(&bits_[at / 64]);
}

TileMask Hidden::From(int64_t first) const {
  TileMask mask = {};
  for (int w = 0; count_ > 0 && w < kMaskWords; ++w) {
    const uint64_t* const word = &bits_[first / 64 + w];
    mask[w] = word[0] >> (first % 64) | word[1] << 1 << (63 - first % 64);
  }
  return mask;
}

StatusOr<int64_t> KeepVisible(TensorReader& mask, int64_t count,
                              std::span<ReaderPtr* const> readers,
                              std::span<const Dtype* const> dtypes, const Resources& resources) {
  std::vector<ScanInput> inputs(readers.size() + 1, {&mask, 1});
  for (size_t i = 0; i < readers.size(); ++i) inputs[i] = {readers[i]->get(), dtypes[i]->bytes()};
  Compactor compactor(count, dtypes, resources.spool);
  RETURN_IF_ERROR(Scan(compactor, inputs, resources));
  for (size_t i = 0; i < readers.size(); ++i) *readers[i] = compactor.Reader(i);
  return compactor.visible();
}

}  // namespace precision
