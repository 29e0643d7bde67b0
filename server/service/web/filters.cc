#include "server/service/web/filters.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "absl/time/clock.h"
#include "server/core/base/numbers.h"
#include "server/core/base/times.h"
#include "server/core/report/presentation.h"
#include "server/service/records/reports.h"

namespace precision {
namespace {

constexpr int64_t kMaxDays = 3660;
constexpr int64_t kMaxHourlyDays = 2;

constexpr std::array kScope = {"project", "branch", "op", "device"};
constexpr std::array kMatchedInPart = {"case", "build", "run"};
constexpr std::array kNames = {"project", "branch", "op", "device", "case", "build", "run"};
constexpr std::array kTimes = {"days", "since", "until"};
constexpr std::array kFilters = {"project", "branch", "op",    "device", "case",    "build",
                                 "run",     "days",   "since", "until",  "verdict", "state"};

template <typename Names>
bool Has(const Names& names, std::string_view name) {
  return std::ranges::any_of(names, [&](std::string_view one) { return one == name; });
}

bool IsQuoted(std::string_view text) {
  return text.size() > 2 && text.starts_with('"') && text.ends_with('"');
}

struct Name {
  std::string text;
  bool exact;
};

Name NameIn(const Query& query, const std::string& filter) {
  const std::string given = Param(query, filter);
  if (!Param(query, "exact").empty()) return {given, true};
  const std::string typed(Trim(given));
  return IsQuoted(typed) ? Name{typed.substr(1, typed.size() - 2), true} : Name{typed, false};
}

// What NameIn reads as the same, without exact=1.
std::string AsTyped(const Query& query, const std::string& filter) {
  const auto [text, exact] = NameIn(query, filter);
  const bool plain = !Has(kMatchedInPart, filter) && Trim(text) == text && !IsQuoted(text);
  return exact && !plain && !text.empty() && text != kUnnamed ? '"' + text + '"' : text;
}

template <typename Filter>
Filter FilterOf(const Query& query) {
  Filter filter;
  const auto value = [&](const std::string& name, const char* field) {
    const std::string text = NameIn(query, name).text;
    if (text == kUnnamed) filter.add_unnamed(field);
    return text == kUnnamed ? "" : text;
  };
  filter.set_project(value("project", "project"));
  filter.set_branch(value("branch", "branch"));
  filter.set_op(value("op", "op"));
  filter.set_device(value("device", "device"));
  filter.set_case_name(value("case", "case_name"));
  return filter;
}

// With no `until` it is at a whole hour or day, so that the tallies cover just that time.
StatusOr<int64_t> StartOfLast(const std::string& days, const v1::ReportFilter& filter) {
  const int64_t count = ParseInteger(days).value_or(0);
  if (count < 1 || count > kMaxDays)
    return Invalid("days must be a whole number from 1 to {}", kMaxDays);
  if (filter.has_until())
    return std::max<int64_t>(ToMicros(filter.until()) - count * kDayMicros, 0);
  const int64_t span = count <= kMaxHourlyDays ? kHourMicros : kDayMicros;
  const int64_t now = absl::ToUnixMicros(absl::Now());
  return now - now % span + span - count * kDayMicros;
}

bool IsSet(const Query& query, const std::string& filter) {
  return !Trim(Param(query, filter)).empty();
}

// `days` is a way to give `since`, and `run-verdict` is a verdict with fewer choices.
bool Obeys(std::span<const std::string_view> filters, std::string_view name) {
  return Has(filters, name == "days" ? "since" : name) ||
         (name == "verdict" && Has(filters, "run-verdict"));
}

Html DaysChoice(const Query& query) {
  const std::string days = IsSet(query, "days") ? Param(query, "days") : kDefaultDays;
  std::vector<std::pair<std::string, std::string>> choices;
  for (const int64_t count :
       std::set<int64_t>{1, 2, 7, 14, 30, 90, 365, ParseInteger(days).value_or(1)})
    choices.emplace_back(std::to_string(count), fmt::format("last {}", count));
  return Choice("days", days, choices);
}

Html Field(const std::string& name, const std::string& value, const char* example,
           const std::set<std::string>& suggestions = {}) {
  Html options;
  for (const std::string& suggestion : suggestions)
    options.Add(R"(<option value="{}">)", suggestion);
  return Html(
      R"(<label>{0}<input name="{1}" value="{2}" placeholder="{3}" list="{1}s"></label><datalist id="{1}s">{4}</datalist>)",
      Capitalised(name), name, value, example, options);
}

}  // namespace

Query ScopeOf(const Query& query) {
  Query scope;
  for (const char* const name : kScope) scope[name] = NameIn(query, name).text;
  return Exactly(scope);
}

Query SharedFilters(const Query& query) {
  Query shared;
  for (const char* const name : kScope) shared[name] = AsTyped(query, name);
  for (const char* const name : kTimes) shared[name] = Param(query, name);
  return shared;
}

Query Retyped(const Query& query) {
  Query names;
  for (const char* const name : kNames) {
    if (const std::string typed = AsTyped(query, name); !typed.empty()) names[name] = typed;
  }
  return names;
}

Query Timeless(const Query& query) {
  return With(query, {{"days", ""}, {"since", ""}, {"until", ""}});
}

std::vector<NameFilter> NameFilters(const Query& query) {
  std::vector<NameFilter> filters;
  for (const char* const name : kNames) {
    const auto [text, exact] = NameIn(query, name);
    if (!text.empty())
      filters.push_back(
          {name, text, !exact && Has(kMatchedInPart, name), {{name, AsTyped(query, name)}}});
  }
  return filters;
}

v1::SeriesFilter SeriesFilterOf(const Query& query) {
  auto filter = FilterOf<v1::SeriesFilter>(query);
  filter.set_search(!NameIn(query, "case").exact);
  return filter;
}

StatusOr<v1::ReportFilter> ReportFilterOf(const Query& query) {
  auto filter = FilterOf<v1::ReportFilter>(query);
  filter.set_build(NameIn(query, "build").text);
  filter.set_run_id(NameIn(query, "run").text);
  filter.set_search(true);
  for (const auto& [name, field] :
       {std::pair("case", "case_name"), {"build", "build"}, {"run", "run_id"}}) {
    if (NameIn(query, name).exact) filter.add_exact(field);
  }
  const std::string choice = Param(query, "verdict");
  if (choice == "pass") filter.add_verdicts(v1::VERDICT_PASS);
  if (choice == "fail" || choice == "not-passed") filter.add_verdicts(v1::VERDICT_FAIL);
  if (choice == "error" || choice == "not-passed") filter.add_verdicts(v1::VERDICT_ERROR);
  if (!choice.empty() && filter.verdicts().empty())
    return Invalid("verdict must be pass, fail, error or not-passed");
  for (const std::string name : {"since", "until"}) {
    if (!IsSet(query, name)) continue;
    ASSIGN_OR_RETURN(const absl::Time time, Within(name, ParseTime(Param(query, name))));
    constexpr int64_t kLatest = int64_t{TimeUtil::kTimestampMaxSeconds - 86'400} * 1'000'000;
    *(name == "since" ? filter.mutable_since() : filter.mutable_until()) =
        TimeUtil::MicrosecondsToTimestamp(
            std::clamp<int64_t>(absl::ToUnixMicros(time), 0, kLatest));
  }
  if (!filter.has_since() && IsSet(query, "days")) {
    ASSIGN_OR_RETURN(const int64_t start, StartOfLast(Param(query, "days"), filter));
    *filter.mutable_since() = TimeUtil::MicrosecondsToTimestamp(start);
  }
  if (filter.has_since() && filter.has_until() && filter.until() <= filter.since()) {
    return Invalid("Until ({}) is not after Since ({}), so no time lies between them.",
                   TimeText(filter.until().seconds()), TimeText(filter.since().seconds()));
  }
  return filter;
}

std::string AddressTime(int64_t micros) {
  return absl::FormatTime(micros % 60'000'000 == 0 ? "%Y-%m-%d %H:%M" : "%Y-%m-%d %H:%M:%E*S",
                          absl::FromUnixMicros(micros), absl::UTCTimeZone());
}

Query Heeded(Query query, std::span<const std::string_view> filters) {
  for (const char* const name : kFilters) {
    if (!Obeys(filters, name)) query.erase(name);
  }
  return query;
}

Html UnheededNote(const Query& query, std::span<const std::string_view> filters) {
  std::vector<std::string> names;
  for (const char* const name : kFilters) {
    const std::string word = Has(kTimes, name) ? "time" : name;
    if (IsSet(query, name) && !Obeys(filters, name) && !Has(names, word)) names.push_back(word);
  }
  return names.empty()
             ? Html()
             : Html(R"(<p class="warn">This page is not filtered by {}.</p>)", Join(names, " or "));
}

StatusOr<Html> FilterForm(const CallerHistory& history, const Query& query,
                          std::span<const std::string_view> filters) {
  ASSIGN_OR_RETURN(Suggestions suggestions, history.Read(RecentNames));
  const bool by_days = Has(filters, "days") && !IsSet(query, "since") &&
                       (IsSet(query, "days") || !IsSet(query, "until"));
  Html fields;
  for (const std::string_view filter : filters) {
    const std::string name(filter);
    std::string value = Param(query, name);
    if (name == "verdict") {
      fields += Choice(name, value,
                       {{"", "any"},
                        {"pass", "pass"},
                        {"fail", "fail"},
                        {"error", "error"},
                        {"not-passed", "not passed"}});
    } else if (name == "run-verdict") {
      fields += Choice("verdict", Param(query, "verdict"),
                       {{"", "any"}, {"pass", "pass"}, {"fail", "fail"}});
    } else if (name == "state") {
      fields += Choice(name, value,
                       {{"", "any"},
                        {"failing", "failing"},
                        {"inconclusive", "inconclusive"},
                        {"passed", "passed"}});
    } else if (name == "days") {
      if (by_days) fields += DaysChoice(query);
    } else if (Has(kTimes, name)) {
      if (const auto times = ReportFilterOf(query);
          name == "since" && !by_days && !IsSet(query, name) && times.ok() && times->has_since())
        value = AddressTime(ToMicros(times->since()));
      fields += Field(name, value, name == "since" ? "7d, or a date" : "now");
    } else if (Has(kFilters, name)) {
      fields += Field(name, AsTyped(query, name), "any", suggestions[name]);
    } else {
      fields += Field(name, value, name == "base" ? "branch=main" : "run=ID");
    }
  }
  // So that the next page still has the times.
  for (const char* const name : kTimes) {
    if (IsSet(query, name) && !Obeys(filters, name))
      fields.Add(R"(<input type="hidden" name="{}" value="{}">)", name, Param(query, name));
  }
  return Html("<form>{}<button>Filter</button></form>", fields);
}

}  // namespace precision
