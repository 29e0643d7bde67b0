#include "server/core/check/output_files.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/float_environment.h"
#include "server/core/base/text.h"
#include "server/core/formats/folder.h"
#include "server/core/tensor/inputs.h"

namespace precision {

// A file of several tensors: none of them may release what a later one needs.
class FencedSource final : public ForwardingSource {
 public:
  using ForwardingSource::ForwardingSource;

  void MoveFence(int64_t offset) { fence_ = offset; }
  void Release(int64_t end) override { ForwardingSource::Release(std::min(end, fence_.load())); }

 private:
  std::atomic<int64_t> fence_ = 0;
};

namespace {

void KeepPayload(std::string_view payload, Entries& entries) {
  const auto outside = [&](const Entry& entry) {
    return entry.name.substr(0, entry.name.find('.')) != payload;
  };
  const auto is_metadata = [](const Entry& entry) { return entry.name.starts_with("meta."); };
  if (std::ranges::all_of(entries, outside) && std::ranges::none_of(entries, is_metadata)) return;
  std::erase_if(entries, outside);
  for (Entry& entry : entries) {
    entry.name.erase(0, payload.size() + 1);
    if (entries.size() == 1 && entry.kind == Entry::Kind::kNumbers)
      entry.kind = Entry::Kind::kTensor;
  }
}

}  // namespace

OutputFiles::OutputFiles(const v1::Output& output) : output_(output) {
  for (const int input : InputsOf(output)) {
    const v1::Tensor& tensor = TensorOf(output, input);
    const std::string origin = ValidUtf8(tensor.has_path() ? tensor.path() : tensor.origin());
    files_.push_back({input, origin, InputName(input) + (origin.empty() ? "" : ": " + origin)});
  }
}

Status OutputFiles::Open(Opener open) {
  for (File& file : files_) {
    const v1::Tensor& tensor = TensorOf(output_, file.input);
    if (tensor.has_absent()) return Within(file.context, Invalid("it is absent"));
    file.is_folder = tensor.has_folder();
    if (file.is_folder) file.id = tensor.file_id();
    if (tensor.has_values() || (file.is_folder && tensor.has_path())) continue;
    ASSIGN_OR_RETURN(const OpenedFile opened, Within(file.context, open(file.input)));
    file.bytes = std::make_shared<FencedSource>(opened.bytes);
    file.id = tensor.has_path() ? opened.id : tensor.file_id();
  }
  return OkStatus();
}

int64_t OutputFiles::bytes() const {
  int64_t total = 0;
  for (const File& file : files_) {
    if (file.is_folder) return INT64_MAX;
    total += file.bytes != nullptr ? file.bytes->size() : 0;
  }
  return total;
}

bool OutputFiles::at_rest() const {
  return std::ranges::all_of(
      files_, [](const File& file) { return file.bytes == nullptr || file.bytes->AtRest(); });
}

Status OutputFiles::ListMembers(File& file, const PathOpener& open_path, Spool& spool) const {
  const v1::Tensor& tensor = TensorOf(output_, file.input);
  std::vector<FolderFile> members;
  int64_t offset = 0;
  for (const v1::Folder::File& member : tensor.folder().files()) {
    if (tensor.has_path()) {
      members.push_back({member.name(), 0, [&tensor, &member, &open_path] {
                           return open_path(tensor.path() + "/" + member.name());
                         }});
      continue;
    }
    if (member.size() > file.bytes->size() - offset) break;
    members.push_back({member.name(), offset, [bytes = Slice(file.bytes, offset, member.size())] {
                         return OpenedFile{bytes};
                       }});
    offset += member.size();
  }
  if (!tensor.has_path() &&
      (std::ssize(members) < tensor.folder().files_size() || offset < file.bytes->size())) {
    return Invalid("the sizes of the folder's files do not add up to its {} bytes",
                   file.bytes->size());
  }
  ASSIGN_OR_RETURN(Listing listing, ListFolder(std::move(members), spool));
  file.entries = std::move(listing.entries);
  file.ordered = listing.ordered;
  return OkStatus();
}

Status OutputFiles::ListFile(File& file, const PathOpener& open_path, Spool& spool) const {
  const v1::Tensor& tensor = TensorOf(output_, file.input);
  if (!file.entries.empty()) return OkStatus();
  if (file.is_folder) return ListMembers(file, open_path, spool);
  if (tensor.has_values()) {
    file.format = "values";
    const std::string_view usual = AllInputs()[file.input].usual_dtype;
    const Fallback fallback{file.input < kOperands ? std::string_view(output_.actual().dtype())
                            : usual.empty()        ? "float32"
                                                   : usual};
    ASSIGN_OR_RETURN(file.entries, OnlyEntry(EncodeValues(tensor, fallback)));
    return OkStatus();
  }
  ASSIGN_OR_RETURN(Listing listing, ListTensors(file.bytes, tensor.format(), file.origin, spool));
  file.format = listing.format->name;
  file.entries = std::move(listing.entries);
  file.ordered = listing.ordered;
  if (!file.payload.empty()) KeepPayload(file.payload, file.entries);
  return SelectKey(tensor.key(), file.entries);
}

bool OutputFiles::IsFolded(const Match& match) {
  return std::ranges::any_of(
      match.entries, [](const Entry* entry) { return entry != nullptr && entry->open_file; });
}

StatusOr<OutputFiles> OutputFiles::Unfold(const Match& match) const {
  OutputFiles inner(output_);
  inner.files_.clear();
  for (const File& file : files_) {
    const Entry* const entry = match.entries[file.input];
    if (entry == nullptr) continue;
    File& member = inner.files_.emplace_back(File{file.input, file.origin, file.context});
    if (!entry->open_file) {
      member.format = file.format;
      member.entries = {*entry};
      member.entries[0].name.clear();
      member.entries[0].offset = 0;

      continue;
    }
    const std::string name = ValidUtf8(entry->file_name);
    member.origin += (member.origin.empty() ? "" : "/") + name;
    member.context = InputName(file.input) + ": " + member.origin;
    member.payload = entry->payload;
    member.computed_as = entry->computed_as;
    ASSIGN_OR_RETURN(const OpenedFile opened, Within(member.context, entry->open_file()));
    member.bytes = std::make_shared<FencedSource>(opened.bytes);
    member.id = !opened.id.empty() ? opened.id : file.id.empty() ? "" : file.id + "/" + name;
  }
  return inner;
}

void OutputFiles::RankMatches() {
  const std::vector<Match>& list = matches_.list;
  const int leader = files_[kGolden].ordered || !files_[kActual].ordered ? kGolden : kActual;
  ordered_ = files_[leader].ordered || list.size() == 1;
  std::vector<int> by_rank(list.size());
  std::iota(by_rank.begin(), by_rank.end(), 0);
  std::ranges::stable_sort(by_rank, [&](int one, int other) {
    if (!ordered_) return NaturalLess(list[one].name, list[other].name);
    // Entries lie in their file's order. Those that it lacks come last.
    const Entry* const a = list[one].entries[leader];
    const Entry* const b = list[other].entries[leader];
    return a != nullptr && (b == nullptr || a < b);
  });
  ranks_.resize(list.size());
  for (size_t rank = 0; rank < list.size(); ++rank) ranks_[by_rank[rank]] = static_cast<int>(rank);
}

Status OutputFiles::List(const v1::Selection& selection, const PathOpener& open_path, Spool& spool,
                         ThreadPool* pool) {
  std::array<std::optional<Status>, kInputs> listed;
  if (pool != nullptr && at_rest()) {
    SideBySide(*pool, std::ssize(files_), [&](int64_t i) {
      const DefaultFloatEnvironment environment;
      listed[files_[i].input] = ListFile(files_[i], open_path, spool);
    });
  }
  Listings listings = {};
  for (File& file : files_) {
    const std::optional<Status>& status = listed[file.input];
    RETURN_IF_ERROR(Within(file.context, status ? *status : ListFile(file, open_path, spool)));
    if (file.input == kActual)
      RETURN_IF_ERROR(Within(file.context, Rename(selection, file.entries)));
    listings[file.input] = &file.entries;
  }
  const auto holds_nothing = [](const File& file) {
    return !file.payload.empty() && std::ranges::all_of(file.entries, [](const Entry& entry) {
      return entry.kind == Entry::Kind::kOther;
    });
  };
  if (holds_nothing(files_[kActual]) && holds_nothing(files_[kGolden])) return OkStatus();
  ASSIGN_OR_RETURN(matches_, MatchEntries(listings));
  RankMatches();
  const std::vector<Match>& list = matches_.list;
  order_.resize(list.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(
      order_, {}, [&](int i) { return list[i].paired() ? list[i].entries[kGolden]->offset : 0; });
  for (File& file : files_) {
    if (file.bytes == nullptr || file.bytes->AtRest()) continue;
    file.needed_from.assign(list.size() + 1, file.bytes->size());
    for (size_t step = list.size(); step-- > 0;) {
      const Match& match = list[order_[step]];
      const Entry* const entry = match.paired() ? match.entries[file.input] : nullptr;
      file.needed_from[step] =
          std::min(file.needed_from[step + 1], entry != nullptr ? entry->offset : INT64_MAX);
    }
  }
  return OkStatus();
}

void OutputFiles::Advance(size_t step) {
  for (File& file : files_) {
    if (file.needed_from.empty()) continue;
    file.bytes->MoveFence(file.needed_from[step + 1]);
    file.bytes->Release(file.needed_from[step]);
  }
}

StatusOr<DeclaredTensors> OutputFiles::Tensors(const Match& match) const {
  DeclaredTensors tensors;
  tensors.reserve(files_.size());
  for (const File& file : files_) {
    const Entry* const entry = match.entries[file.input];
    if (entry == nullptr) continue;
    ASSIGN_OR_RETURN(StoredTensor stored, Within(file.context, Within(file.format, entry->open())));
    // What is declared is meant for the tensors, and not for the numbers beside them.
    const v1::Tensor& declared =
        match.incidental() ? v1::Tensor::default_instance() : TensorOf(output_, file.input);
    tensors.push_back({&declared, std::move(stored), file.context, file.input});
    v1::Input& input = tensors.back().described;
    input.set_role(RoleOf(file.input));
    input.set_origin(file.origin);
    input.set_format(std::string(file.format));
    input.set_key(entry->name);
  }
  return tensors;
}

bool OutputFiles::SameTensor(const Match& match) const {
  return !files_[kActual].id.empty() && files_[kActual].id == files_[kGolden].id &&
         match.entries[kActual]->name == match.entries[kGolden]->name;
}

Status OutputFiles::Verify() const {
  for (const File& file : files_) {
    if (file.bytes != nullptr) RETURN_IF_ERROR(Within(file.context, file.bytes->Verify()));
  }
  return OkStatus();
}

}  // namespace precision
