#include "server/service/drift/regressions.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "server/service/database/conditions.h"
#include "server/service/drift/drift.h"
#include "server/service/drift/series.h"

namespace precision {
namespace {

using Build = v1::DriftEvidence::Build;
using Place = std::array<int64_t, 3>;

constexpr size_t kIdDigits = 12;
constexpr int kListedNames = 20;
constexpr int kListedDrifts = 5;
constexpr uint32_t kMaxPageSize = 50;

Place PlaceOf(const Build& build) { return {build.order(), build.first_seen(), build.position()}; }

// A build that some drift may have begun at.
struct Suspect {
  std::string name;
  const Build* before = nullptr;  // The latest earlier build of any series.
  double support = 0;             // From the drifts that have no group yet.
  std::vector<size_t> drifts = {};
};

DriftGroup NewGroup(const v1::Drift& drift, const std::string& last_good,
                    const std::string& first_bad) {
  DriftGroup group;
  group.regression.set_regression_id(
      KeyOf({drift.project(), drift.branch(), first_bad}).substr(0, kIdDigits));
  group.regression.set_project(drift.project());
  group.regression.set_branch(drift.branch());
  group.regression.set_last_good_build(last_good);
  group.regression.set_first_bad_build(first_bad);
  return group;
}

// Joint evidence settles only what its series disagree on.
void AddGroup(DriftGroup group, std::vector<DriftGroup>& groups) {
  const v1::Drift& first = group.drifts[0];
  const auto agree = [&](const std::string& (v1::Drift::*build)() const) {
    return std::ranges::count(group.drifts, (first.*build)(), build) == std::ssize(group.drifts);
  };
  if (agree(&v1::Drift::first_bad_build) &&
      (agree(&v1::Drift::last_good_build) ||
       first.first_bad_build() != group.regression.first_bad_build()))
    group.regression = NewGroup(first, first.last_good_build(), first.first_bad_build()).regression;
  const auto found =
      std::ranges::find(groups, group.regression.regression_id(),
                        [](const DriftGroup& other) { return other.regression.regression_id(); });
  if (found == groups.end()) return groups.push_back(std::move(group));
  found->drifts.insert(found->drifts.end(), group.drifts.begin(), group.drifts.end());
}

// Takes the build with the most support, gives it every drift that may have begun there, and
// repeats.
void GroupBranch(const std::vector<v1::Drift>& drifts, std::vector<DriftGroup>& groups) {
  std::map<Place, Suspect> suspects;
  for (const v1::Drift& drift : drifts) {
    for (const auto& onset : drift.evidence().onsets()) {
      const Build*& before = suspects.try_emplace(PlaceOf(onset.by()), Suspect{onset.by().name()})
                                 .first->second.before;
      if (before == nullptr || PlaceOf(*before) < PlaceOf(onset.after())) before = &onset.after();
    }
  }
  // A series that skipped builds supports each of them.
  const auto for_each_suspect = [&](const v1::Drift& drift, const auto& visit) {
    for (const auto& onset : drift.evidence().onsets()) {
      for (auto at = suspects.upper_bound(PlaceOf(onset.after()));
           at != suspects.end() && at->first <= PlaceOf(onset.by()); ++at)
        visit(at->second, kPlausibleOnset + onset.log_likelihood());
    }
  };
  for (size_t i = 0; i < drifts.size(); ++i) {
    for_each_suspect(drifts[i], [i](Suspect& suspect, double support) {
      suspect.support += support;
      suspect.drifts.push_back(i);
    });
  }
  std::vector<bool> placed(drifts.size());
  while (!suspects.empty()) {
    const auto best =
        std::ranges::max_element(suspects, {}, [](const auto& one) { return one.second.support; });
    const Suspect suspect = std::move(suspects.extract(best).mapped());
    DriftGroup group = NewGroup(drifts[0], suspect.before->name(), suspect.name);
    for (const size_t i : suspect.drifts) {
      if (placed[i]) continue;
      placed[i] = true;
      group.drifts.push_back(drifts[i]);
      for_each_suspect(drifts[i], [](Suspect& other, double support) { other.support -= support; });
    }
    if (!group.drifts.empty()) AddGroup(std::move(group), groups);
  }
  // A drift that no suspect has claimed is a regression of its own.
  for (size_t i = 0; i < drifts.size(); ++i) {
    if (placed[i]) continue;
    AddGroup({.drifts = {drifts[i]}}, groups);
  }
}

void Summarise(DriftGroup& group) {
  std::ranges::stable_sort(group.drifts, std::greater(), &v1::Drift::ratio);
  v1::Regression& regression = group.regression;
  std::set<std::string> series;
  std::set<std::string> ops;
  std::set<std::string> devices;
  for (const v1::Drift& drift : group.drifts) {
    series.insert(drift.series_id());
    ops.insert(drift.op());
    devices.insert(drift.device());
    if (regression.drifts_size() < kListedDrifts)
      (*regression.add_drifts() = drift).clear_evidence();
  }
  regression.set_series_count(static_cast<int32_t>(series.size()));
  regression.set_median_ratio(group.drifts[group.drifts.size() / 2].ratio());
  for (const auto& [names, listed] : {std::pair(&ops, regression.mutable_ops()),
                                      std::pair(&devices, regression.mutable_devices())}) {
    for (const std::string& name : *names) {
      if (!name.empty() && listed->size() < kListedNames) *listed->Add() = name;
    }
  }
}

}  // namespace

StatusOr<std::vector<DriftGroup>> FindRegressions(Database& database,
                                                  const v1::SeriesFilter& filter) {
  v1::SeriesFilter wide;
  wide.set_project(filter.project());
  wide.set_branch(filter.branch());
  ASSIGN_OR_RETURN(std::vector<v1::Drift> all, OpenDrifts(database, wide));
  std::map<std::pair<std::string, std::string>, std::vector<v1::Drift>> by_branch;
  for (v1::Drift& drift : all) {
    std::vector<v1::Drift>& drifts = by_branch[{drift.project(), drift.branch()}];
    drifts.push_back(std::move(drift));
  }
  std::vector<DriftGroup> groups;
  for (const auto& [branch, drifts] : by_branch) GroupBranch(drifts, groups);

  if (!(filter.op() + filter.device() + filter.case_name() + filter.series_id()).empty() ||
      !filter.unnamed().empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::Drift> wanted, OpenDrifts(database, filter));
    std::set<std::string_view> ids;
    for (const v1::Drift& drift : wanted) ids.insert(drift.series_id());
    for (DriftGroup& group : groups)
      std::erase_if(group.drifts,
                    [&](const v1::Drift& drift) { return !ids.contains(drift.series_id()); });
    std::erase_if(groups, [](const DriftGroup& group) { return group.drifts.empty(); });
  }
  std::ranges::for_each(groups, Summarise);
  std::ranges::stable_sort(groups, std::greater(), [](const DriftGroup& group) {
    return std::pair(group.regression.series_count(), group.regression.median_ratio());
  });
  return groups;
}

StatusOr<v1::ListRegressionsResponse> ListRegressions(Database& database,
                                                      const v1::ListRegressionsRequest& request) {
  ASSIGN_OR_RETURN(const int64_t offset, PageOffset(request.page_token()));
  ASSIGN_OR_RETURN(const std::vector<DriftGroup> groups,
                   FindRegressions(database, request.filter()));
  const int64_t end = offset + PageSize(request.page_size(), kMaxPageSize);
  v1::ListRegressionsResponse page;
  for (int64_t i = offset; i < std::min(end, std::ssize(groups)); ++i)
    *page.add_regressions() = groups[i].regression;
  if (end < std::ssize(groups)) page.set_next_page_token(std::to_string(end));
  return page;
}

}  // namespace precision
