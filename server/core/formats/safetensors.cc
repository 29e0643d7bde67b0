#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/format.h"
#include "server/core/formats/little_endian.h"

namespace precision {
namespace {

using Json = nlohmann::json;

constexpr int64_t kLengthBytes = 8;

struct Declaration {
  std::string name;
  std::string dtype = {};
  Dims shape = {};
  Dims offsets = {};
  bool has_shape = false;
  bool malformed = false;
};

// Reads the header without building a tree, which for a large one would take many times its size.
class HeaderReader final : public nlohmann::json_sax<Json> {
 public:
  std::vector<Declaration> tensors;
  std::string error = "it is not an object of tensors";

  bool key(string_t& text) override {
    if (depth_ == 2) field_ = text;
    if (depth_ != 1) return true;
    field_.clear();
    in_tensor_ = text != "__metadata__";
    if (in_tensor_) tensors.push_back({text});
    if (tensors.size() <= kMaxTensorsPerFile) return true;
    error = fmt::format("it lists more than {} tensors", kMaxTensorsPerFile);
    return false;
  }
  bool string(string_t& text) override {
    if (!In(2, "dtype")) return Other();
    tensors.back().dtype = text;
    return true;
  }
  bool number_unsigned(number_unsigned_t value) override {
    if (!In(3, "shape") && !In(3, "data_offsets")) return Other();
    Dims& list = field_ == "shape" ? tensors.back().shape : tensors.back().offsets;
    if (list.size() <= kMaxRank) list.push_back(static_cast<int64_t>(value));
    return true;
  }
  bool start_array(size_t /*size*/) override {
    if (In(2, "shape")) tensors.back().has_shape = true;
    return Other() && ++depth_ <= kMaxDepth;
  }
  bool start_object(size_t /*size*/) override {
    return (depth_ == 0 || Other()) && ++depth_ <= kMaxDepth;
  }
  bool end_array() override { return --depth_ >= 0; }
  bool end_object() override { return --depth_ >= 0; }
  bool null() override { return Other(); }
  bool boolean(bool /*value*/) override { return Other(); }
  bool number_integer(number_integer_t /*value*/) override { return Other(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return Other(); }
  bool binary(binary_t& /*value*/) override { return Other(); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*cause*/) override {
    error = fmt::format("it is not valid JSON near byte {}", position);
    return false;
  }

 private:
  static constexpr int kMaxDepth = 16;

  bool In(int depth, std::string_view field) const {
    return in_tensor_ && depth_ == depth && field_ == field;
  }
  // A value that is not wanted: harmless, unless it stands where an extent or offset should.
  bool Other() {
    if (In(3, "shape") || In(3, "data_offsets")) tensors.back().malformed = true;
    return depth_ > 0;
  }

  int depth_ = 0;
  bool in_tensor_ = false;
  std::string field_;
};

StatusOr<StoredTensor> Open(const SourcePtr& data, const Declaration& declared) {
  const StatusOr<const Dtype*> dtype =
      FindDtype(declared.dtype == "F4" ? "float4_e2m1fn" : declared.dtype);
  if (!dtype.ok() || ParseInteger(declared.dtype)) {
    return Invalid("the type \"{}\" is not supported", Abbreviate(declared.dtype, 40));
  }
  const Dims& offsets = declared.offsets;
  if (declared.malformed || !declared.has_shape || offsets.size() != 2 || offsets[0] < 0 ||
      offsets[0] > offsets[1]) {
    return Invalid("its shape or data_offsets are malformed");
  }
  if (offsets[1] > data->size()) {
    return Invalid("the file is cut short: the tensor ends at byte {} of the data, which has {}",
                   offsets[1], data->size());
  }
  RETURN_IF_ERROR(ValidateShape(declared.shape));
  const int64_t size = offsets[1] - offsets[0];
  if (const int64_t needed = StoredBytes(**dtype, declared.shape, {}); needed != size) {
    return Invalid("{} {} takes {}, but data_offsets span {}", (*dtype)->name,
                   ShapeText(declared.shape), Counted(needed, "byte"), size);
  }
  return StoredTensor{Slice(data, offsets[0], size), *dtype, declared.shape};
}

StatusOr<Entries> List(const SourcePtr& file, Spool& spool) {
  ASSIGN_OR_RETURN(const std::string start, file->Fetch(0, kLengthBytes));
  const uint64_t length = LittleEndian(start, 0, kLengthBytes);
  if (length > kMaxHeaderBytes) return OverLimit("the header is over {} bytes", kMaxHeaderBytes);
  RETURN_IF_ERROR(spool.memory().Claim(3 * std::min(static_cast<int64_t>(length), file->size())));
  ASSIGN_OR_RETURN(const std::string header,
                   file->Fetch(kLengthBytes, static_cast<int64_t>(length)));
  HeaderReader reader;
  if (!Json::sax_parse(header, &reader)) return Invalid("the header is unusable: {}", reader.error);
  const int64_t data_at = kLengthBytes + std::ssize(header);
  const SourcePtr data = Slice(file, data_at, file->size() - data_at);
  Entries entries;
  entries.reserve(reader.tensors.size());
  for (Declaration& declared : reader.tensors) {
    const int64_t begin =
        declared.offsets.empty() ? 0 : std::clamp<int64_t>(declared.offsets[0], 0, data->size());
    entries.push_back(
        {.name = declared.name,
         .open = [data, declared = std::move(declared)] { return Open(data, declared); },
         .offset = data_at + begin});
  }
  return entries;
}

// There is no magic number: a plausible length, then the start of a JSON object in plain text.
bool Matches(const Probe& probe) {
  const uint64_t length = LittleEndian(probe.head, 0, kLengthBytes);
  if (length < 2 || probe.head.size() < kLengthBytes + 2) return false;
  const std::string_view text = probe.head.substr(kLengthBytes, std::min<size_t>(length, 32));
  if (Trim(text) == "{}") return static_cast<uint64_t>(probe.file.size()) == kLengthBytes + length;
  const auto is_text = [](char c) {
    return static_cast<uint8_t>(c) >= 0x20 || (c >= 9 && c <= 13);
  };
  // A length of any size will do, so that it is refused by name, unless it is just more text.
  const auto is_ascii_text = [&](char c) { return is_text(c) && static_cast<uint8_t>(c) < 0x7F; };
  return !std::ranges::all_of(probe.head.substr(0, kLengthBytes), is_ascii_text) && length >= 32 &&
         text[0] == '{' && Trim(text.substr(1)).starts_with('"') &&
         std::ranges::all_of(text, is_text);
}

}  // namespace

Format SafetensorsFormat() {
  return {"safetensors", "Named tensors after a JSON header.", Matches, List};
}

}  // namespace precision
