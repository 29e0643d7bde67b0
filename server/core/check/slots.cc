#include "server/core/check/slots.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "server/core/base/text.h"
#include "server/core/formats/folder.h"
#include "server/core/operands/naming.h"

namespace precision {
namespace {

bool Names(const v1::OutputCriteria& entry, std::span<const std::string_view> names) {
  return std::ranges::any_of(names, std::bind_front(MatchesPattern, std::cref(entry.output())));
}

}  // namespace

Slots::Slots(const v1::CheckRequest& request)
    : request_(request),
      used_names_(request.selection().order_size()),
      used_criteria_(request.output_criteria_size()) {
  for (int i = 0; i < request.selection().order_size(); ++i)
    listed_.try_emplace(request.selection().order(i), i);
  for (const v1::OutputCriteria& entry : request.output_criteria())
    joins_some_ = joins_some_ || !entry.join().empty();
}

Slot Slots::Listed(Slot slot) {
  if (listed_.empty()) return slot;
  for (const std::string_view name : slot.names()) {
    const auto found = listed_.find(name);
    if (found == listed_.end()) continue;
    slot.place.key[0] = found->second;
    used_names_[found->second] = true;
  }
  slot.place.known = slot.place.key[0] != INT64_MAX;
  return slot;
}

Slot Slots::OfOutput(int index) {
  const std::string name = OutputName(request_, index);
  const v1::Output& output = request_.outputs(index);
  const v1::Tensor& named = output.golden().has_absent() ? output.actual() : output.golden();
  return Listed({index,
                 name,
                 name,
                 WithEnding(name, named.has_path() ? named.path() : named.origin()),
                 OutputContext(name),
                 {{INT64_MAX, index, 0, 0}, !request_.selection().unordered()}});
}

Slot Slots::OfMatch(const Slot& outer, const OutputFiles& files, int number, int depth) {
  const v1::Output& output = request_.outputs(outer.output);
  const Match& match = files.matches().list[number];
  const Entry& entry = *match.entries[match.entries[kGolden] != nullptr ? kGolden : kActual];
  Slot slot = outer;
  // A lone tensor's name does not matter, but a folder's lone file keeps its own.
  const std::string& lone = entry.open_file ? entry.name : output.actual().key();
  const std::string& key = match.name.empty() && depth == 2 ? lone : match.name;
  if (depth == 2 && output.name().empty() && HasLoneOutput(request_)) {
    if (!key.empty()) slot.name = slot.spelt = key;
  } else if (!match.name.empty()) {
    slot.name += "/" + match.name;
    slot.spelt += "/" + match.name;
  }
  if (depth == 2) slot.own = entry.name.empty() ? slot.name : entry.name;
  if (entry.open_file)
    slot.spelt = WithEnding(match.name.empty() ? slot.own : slot.name, entry.file_name);
  if (!match.name.empty())
    slot.context += fmt::format("{}tensor \"{}\"", outer.context.empty() ? "" : ": ", match.name);
  slot.place.key[depth] = files.Rank(number);
  slot.place.known = slot.place.known && (files.ordered() || depth > 2);
  return Listed(std::move(slot));
}

bool Slots::selects() const {
  return request_.selection().only_size() + request_.selection().skip_size() > 0;
}

const v1::Criteria& Slots::CriteriaFor(const Slot& slot) {
  for (int i = 0; i < request_.output_criteria_size(); ++i) {
    const v1::OutputCriteria& entry = request_.output_criteria(i);
    if (!Names(entry, slot.names())) continue;
    used_criteria_[i] = true;
    if (entry.has_criteria() || entry.join().empty()) return entry.criteria();
  }
  const v1::Output& output = request_.outputs(slot.output);
  return output.has_criteria() ? output.criteria() : request_.criteria();
}

const std::string& Slots::JoinFor(int output, std::span<const std::string_view> names) {
  for (int i = 0; i < request_.output_criteria_size(); ++i) {
    const v1::OutputCriteria& entry = request_.output_criteria(i);
    if (entry.join().empty() || !Names(entry, names)) continue;
    if (!entry.has_criteria()) used_criteria_[i] = true;
    return entry.join();
  }
  return request_.outputs(output).join();
}

Status Slots::CheckOrder(const std::vector<PlacedResult>& results) const {
  if (listed_.empty()) return OkStatus();
  const auto is_placed = [](const PlacedResult& one) { return one.place.known; };
  if (std::ranges::none_of(results, is_placed)) {
    return Invalid("the order names none of the outputs, of which the first is \"{}\"",
                   results[0].result->output());
  }
  // A list may well have more names than a dump, or fewer. Both at once is a slip.
  const auto unplaced = std::ranges::find_if(results, [&](const PlacedResult& one) {
    return !is_placed(one) && one.result->has_criteria();
  });
  for (const auto& [name, place] : listed_) {
    if (used_names_[place] || unplaced == results.end()) continue;
    return Invalid("the order names \"{}\", which is no output, and lacks the output \"{}\"", name,
                   unplaced->result->output());
  }
  return OkStatus();
}

Status Slots::CheckCriteria() const {
  for (int i = 0; i < request_.output_criteria_size(); ++i) {
    if (used_criteria_[i]) continue;
    return Invalid("there are criteria for \"{}\", but no output takes them",
                   request_.output_criteria(i).output());
  }
  return OkStatus();
}

}  // namespace precision
