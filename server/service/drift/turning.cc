#include "server/service/drift/turning.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "server/service/drift/points.h"
#include "server/service/records/expectations.h"
#include "server/service/records/record.h"

namespace precision {
namespace {

constexpr size_t kLatestBuilds = 20;
// A case that broke, was mended and broke again may only have had a fix that was taken back.
constexpr int64_t kLeastTurns = 4;
// If fewer cases fail together, as on a small farm, that may be chance.
constexpr int64_t kLeastCasesOfABrokenBuild = 5;
constexpr size_t kBuildsPerQuery = 32;

// A project, branch, op, device and case name.
using CaseName = std::array<std::string, 5>;
// A project, branch, device and build.
using DeviceBuild = std::array<std::string, 4>;

// The reports that say how a case fared at a build.
std::string Counts() {
  return fmt::format("build <> '' AND coalesce(criteria, '') <> '{}' AND NOT {}", kSearched,
                     IsExpected());
}

// How a case fared at one build, with the latest of the reports that decide it.
struct Outcome {
  std::string build;
  bool passed = true;
  int64_t row = 0;
  int64_t created = 0;
};

class Finder {
 public:
  Finder(Database& database, const v1::ListFlakyRequest& request)
      : database_(database),
        filter_(request.filter()),
        since_(request.has_since() ? ToMicros(request.since()) : INT64_MIN),
        until_(request.has_until() ? ToMicros(request.until()) : INT64_MAX) {}

  // Failures are few and have an index, so only the cases that failed often enough are followed.
  StatusOr<std::vector<TurningCase>> Find(const Conditions& cases) {
    ASSIGN_OR_RETURN(const Rows rows,
                     SelectFailures("project, branch, op, device, case_name, build, created", cases,
                                    "ORDER BY id DESC"));
    std::map<CaseName, std::vector<const std::string*>> failed_builds;
    std::set<CaseName> failed_lately;
    for (const Row& row : rows) {
      const CaseName name = {row.Text(0), row.Text(1), row.Text(2), row.Text(3), row.Text(4)};
      failed_builds[name].push_back(&row.Text(5));
      if (row.Integer(6) >= since_) failed_lately.insert(name);
    }
    std::vector<TurningCase> found;
    if (!failed_lately.empty()) RETURN_IF_ERROR(CountFailures());
    for (const CaseName& name : failed_lately) {
      ASSIGN_OR_RETURN(const bool often, FailedOften(name, failed_builds[name]));
      if (!often) continue;
      ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, LatestOutcomes(name));
      if (auto turning = Judge(name, outcomes)) found.push_back(*std::move(turning));
    }
    return found;
  }

 private:
  StatusOr<Rows> SelectFailures(const char* columns, Conditions conditions, const char* tail) {
    conditions.And("verdict <> 1 AND created < ?", {until_}).And(Counts());
    return database_.Query(
        fmt::format("SELECT {} FROM reports{} {}", columns, conditions.sql, tail),
        conditions.values);
  }

  // Whether a build was broken does not depend on the op or the case that is asked for.
  Status CountFailures() {
    ASSIGN_OR_RETURN(const Rows rows,
                     SelectFailures("project, branch, device, build",
                                    Conditions()
                                        .Equal("project", filter_.project())
                                        .Equal("branch", filter_.branch())
                                        .Equal("device", filter_.device()),
                                    "GROUP BY project, branch, device, build, op, case_name"));
    for (const Row& row : rows)
      ++failed_cases_[{row.Text(0), row.Text(1), row.Text(2), row.Text(3)}];
    return OkStatus();
  }

  StatusOr<bool> IsBroken(const CaseName& name, const std::string& build) {
    const DeviceBuild key = {name[0], name[1], name[3], build};
    if (const auto known = broken_.find(key); known != broken_.end()) return known->second;
    const int64_t failed = failed_cases_[key];
    if (failed < kLeastCasesOfABrokenBuild) return broken_[key] = false;
    // It is enough to find the passes that would make a quarter of all.
    const int64_t enough = (failed + 2) / 3;
    ASSIGN_OR_RETURN(
        const Rows passes,
        database_.Query("SELECT count(*) FROM (SELECT 1 FROM reports WHERE project = ? AND branch "
                        "= ? AND device = ? AND build = ? AND verdict = 1 AND created < ? AND " +
                            Counts() + " LIMIT ?) AS passes",
                        {key[0], key[1], key[2], build, until_, enough}));
    return broken_[key] = passes[0].Integer(0) < enough;
  }

  StatusOr<bool> FailedOften(const CaseName& name, const std::vector<const std::string*>& builds) {
    std::set<std::string_view> own;
    for (const std::string* const build : builds) {
      ASSIGN_OR_RETURN(const bool broken, IsBroken(name, *build));
      if (!broken) own.insert(*build);
      if (2 * std::ssize(own) >= kLeastTurns) return true;
    }
    return false;
  }

  // Those of the case's project and branch, latest first.
  StatusOr<const std::vector<KnownBuild>*> BuildsOf(const CaseName& name) {
    const auto [place, added] = builds_.try_emplace(KeyOf({name[0], name[1]}));
    std::vector<KnownBuild>& builds = place->second;
    if (!added) return &builds;
    // The builds of the first release have no scope.
    ASSIGN_OR_RETURN(
        const Rows rows,
        database_.Query("SELECT key, build FROM builds WHERE scope IN (?, '')", {place->first}));
    Values keys;
    for (const Row& row : rows) {
      if (row.Text(0) == KeyOf({name[0], name[1], row.Text(1)})) keys.emplace_back(row.Text(0));
    }
    ASSIGN_OR_RETURN(builds, ReadBuilds(database_, keys));
    std::ranges::sort(builds, std::greater(), &KnownBuild::place);
    return &builds;
  }

  // By build. The starts of the names find the reports in the index reports_by_case. SQLite would
  // put the value of a plain `op = ?` into those starts, and then miss the index.
  StatusOr<std::map<std::string, Outcome>> OutcomesAt(const CaseName& name,
                                                      std::span<const KnownBuild> builds) {
    static const std::string kSql = fmt::format(
        "SELECT build, verdict, id, created FROM reports WHERE substr(op, 1, 100) = substr(?, 1, "
        "100) AND substr(case_name, 1, 300) = substr(?, 1, 300) AND project = ? AND branch = ? AND "
        "op || '' = ? AND device = ? AND case_name || '' = ? AND created < ? AND {} AND "
        "substr(build, 1, 100) IN ({})",
        Counts(), Join(std::vector<std::string>(kBuildsPerQuery, "substr(?, 1, 100)")));
    Values values = {name[2], name[4], name[0], name[1], name[2], name[3], name[4], until_};
    for (size_t i = 0; i < kBuildsPerQuery; ++i)
      values.emplace_back(builds[std::min(i, builds.size() - 1)].name);
    ASSIGN_OR_RETURN(const Rows rows, database_.Query(kSql, values));
    std::map<std::string, Outcome> outcomes;
    for (const Row& row : rows) {
      const Outcome one = {row.Text(0), row.Integer(1) == v1::VERDICT_PASS, row.Integer(2),
                           row.Integer(3)};
      Outcome& kept = outcomes[one.build];
      if (std::pair(!one.passed, one.row) > std::pair(!kept.passed, kept.row)) kept = one;
    }
    return outcomes;
  }

  // Oldest first. A nightly case skips most of its branch's builds, so this may take many queries.
  StatusOr<std::vector<Outcome>> LatestOutcomes(const CaseName& name) {
    ASSIGN_OR_RETURN(const std::vector<KnownBuild>* const builds, BuildsOf(name));
    std::vector<Outcome> outcomes;
    for (std::span<const KnownBuild> rest = *builds;
         !rest.empty() && outcomes.size() < kLatestBuilds;) {
      const auto some = rest.first(std::min(rest.size(), kBuildsPerQuery));
      rest = rest.subspan(some.size());
      ASSIGN_OR_RETURN(const auto by_build, OutcomesAt(name, some));
      for (const KnownBuild& build : some) {
        const auto outcome = by_build.find(build.name);
        if (outcome == by_build.end() || outcomes.size() == kLatestBuilds) continue;
        ASSIGN_OR_RETURN(const bool broken, IsBroken(name, build.name));
        if (!broken) outcomes.push_back(outcome->second);
      }
    }
    std::ranges::reverse(outcomes);
    return outcomes;
  }

  std::optional<TurningCase> Judge(const CaseName& name,
                                   const std::vector<Outcome>& outcomes) const {
    TurningCase turning;
    v1::Flaky& flaky = turning.flaky;
    for (const Outcome& outcome : outcomes) {
      if (flaky.runs() > 0 && outcome.passed != *flaky.passed_builds().rbegin())
        flaky.set_turn_count(flaky.turn_count() + 1);
      flaky.add_passed_builds(outcome.passed);
      flaky.set_runs(flaky.runs() + 1);
      (outcome.passed ? turning.passed : turning.failed) = outcome.row;
      if (outcome.passed) continue;
      flaky.set_failures(flaky.failures() + 1);
      flaky.set_build(outcome.build);
      *flaky.mutable_time() = TimeUtil::MicrosecondsToTimestamp(outcome.created);
    }
    if (flaky.turn_count() < kLeastTurns || ToMicros(flaky.time()) < since_) return std::nullopt;
    v1::Series& series = *flaky.mutable_series();
    series.set_project(name[0]);
    series.set_branch(name[1]);
    series.set_op(name[2]);
    series.set_device(name[3]);
    series.set_case_name(name[4]);
    return turning;
  }

  Database& database_;
  const v1::SeriesFilter& filter_;
  const int64_t since_;
  const int64_t until_;
  std::map<DeviceBuild, int64_t> failed_cases_;
  std::map<DeviceBuild, bool> broken_;
  std::map<std::string, std::vector<KnownBuild>> builds_;  // By scope.
};

}  // namespace

StatusOr<std::vector<TurningCase>> FindTurning(Database& database, const Conditions& cases,
                                               const v1::ListFlakyRequest& request) {
  return Finder(database, request).Find(cases);
}

}  // namespace precision
