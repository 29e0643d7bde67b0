#include "server/core/tensor/packing.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "server/core/tensor/block_map.h"
#include "server/core/tensor/strided_reader.h"

namespace precision {
namespace {

// The bytes of another's elements. It adds `addend` to each.
class ByteReader final : public TensorReader {
 public:
  ByteReader(ReaderPtr words, int bytes, uint8_t addend = 0)
      : words_(std::move(words)), bytes_(bytes), addend_(addend) {}

  Status Await(int64_t end) override { return words_->Await(DivideUp(end, bytes_)); }
  void Release(int64_t end) override { words_->Release(end / bytes_); }
  bool AtRest() const override { return words_->AtRest(); }

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    const int64_t words = DivideUp(first + count, bytes_) - first / bytes_;
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(words * bytes_);
    ASSIGN_OR_RETURN(const uint8_t* in, words_->Read(first / bytes_, words, buffer.get()));
    in += first % bytes_;
    std::copy_n(in, count, scratch);
    for (int64_t i = 0; addend_ != 0 && i < count; ++i) scratch[i] += addend_;
    return scratch;
  }

 private:
  ReaderPtr words_;
  int bytes_;
  uint8_t addend_;
};

}  // namespace

Packing PackingOf(const v1::Scaling& scaling, bool zero_points) {
  const std::string& name = scaling.packing();
  const bool gptq = name == "gptq" || name == "gptq_v2";
  return {.stated = gptq || name == "awq",
          .down_columns = gptq && !zero_points,
          .evens_first = name == "awq",
          .one_less = name == "gptq" && zero_points};
}

Dims UnpackedShape(Dims words, int per_word, const Packing& packing) {
  const size_t back = packing.down_columns ? 2 : 1;
  words = WithRank(words, back);
  words[words.size() - back] *= per_word;
  return words;
}

ReaderPtr UnpackWords(ReaderPtr words, const Dtype& word, const Dims& shape, const Dtype& element,
                      const Packing& packing, MemoryPool* bands) {
  const int64_t count = ElementCount(shape);
  const int64_t per_word = word.bits / element.bits;
  if (word.bytes() > 1) words = std::make_unique<ByteReader>(std::move(words), word.bytes());
  if (element.bits < 8) words = Unpack(std::move(words), element.bits);
  // A narrow integer ignores the bits above its own.
  if (packing.one_less) words = std::make_unique<ByteReader>(std::move(words), 1, 1);
  if (count == 0) return words;
  if (packing.evens_first) {
    return MakeStridedReader(std::move(words), 1, {count, per_word / 2, 2},
                             {.strides = {per_word, 1, per_word / 2}, .bands = bands});
  }
  if (!packing.down_columns) return words;
  const int64_t columns = shape.empty() ? 1 : shape.back();
  return MakeStridedReader(std::move(words), 1, {count / columns, per_word, columns},
                           {.strides = {columns * per_word, 1, per_word}, .bands = bands});
}

}  // namespace precision
