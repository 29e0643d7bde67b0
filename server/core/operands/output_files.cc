#include "server/core/operands/output_files.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <utility>

#include "server/core/base/float_environment.h"
#include "server/core/base/text.h"
#include "server/core/operands/naming.h"
#include "server/core/tensor/inputs.h"

namespace precision {

OutputFiles::OutputFiles(const v1::CheckRequest& request, int index) : index_(index) {
  const int end = EndOfParts(request, index);
  for (const int input : InputsOf(request.outputs(index))) {
    const auto given = [&](int at) {
      return at < end && IsGiven(TensorOf(request.outputs(at), input));
    };
    InputFiles& files = files_.emplace_back(input);
    for (int at = index; at == index || given(at); ++at)
      files.Add(TensorOf(request.outputs(at), input),
                given(index + 1) ? request.outputs(at).part() : "");
  }
}

Status OutputFiles::Open(const Opener& open) {
  for (InputFiles& files : files_) {
    RETURN_IF_ERROR(files.Open([open, first = index_, input = files.input()](int part) {
      return open(first + part, input);
    }));
  }
  return OkStatus();
}

int64_t OutputFiles::bytes() const {
  int64_t total = 0;
  for (const InputFiles& files : files_) {
    if (__builtin_add_overflow(total, files.bytes(), &total)) return INT64_MAX;
  }
  return total;
}

bool OutputFiles::at_rest() const { return std::ranges::all_of(files_, &InputFiles::at_rest); }

bool OutputFiles::IsFolded(const Match& match) {
  return std::ranges::any_of(
      match.entries, [](const Entry* entry) { return entry != nullptr && entry->open_file; });
}

StatusOr<OutputFiles> OutputFiles::Unfold(const Match& match) const {
  OutputFiles inner;
  for (const InputFiles& files : files_) {
    const Entry* const entry = match.entries[files.input()];
    if (entry == nullptr) continue;
    ASSIGN_OR_RETURN(InputFiles members, files.Unfold(*entry));
    inner.files_.push_back(std::move(members));
  }
  return inner;
}

void OutputFiles::RankMatches() {
  const std::vector<Match>& list = matches_.list;
  const int leader = files_[kGolden].ordered() || !files_[kActual].ordered() ? kGolden : kActual;
  ordered_ = files_[leader].ordered() || list.size() == 1;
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

Status OutputFiles::List(const v1::Selection& selection, const ListingTools& tools,
                         ThreadPool* pool) {
  std::array<std::optional<Status>, kInputs> listed;
  if (pool != nullptr && at_rest()) {
    SideBySide(*pool, std::ssize(files_), [&](int64_t i) {
      const DefaultFloatEnvironment environment;
      listed[i] = files_[i].List(tools);
    });
  }
  Listings listings = {};
  for (size_t i = 0; i < files_.size(); ++i) {
    InputFiles& files = files_[i];
    const std::optional<Status>& status = listed[i];
    RETURN_IF_ERROR(status ? *status : files.List(tools));
    if (files.input() == kActual)
      RETURN_IF_ERROR(Within(files.context(), Rename(selection, files.entries())));
    listings[files.input()] = &files.entries();
  }
  if (files_[kActual].holds_nothing() && files_[kGolden].holds_nothing()) return OkStatus();
  ASSIGN_OR_RETURN(matches_, MatchEntries(listings));
  RankMatches();
  const std::vector<Match>& list = matches_.list;
  order_.resize(list.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(
      order_, {}, [&](int i) { return list[i].paired() ? list[i].entries[kGolden]->offset : 0; });
  for (InputFiles& files : files_) {
    if (files.at_rest()) continue;
    std::vector<const Entry*> needed;
    needed.reserve(list.size());
    for (const int i : order_)
      needed.push_back(list[i].paired() ? list[i].entries[files.input()] : nullptr);
    files.PlanSteps(needed);
  }
  return OkStatus();
}

void OutputFiles::Advance(size_t step) {
  for (InputFiles& files : files_) files.Advance(step);
}

StatusOr<DeclaredTensors> OutputFiles::Tensors(const Match& match, const JoinRule& join) const {
  DeclaredTensors tensors;
  tensors.reserve(files_.size());
  for (const InputFiles& files : files_) {
    const Entry* const entry = match.entries[files.input()];
    if (entry == nullptr) continue;
    ASSIGN_OR_RETURN(DeclaredTensor tensor, files.Tensor(*entry, match.incidental(), join));
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

bool OutputFiles::SameTensor(const Match& match) const {
  return files_[kActual].SharesFile(files_[kGolden]) &&
         match.entries[kActual]->name == match.entries[kGolden]->name;
}

Status OutputFiles::Verify() const {
  for (const InputFiles& files : files_) RETURN_IF_ERROR(files.Verify());
  return OkStatus();
}

}  // namespace precision
