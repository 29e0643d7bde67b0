#include "server/core/formats/format.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

constexpr int64_t kProbeBytes = 256;
constexpr int64_t kEntryBytes = 640;

Format RawFormat() {
  return {"raw", "Little-endian, row-major elements with no header.",
          [](const Probe& /*probe*/) { return true; },
          [](const SourcePtr& file, Spool& /*spool*/) { return OnlyEntry(StoredTensor{file}); }};
}

StatusOr<const Format*> ChooseFormat(ByteSource& file, std::string_view name,
                                     std::string_view origin) {
  const auto all = AllFormats();
  if (name.empty()) {
    ASSIGN_OR_RETURN(const std::string head, file.Fetch(0, std::min(file.size(), kProbeBytes)));
    RETURN_IF_ERROR(RefuseMistaken({file, head, origin}));
    return &DetectFormat({file, head, origin});
  }
  const auto found = std::ranges::find(all, Lowercase(name), &Format::name);
  if (found != all.end()) return &*found;
  return Invalid("unknown format \"{}\"; the formats are {}", name, JoinNames(all));
}

}  // namespace

Status CheckNames(Entries& entries) {
  const auto is_tensor = [](const Entry& entry) { return entry.kind == Entry::Kind::kTensor; };
  if (std::ranges::none_of(entries, is_tensor)) {
    for (Entry& entry : entries) {
      if (entry.kind == Entry::Kind::kNumbers) entry.kind = Entry::Kind::kTensor;
    }
  }
  const size_t tensors = std::ranges::count_if(entries, is_tensor);
  if (tensors == 0) return Invalid("the file holds no tensor");
  if (tensors > kMaxTensorsPerFile) {
    return OverLimit("the file holds more than {} tensors", kMaxTensorsPerFile);
  }
  absl::flat_hash_set<std::string_view> seen;
  for (Entry& entry : entries) {
    if (!is_tensor(entry)) continue;
    if (entry.name.size() > kMaxTensorNameBytes) {
      return OverLimit("a tensor's name is longer than {} bytes", kMaxTensorNameBytes);
    }
    entry.name = ValidUtf8(entry.name);
    if (!seen.insert(entry.name).second) return Invalid("two tensors are named \"{}\"", entry.name);
  }
  // What lies beside the tensors is no reason to refuse them.
  int repeats = 1;
  for (Entry& entry : entries) {
    if (is_tensor(entry)) continue;
    entry.name = Abbreviate(entry.name, kMaxTensorNameBytes);
    while (!seen.insert(entry.name).second) entry.name += fmt::format("#{}", ++repeats);
  }
  return OkStatus();
}

std::span<const Format> AllFormats() {
  static const std::array kFormats = {
      NpyFormat(),  TorchFormat(),      NpzFormat(),     SafetensorsFormat(), AtbFormat(),
      OnnxFormat(), PolygraphyFormat(), TrtexecFormat(), TextFormat(),        RawFormat()};
  return kFormats;
}

const Format& DetectFormat(const Probe& probe) {
  return *std::ranges::find_if(AllFormats(), [&](const Format& one) { return one.matches(probe); });
}

StatusOr<Listing> ListTensors(const SourcePtr& file, std::string_view format,
                              std::string_view origin, Spool& spool) {
  Listing listing;
  ASSIGN_OR_RETURN(listing.format, ChooseFormat(*file, format, origin));
  const std::string_view name = listing.format->name;
  ASSIGN_OR_RETURN(listing.entries, Within(name, listing.format->list(file, spool)));
  listing.ordered = listing.format->ordered;
  if (listing.entries.size() > 16)
    RETURN_IF_ERROR(spool.memory().Claim(kEntryBytes * std::ssize(listing.entries)));
  RETURN_IF_ERROR(Within(name, CheckNames(listing.entries)));
  return listing;
}

StatusOr<Entries> OnlyEntry(StatusOr<StoredTensor> tensor) {
  RETURN_IF_ERROR(tensor.status());
  return Entries{{"", [tensor = std::move(tensor)] { return tensor; }}};
}

Status CheckComplete(const StoredTensor& tensor) {
  if (!tensor.shape) return OkStatus();
  RETURN_IF_ERROR(ValidateShape(*tensor.shape));
  const int64_t needed = tensor.dtype != nullptr
                             ? StoredBytes(*tensor.dtype, *tensor.shape, tensor.layout)
                             : ElementCount(*tensor.shape) * tensor.untyped_bytes;
  if (needed < 0) return Invalid("the strides reach beyond any file");
  if (needed <= tensor.data->size()) return OkStatus();
  return Invalid("the header promises shape {} in {}, but the file holds {}",
                 ShapeText(*tensor.shape), Counted(needed, "byte"), tensor.data->size());
}

}  // namespace precision
