#include "server/service/comparison/change_lists.h"

#include <algorithm>
#include <utility>

namespace precision {
namespace {

// All the lists together must fit a reply of 4 MiB.
constexpr size_t kMaxListBytes = 450 << 10;

}  // namespace

void GrowingLists::List::Trim() {
  std::ranges::stable_sort(kept, std::greater(), [](const auto& one) { return one.first; });
  size_t fitting = 0;
  for (bytes = 0; fitting < kept.size(); ++fitting) {
    const size_t size = kept[fitting].second.ByteSizeLong();
    if (bytes + size > kMaxListBytes) break;
    bytes += size;
  }
  kept.resize(fitting);
}

void GrowingLists::Add(Kind kind, v1::Comparison::Change change, double rank) {
  List& list = lists_[kind];
  ++list.count;
  list.bytes += change.ByteSizeLong();
  list.kept.emplace_back(rank, std::move(change));
  if (list.bytes > 2 * kMaxListBytes) list.Trim();
}

void GrowingLists::Write(v1::Comparison& out) {
  const std::array<
      std::pair<const char*, google::protobuf::RepeatedPtrField<v1::Comparison::Change>*>, kKinds>
      fields = {{{"newly_failing", out.mutable_newly_failing()},
                 {"worse", out.mutable_worse()},
                 {"better", out.mutable_better()},
                 {"missing", out.mutable_missing()},
                 {"added", out.mutable_added()},
                 {"loosened", out.mutable_loosened()},
                 {"left_out", out.mutable_left_out()},
                 {"unchanged", out.mutable_unchanged()}}};
  for (size_t kind = 0; kind < kKinds; ++kind) {
    const auto [name, field] = fields[kind];
    lists_[kind].Trim();
    (*out.mutable_counts())[name] = lists_[kind].count;
    for (auto& [rank, change] : lists_[kind].kept) *field->Add() = std::move(change);
  }
}

}  // namespace precision
