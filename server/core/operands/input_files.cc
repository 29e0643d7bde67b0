#include "server/core/operands/input_files.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "server/core/base/escape.h"
#include "server/core/formats/folder.h"
#include "server/core/operands/matching.h"
#include "server/core/operands/part_entries.h"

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

// More parts than this, as of ranks or decoding steps, hold no descriptors. A process often has
// only 1,024, and judges an output on each of its threads.
constexpr size_t kMaxOpenParts = 8;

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

Status CheckPresent(const Entry& entry) {
  for (const EntryPart& part : entry.parts) {
    if (part.entry == nullptr)
      return Invalid("its parts cannot be joined, as {} lacks it", part.label);
  }
  return OkStatus();
}

}  // namespace

void InputFiles::Add(const v1::Tensor& declared, std::string label) {
  const std::string origin = ValidUtf8(declared.has_path() ? declared.path() : declared.origin());
  const std::string& which = origin.empty() ? label : origin;
  std::string context = InputName(input_) + (which.empty() ? "" : ": " + which);
  files_.push_back({&declared, std::move(label), origin, std::move(context)});
}

Status InputFiles::Open(const std::function<StatusOr<OpenedFile>(int part)>& open) {
  for (int part = 0; part < std::ssize(files_); ++part) {
    File& file = files_[part];
    const v1::Tensor& tensor = *file.declared;
    if (tensor.has_absent()) return Within(file.context, Invalid("it is absent"));
    file.is_folder = tensor.has_folder();
    if (file.is_folder) file.id = tensor.file_id();
    if (tensor.has_values() || (file.is_folder && tensor.has_path())) continue;
    ASSIGN_OR_RETURN(OpenedFile opened, Within(file.context, open(part)));
    if (files_.size() > kMaxOpenParts && tensor.has_path())
      opened.bytes = Reopening(opened, std::bind_front(open, part));
    file.bytes = std::make_shared<FencedSource>(opened.bytes);
    file.id = tensor.has_path() ? opened.id : tensor.file_id();
  }
  return OkStatus();
}

int64_t InputFiles::bytes() const {
  int64_t total = 0;
  for (const File& file : files_) {
    if (file.is_folder) return INT64_MAX;
    total += file.bytes != nullptr ? file.bytes->size() : 0;
  }
  return total;
}

bool InputFiles::at_rest() const {
  return std::ranges::all_of(
      files_, [](const File& file) { return file.bytes == nullptr || file.bytes->AtRest(); });
}

bool InputFiles::holds_nothing() const {
  return !files_[0].payload.empty() &&
         std::ranges::all_of(files_[0].entries,
                             [](const Entry& entry) { return entry.kind == Entry::Kind::kOther; });
}

bool InputFiles::SharesFile(const InputFiles& other) const {
  for (size_t i = 0; i < std::min(files_.size(), other.files_.size()); ++i) {
    if (!files_[i].id.empty() && files_[i].id == other.files_[i].id) return true;
  }
  return false;
}

Status InputFiles::ListMembers(File& file, const ListingTools& tools) {
  const v1::Tensor& tensor = *file.declared;
  std::vector<FolderFile> members;
  int64_t offset = 0;
  for (const v1::Folder::File& member : tensor.folder().files()) {
    if (tensor.has_path()) {
      members.push_back({member.name(), 0, [&tensor, &member, &open_path = tools.open_path] {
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
  ASSIGN_OR_RETURN(Listing listing, ListFolder(std::move(members), tools.spool));
  file.entries = std::move(listing.entries);
  file.ordered = listing.ordered;
  file.passes = listing.passes;
  return OkStatus();
}

Status InputFiles::ListFile(File& file, const ListingTools& tools) const {
  const v1::Tensor& tensor = *file.declared;
  if (!file.entries.empty()) return OkStatus();
  if (file.is_folder) return ListMembers(file, tools);
  if (tensor.has_values()) {
    file.format = "values";
    const std::string_view usual = AllInputs()[input_].usual_dtype;
    const Fallback fallback{input_ < kOperands ? tools.actual_dtype
                            : usual.empty()    ? "float32"
                                               : usual};
    ASSIGN_OR_RETURN(file.entries, OnlyEntry(EncodeValues(tensor, fallback)));
    return OkStatus();
  }
  ASSIGN_OR_RETURN(Listing listing,
                   ListTensors(file.bytes, tensor.format(), file.origin, tools.spool));
  file.format = listing.format->name;
  file.entries = std::move(listing.entries);
  file.ordered = listing.ordered;
  if (!file.payload.empty()) KeepPayload(file.payload, file.entries);
  return SelectKey(tensor.key(), file.entries);
}

Status InputFiles::SplitPasses() {
  folder_ = std::exchange(files_, {});
  for (const Entry& entry : folder_[0].entries) {
    if (!entry.open_file) continue;
    ASSIGN_OR_RETURN(File pass, Member(folder_[0], entry, fmt::format("step {}", files_.size()),
                                       folder_[0].entries.size()));
    files_.push_back(std::move(pass));
  }
  return OkStatus();
}

Status InputFiles::List(const ListingTools& tools) {
  const auto list_all = [&] {
    for (File& file : files_) RETURN_IF_ERROR(Within(file.context, ListFile(file, tools)));
    return OkStatus();
  };
  RETURN_IF_ERROR(list_all());
  const bool joins_runs = tools.joins && outermost_ && files_.size() == 1;
  if (joins_runs && files_[0].passes) {
    RETURN_IF_ERROR(SplitPasses());
    RETURN_IF_ERROR(list_all());
  }
  if (files_.size() > 1) {
    std::vector<PartListing> listings;
    listings.reserve(files_.size());
    for (const File& file : files_) listings.push_back({file.label, &file.entries});
    gathered_ = GatherByName(listings);
  } else if (joins_runs) {
    gathered_ = GatherRuns(files_[0].entries, tools.joins);
  }
  return OkStatus();
}

StatusOr<InputFiles::File> InputFiles::Member(const File& file, const Entry& entry,
                                              const std::string& label, size_t siblings) const {
  File member{file.declared, label, file.origin, file.context};
  if (!entry.open_file) {
    member.format = file.format;
    member.entries = {entry};
    member.entries[0].name.clear();
    member.entries[0].offset = 0;
    return member;
  }
  const std::string name = ValidUtf8(entry.file_name);
  member.origin += (member.origin.empty() ? "" : "/") + name;
  member.context = InputName(input_) + ": " + member.origin;
  member.payload = entry.payload;
  member.computed_as = entry.computed_as;
  ASSIGN_OR_RETURN(OpenedFile opened, Within(member.context, entry.open_file()));
  if (siblings > kMaxOpenParts && file.bytes == nullptr)
    opened.bytes = Reopening(opened, entry.open_file);
  // Parts are read side by side, so none may release what lies before it.
  member.bytes = std::make_shared<FencedSource>(siblings > 1 ? Retain(opened.bytes) : opened.bytes);
  member.id = !opened.id.empty() ? opened.id : file.id.empty() ? "" : file.id + "/" + name;
  return member;
}

StatusOr<InputFiles> InputFiles::Unfold(const Entry& entry) const {
  RETURN_IF_ERROR(Within(InputName(input_), CheckPresent(entry)));
  InputFiles inner(input_);
  inner.outermost_ = false;
  const EntryPart whole{"", &entry};
  for (const EntryPart& part :
       entry.parts.empty() ? std::span(&whole, 1) : std::span(entry.parts)) {
    ASSIGN_OR_RETURN(inner.files_.emplace_back(),
                     Member(files_[part.file], *part.entry, part.label, entry.parts.size()));
  }
  return inner;
}

void InputFiles::PlanSteps(std::span<const Entry* const> needed) {
  for (int number = 0; number < std::ssize(files_); ++number) {
    File& file = files_[number];
    if (file.bytes == nullptr || file.bytes->AtRest()) continue;
    file.needed_from.assign(needed.size() + 1, file.bytes->size());
    for (size_t step = needed.size(); step-- > 0;) {
      const Entry* entry = needed[step];
      if (entry != nullptr && files_.size() > 1) {
        const auto part = std::ranges::lower_bound(entry->parts, number, {}, &EntryPart::file);
        entry = part != entry->parts.end() && part->file == number ? part->entry : nullptr;
      }
      file.needed_from[step] =
          std::min(file.needed_from[step + 1], entry != nullptr ? entry->offset : INT64_MAX);
    }
  }
}

void InputFiles::Advance(size_t step) {
  for (File& file : files_) {
    if (file.needed_from.empty()) continue;
    file.bytes->MoveFence(file.needed_from[step + 1]);
    file.bytes->Release(file.needed_from[step]);
  }
}

StatusOr<DeclaredTensor> InputFiles::Whole(const File& file, const Entry& entry,
                                           bool incidental) const {
  ASSIGN_OR_RETURN(StoredTensor stored, Within(file.context, Within(file.format, entry.open())));
  DeclaredTensor tensor{incidental ? &v1::Tensor::default_instance() : file.declared,
                        std::move(stored), file.context, input_};
  tensor.described.set_role(RoleOf(input_));
  tensor.described.set_origin(file.origin);
  tensor.described.set_format(std::string(file.format));
  tensor.described.set_key(entry.name);
  return tensor;
}

StatusOr<DeclaredTensor> InputFiles::Tensor(const Entry& entry, bool incidental,
                                            const JoinRule& join) const {
  if (entry.parts.empty()) return Whole(files_[0], entry, incidental);
  DeclaredTensor tensor{.declared = files_[0].declared,
                        .stored = {},
                        .context = InputName(input_),
                        .input = input_,
                        .join = join};
  RETURN_IF_ERROR(Within(tensor.context, CheckPresent(entry)));
  for (const EntryPart& part : entry.parts) {
    ASSIGN_OR_RETURN(DeclaredTensor one, Whole(files_[part.file], *part.entry, incidental));
    // Parts that share a file are read side by side, so none of them may release its bytes.
    if (one.stored.data != nullptr && (files_.size() == 1 || files_[part.file].bytes == nullptr))
      one.stored.data = Retain(one.stored.data);
    tensor.parts.push_back(std::move(one));
    tensor.map.labels.push_back(part.label);
  }
  tensor.described = tensor.parts[0].described;
  tensor.described.set_key(entry.name);
  return tensor;
}

Status InputFiles::Verify() const {
  for (const std::vector<File>* const files : {&files_, &folder_}) {
    for (const File& file : *files) {
      if (file.bytes != nullptr) RETURN_IF_ERROR(Within(file.context, file.bytes->Verify()));
    }
  }
  return OkStatus();
}

}  // namespace precision
