#include "server/service/comparison/sides.h"

#include <algorithm>
#include <set>
#include <utility>

#include "server/core/report/presentation.h"
#include "server/service/comparison/strays.h"
#include "server/service/drift/points.h"
#include "server/service/records/expectations.h"
#include "server/service/records/reports.h"

namespace precision {
namespace {

constexpr int64_t kMaxReports = 200'000;
// A side's builds are looked for among this many of its latest reports.
constexpr int64_t kRecentReports = 100'000;
constexpr size_t kBuildsOfABase = 20;
constexpr int64_t kPage = 5000;
constexpr int kMostOtherBuilds = 50;

// For each project, its builds from the latest back. The project that was checked last is first.
using Builds = std::vector<std::pair<std::string, std::vector<std::string>>>;

StatusOr<Builds> RecentBuilds(Database& database, const v1::ReportFilter& filter) {
  Conditions conditions = MatchingWithTrials(database, filter).And("build <> ''");
  conditions.values.emplace_back(kRecentReports);
  ASSIGN_OR_RETURN(const Rows rows,
                   database.Query("SELECT project, branch, build, max(id) FROM (SELECT id, "
                                  "project, branch, build FROM reports" +
                                      conditions.sql +
                                      " ORDER BY id DESC LIMIT ?) AS recent GROUP BY project, "
                                      "branch, build ORDER BY 4 DESC LIMIT 500",
                                  conditions.values));
  Builds builds;
  std::map<std::string, std::string> branches;
  Values keys;
  for (const Row& row : rows) {
    // The orders of two branches do not compare, so it keeps to the one that was checked last.
    const auto [branch, added] = branches.try_emplace(row.Text(0), row.Text(1));
    if (added) builds.push_back({row.Text(0), {}});
    if (branch->second == row.Text(1))
      keys.emplace_back(KeyOf({row.Text(0), row.Text(1), row.Text(2)}));
  }
  ASSIGN_OR_RETURN(std::vector<KnownBuild> known, ReadBuilds(database, keys));
  std::ranges::sort(known, std::greater(), &KnownBuild::place);
  for (auto& [project, names] : builds) {
    for (const KnownBuild& build : known) {
      if (build.key == KeyOf({project, branches[project], build.name})) names.push_back(build.name);
    }
  }
  std::erase_if(builds, [](const auto& one) { return one.second.empty(); });
  return builds;
}

StatusOr<std::string> WholeBuild(Database& database, const std::string& start) {
  if (start.size() < 7 || start.size() >= 40 || !std::ranges::all_of(start, absl::ascii_isxdigit))
    return start;
  ASSIGN_OR_RETURN(const Rows rows,
                   Conditions()
                       .Like(database, "build", start, false)
                       .And("EXISTS (SELECT 1 FROM reports WHERE reports.build = builds.build)")
                       .Select(database, "SELECT DISTINCT build FROM builds", "ORDER BY build", 2));
  if (rows.empty() || rows[0].Text(0) == start) return start;
  if (rows.size() > 1)
    return Invalid("\"{}\" starts both {} and {}", start, rows[0].Text(0), rows[1].Text(0));
  return rows[0].Text(0);
}

v1::ReportFilter OfProject(v1::ReportFilter filter, const std::string& project) {
  filter.set_project(project);
  if (project.empty()) filter.add_unnamed("project");
  return filter;
}

// "test#2" is the second check of "test".
std::pair<std::string_view, int32_t> TestAndNumber(std::string_view name) {
  const size_t mark = name.rfind('#');
  const std::string_view digits = mark == std::string_view::npos ? "" : name.substr(mark + 1);
  const int64_t number = ParseInteger(digits).value_or(0);
  if (number < 2 || number > INT32_MAX || digits != std::to_string(number)) return {name, 1};
  return {name.substr(0, mark), number};
}

enum Column { kId, kProject, kOp, kDevice, kCaseName, kTrial, kRevision, kVerdict, kExpected };

ReportRef::Kind KindOf(const Row& row) {
  if (row.Integer(kTrial) != kNoTrial) return ReportRef::Kind::kTrial;
  if (!row.Real(kRevision)) return ReportRef::Kind::kCheck;
  return row.Integer(kVerdict) == v1::VERDICT_PASS ? ReportRef::Kind::kPassedSearch
                                                   : ReportRef::Kind::kUnpassedSearch;
}

class Lister {
 public:
  Lister(Database& database, const v1::CompareRequest& request)
      : database_(database),
        request_(request),
        across_devices_(!request.base().device().empty() || !request.head().device().empty()) {}

  // The head goes first, as a base is looked for in its projects.
  Status AddSide(v1::Side& side, bool is_head) {
    side.clear_other_builds();
    if (side.ByteSizeLong() == 0) return Invalid("it names no run, build, branch or device");
    ASSIGN_OR_RETURN(*side.mutable_build(), WholeBuild(database_, side.build()));
    v1::ReportFilter filter = request_.filter();
    if (!side.run_id().empty()) filter.set_run_id(side.run_id());
    if (!side.build().empty()) filter.set_build(side.build());
    if (!side.branch().empty()) filter.set_branch(side.branch());
    if (!side.device().empty()) filter.set_device(side.device());
    filter.clear_verdicts();
    filter.add_exact("run_id");
    filter.add_exact("build");
    is_head_ = is_head;
    count_ = 0;
    Builds builds;
    if (filter.run_id().empty() && filter.build().empty()) {
      ASSIGN_OR_RETURN(builds, BuildsOf(filter));
    }
    if (builds.empty()) RETURN_IF_ERROR(Add(filter, 0));
    for (const auto& [project, names] : builds) {
      if (side.build().empty()) side.set_build(names[0]);
      NoteBuild(names[0], side);
      RETURN_IF_ERROR(AddBuilds(OfProject(filter, project), names));
    }
    return count_ > 0 ? OkStatus()
                      : Error(StatusCode::kNotFound, "no report matches {}", SideText(side));
  }

  Cases cases;

 private:
  StatusOr<Builds> BuildsOf(const v1::ReportFilter& filter) const {
    Builds builds;
    for (const std::string& project : is_head_ ? std::set<std::string>() : projects_) {
      ASSIGN_OR_RETURN(const Builds own, RecentBuilds(database_, OfProject(filter, project)));
      builds.insert(builds.end(), own.begin(), own.end());
    }
    return builds.empty() ? RecentBuilds(database_, filter) : builds;
  }

  // The base's CI may only have begun its latest build, or run some cases now and then.
  Status AddBuilds(v1::ReportFilter filter, const std::vector<std::string>& names) {
    const auto is_wanted = [&, prefix = filter.project() + '\0'](const auto& one) {
      return one.first.starts_with(prefix) && one.second.base.empty();
    };
    for (size_t age = 0; age < std::min(names.size(), is_head_ ? 1 : kBuildsOfABase); ++age) {
      if (age > 1 && std::ranges::none_of(cases, is_wanted)) break;
      filter.set_build(names[age]);
      RETURN_IF_ERROR(Add(filter, static_cast<int32_t>(age)));
    }
    return OkStatus();
  }

  Status Add(const v1::ReportFilter& filter, int32_t age) {
    static const std::string kSelect = fmt::format(
        "SELECT id, project, op, device, case_name, trial, revision, verdict, CASE WHEN {} THEN 1 "
        "ELSE 0 END FROM reports",
        IsExpected());
    for (int64_t after = 0;;) {
      Conditions conditions = MatchingWithTrials(database_, filter).And("id > ?", {after});
      if (!is_head_) conditions.And("(revision IS NOT NULL OR NOT " + IsExpected() + ")");
      ASSIGN_OR_RETURN(const Rows rows,
                       conditions.Select(database_, kSelect, "ORDER BY id", kPage));
      for (const Row& row : rows) Place(row, age);
      if (age == 0 && (count_ += std::ssize(rows)) > kMaxReports)
        return OverLimit("it has over {} reports; compare one project or op at a time",
                         kMaxReports);
      if (std::ssize(rows) < kPage) return OkStatus();
      after = rows.back().Integer(kId);
    }
  }

  void Place(const Row& row, int32_t age) {
    const auto [test, number] = TestAndNumber(row.Text(kCaseName));
    const std::string key =
        fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0', row.Text(kProject), row.Text(kOp),
                    across_devices_ ? "" : row.Text(kDevice), test);
    const ReportRef ref{row.Integer(kId), number, age, KindOf(row), row.Integer(kExpected) != 0};
    if (is_head_) projects_.insert(row.Text(kProject));
    if (age == 0) return (is_head_ ? cases[key].head : cases[key].base).push_back(ref);
    // An older build only fills gaps in a case that the head has. The one before the latest is
    // always taken, and an earlier one only if no later build has the case.
    if (!HeadHas(key)) return;
    std::vector<ReportRef>& base = cases[key].base;
    if (age == 1 || base.empty() || base.back().age == age) base.push_back(ref);
  }

  bool HeadHas(const std::string& key) const {
    if (const auto own = cases.find(key); own != cases.end() && !own->second.head.empty())
      return true;
    const auto anywhere = cases.find(KeyWithoutDevice(key));
    return anywhere != cases.end() && AreStrays(anywhere->second.head);
  }

  Database& database_;
  const v1::CompareRequest& request_;
  const bool across_devices_;
  std::set<std::string> projects_;  // Of the head.
  bool is_head_ = false;
  int64_t count_ = 0;
};

}  // namespace

void NoteBuild(const std::string& build, v1::Side& side) {
  if (!side.build().empty() && build != side.build() &&
      side.other_builds_size() < kMostOtherBuilds &&
      std::ranges::count(side.other_builds(), build) == 0)
    side.add_other_builds(build);
}

StatusOr<Cases> ListCases(Database& database, const v1::CompareRequest& request,
                          v1::Comparison& sides) {
  *sides.mutable_base() = request.base();
  *sides.mutable_head() = request.head();
  Lister lister(database, request);
  RETURN_IF_ERROR(Within("the head", lister.AddSide(*sides.mutable_head(), true)));
  RETURN_IF_ERROR(Within("the base", lister.AddSide(*sides.mutable_base(), false)));
  PlaceStrays(lister.cases);
  return std::move(lister.cases);
}

}  // namespace precision
