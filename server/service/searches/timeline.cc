#include "server/service/searches/timeline.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "server/service/records/record.h"

namespace precision {
namespace {

// A search with no build is a build of its own, which comes after those seen before it.
void Order(std::vector<SearchLine>& lines) {
  std::ranges::sort(lines, {}, [](const SearchLine& one) { return std::tie(one.created, one.id); });
  int64_t highest = kNoOrder;
  for (SearchLine& line : lines) {
    if (!line.place) line.place = {highest, line.created, line.id};
    highest = std::max(highest, (*line.place)[0]);
  }
  std::ranges::stable_sort(lines, {}, &SearchLine::place);
}

// Calls `take` with the searches of each build, in order.
template <typename Line, typename Take>
void ForEachBuild(std::span<Line* const> lines, Take take) {
  for (auto first = lines.begin(); first != lines.end();) {
    const auto end = std::find_if(
        first, lines.end(), [&](const SearchLine* one) { return one->place != (*first)->place; });
    take(std::span<Line* const>(first, end));
    first = end;
  }
}

// If a build was searched on all the devices of the build before but one, its strays ran there.
void AdoptStraysOfAbsentDevices(std::vector<SearchLine>& lines) {
  std::vector<SearchLine*> all;
  all.reserve(lines.size());
  for (SearchLine& line : lines) all.push_back(&line);
  std::set<std::string> before;
  ForEachBuild<SearchLine>(all, [&](std::span<SearchLine* const> build) {
    std::set<std::string> devices;
    for (const SearchLine* const line : build) {
      if (!line->stray) devices.insert(line->device);
    }
    if (devices.empty()) return;
    std::erase_if(before, [&](const std::string& device) { return devices.contains(device); });
    for (SearchLine* const line : build) {
      if (!line->stray || before.size() != 1) continue;
      line->device = *before.begin();
      line->stray = false;
      devices.insert(line->device);
    }
    before = std::move(devices);
  });
}

// Any other counts for the device that searched the case next. Until there is one, it counts for
// the case's only device, or else stands alone.
void AdoptOtherStrays(std::vector<SearchLine>& lines) {
  std::set<std::string> devices;
  for (const SearchLine& line : lines) {
    if (!line.stray) devices.insert(line.device);
  }
  std::string next = devices.size() == 1 ? *devices.begin() : "";
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (line->stray) line->device = next;
    next = line->device;
  }
}

// Takes all the searches of one build. Other seeds may miss a finding, so none closes another's.
void AddBuild(std::span<const SearchLine* const> searches, Timeline& timeline) {
  bool conclusive = false;
  for (const SearchLine* const search : searches) {
    conclusive = conclusive || search->conclusive;
    for (const std::string& finding : search->findings)
      timeline.open.try_emplace(finding, Timeline::Span{search, search}).first->second.last =
          search;
  }
  timeline.latest = searches.back();
  timeline.informed = timeline.informed || conclusive || !timeline.open.empty();
  if (!conclusive) return;
  std::erase_if(timeline.open,
                [&](const auto& one) { return one.second.last->place != timeline.latest->place; });
}

}  // namespace

std::map<std::string, Timeline> TimelinesOf(std::vector<SearchLine>& lines) {
  Order(lines);
  if (std::ranges::any_of(lines, &SearchLine::stray)) {
    AdoptStraysOfAbsentDevices(lines);
    AdoptOtherStrays(lines);
  }
  std::map<std::string, std::vector<const SearchLine*>> by_device;
  for (const SearchLine& line : lines) by_device[line.device].push_back(&line);
  std::map<std::string, Timeline> timelines;
  for (const auto& [device, own] : by_device) {
    Timeline& timeline = timelines[device];
    ForEachBuild<const SearchLine>(own, [&](auto build) { AddBuild(build, timeline); });
  }
  return timelines;
}

}  // namespace precision
