// What Polygraphy's RunResults.save writes: JSON, with each output as a file in base64.

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/format.h"
#include "server/core/formats/json_walk.h"

namespace precision {
namespace {

// Under which a NumPy array and a PyTorch tensor lie.
constexpr std::string_view kFileKeys[] = {"array", "tensor"};

class Base64Source final : public ByteSource {
 public:
  Base64Source(SourcePtr text, int64_t size) : text_(std::move(text)), size_(size) {}

  int64_t size() const override { return size_; }
  bool AtRest() const override { return text_->AtRest(); }
  Status Await(int64_t end) override { return text_->Await(DivideUp(end, 3) * 4); }

  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    const int64_t begin = offset / 3 * 4;
    std::vector<uint8_t> room(DivideUp(offset + size, 3) * 4 - begin);
    ASSIGN_OR_RETURN(const uint8_t* const text, text_->View(begin, std::ssize(room), room.data()));
    std::string bytes;
    if (!absl::Base64Unescape({reinterpret_cast<const char*>(text), room.size()}, &bytes) ||
        std::ssize(bytes) < offset % 3 + size) {
      return Invalid("polygraphy: an output is not base64");
    }
    std::copy_n(&bytes[offset % 3], size, scratch);
    return scratch;
  }

 private:
  SourcePtr text_;
  int64_t size_;
};

StatusOr<StoredTensor> Open(const SourcePtr& text, Spool& spool) {
  if (text->size() < 4 || text->size() % 4 != 0) return Invalid("an output is not base64");
  ASSIGN_OR_RETURN(const std::string end, text->Fetch(text->size() - 2, 2));
  const auto file =
      std::make_shared<Base64Source>(text, text->size() / 4 * 3 - std::ranges::count(end, '='));
  ASSIGN_OR_RETURN(const std::string magic, file->Fetch(0, 1));
  ASSIGN_OR_RETURN(const Listing listing,
                   ListTensors(file, magic == "P" ? "torch" : "npy", "", spool));
  if (listing.entries.size() != 1) return Invalid("an output holds several tensors");
  return listing.entries[0].open();
}

StatusOr<Entries> List(const SourcePtr& file, Spool& spool) {
  Entries entries;
  RETURN_IF_ERROR(WalkJson(*file, kFileKeys, spool, [&](const JsonText& found) {
    // lst, the runner, 1, the iteration, outputs, the name.
    const std::span<const std::string> path = found.path;
    if (path.size() < 7 || path[0] != "lst" || path[4] != "outputs") return OkStatus();
    if (found.offset < 0 && path.back() == "polygraphy_class") return OkStatus();
    if (found.offset < 0)
      return Invalid("the output \"{}\" is not a saved array", Abbreviate(path[5], 200));
    const int64_t runner = ParseInteger(path[1]).value_or(0) % kMaxElements + 1;
    const int64_t iteration = ParseInteger(path[3]).value_or(0) % kMaxElements + 1;
    entries.push_back({.name = (runner > 1 ? fmt::format("runner{}/", runner) : "") + path[5] +
                               (iteration > 1 ? fmt::format("#{}", iteration) : ""),
                       .open = [text = Slice(file, found.offset, found.size),
                                &spool] { return Open(text, spool); },
                       .offset = found.offset});
    if (entries.size() <= kMaxTensorsPerFile && path[5].size() <= kMaxTensorNameBytes)
      return OkStatus();
    return OverLimit("it has more than {} outputs, or a name of over {} bytes", kMaxTensorsPerFile,
                     kMaxTensorNameBytes);
  }));
  return entries;
}

bool Matches(const Probe& probe) {
  const std::string_view text = Trim(probe.head);
  return text.starts_with('{') && Trim(text.substr(1)).starts_with("\"lst\"");
}

}  // namespace

Format PolygraphyFormat() {
  return {"polygraphy", "The JSON of Polygraphy's --save-outputs.", Matches, List, true};
}

}  // namespace precision
