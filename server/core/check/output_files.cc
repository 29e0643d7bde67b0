#include "server/core/check/output_files.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/check/inputs.h"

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
    if (tensor.has_values()) continue;
    ASSIGN_OR_RETURN(const OpenedFile opened, Within(file.context, open(file.input)));
    file.bytes = std::make_shared<FencedSource>(opened.bytes);
    file.id = tensor.has_path() ? opened.id : tensor.file_id();
  }
  return OkStatus();
}

int64_t OutputFiles::bytes() const {
  int64_t total = 0;
  for (const File& file : files_) total += file.bytes != nullptr ? file.bytes->size() : 0;
  return total;
}

bool OutputFiles::at_rest() const {
  return std::ranges::all_of(
      files_, [](const File& file) { return file.bytes == nullptr || file.bytes->AtRest(); });
}

Status OutputFiles::ListFile(File& file, Spool& spool) const {
  const v1::Tensor& tensor = TensorOf(output_, file.input);
  if (tensor.has_values()) {
    file.format = "values";
    ASSIGN_OR_RETURN(
        file.entries,
        OnlyEntry(EncodeValues(tensor,
                               {file.input < kOperands ? std::string_view(output_.actual().dtype())
                                : file.input == InputOf(v1::ROLE_MASK) ? "bool"
                                                                       : "float32"})));
    return OkStatus();
  }
  ASSIGN_OR_RETURN(Listing listing, ListTensors(file.bytes, tensor.format(), file.origin, spool));
  file.format = listing.format->name;
  file.entries = std::move(listing.entries);
  return SelectKey(tensor.key(), file.entries);
}

Status OutputFiles::List(Spool& spool) {
  Listings listings = {};
  for (File& file : files_) {
    RETURN_IF_ERROR(Within(file.context, ListFile(file, spool)));
    listings[file.input] = &file.entries;
  }
  ASSIGN_OR_RETURN(matches_, MatchEntries(listings));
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
