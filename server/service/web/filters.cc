#include "server/service/web/filters.h"

#include "absl/time/clock.h"
#include "server/core/base/numbers.h"
#include "server/core/report/presentation.h"
#include "server/service/history/reports.h"

namespace precision {
namespace {

constexpr int64_t kMaxDays = 3660;
constexpr int64_t kMaxHourlyDays = 2;

std::string Typed(const Query& query, const std::string& name) {
  const std::string text = Param(query, name);
  return Param(query, "exact").empty() ? std::string(Trim(text)) : text;
}

template <typename Filter>
Filter FilterOf(const Query& query) {
  Filter filter;
  const auto value = [&](const std::string& name, const char* field) {
    const std::string text = Typed(query, name);
    if (text == kUnnamed) filter.add_unnamed(field);
    return text == kUnnamed ? "" : text;
  };
  filter.set_project(value("project", "project"));
  filter.set_branch(value("branch", "branch"));
  filter.set_op(value("op", "op"));
  filter.set_device(value("device", "device"));
  filter.set_case_name(value("case", "case_name"));
  filter.set_search(Param(query, "exact").empty());
  return filter;
}

Status SetTime(const Query& query, const std::string& name, google::protobuf::Timestamp& out) {
  absl::Time time;
  for (const char* const format :
       {"%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d", absl::RFC3339_full}) {
    if (!absl::ParseTime(format, Param(query, name), &time, nullptr)) continue;
    out.set_seconds(absl::ToUnixSeconds(time));
    return OkStatus();
  }
  return Invalid("{} must be a time in UTC, such as 2026-01-31 or 2026-01-31 14:00", name);
}

}  // namespace

v1::SeriesFilter SeriesFilterOf(const Query& query) { return FilterOf<v1::SeriesFilter>(query); }

StatusOr<v1::ReportFilter> ReportFilterOf(const Query& query) {
  auto filter = FilterOf<v1::ReportFilter>(query);
  filter.set_build(Typed(query, "build"));
  filter.set_run_id(Typed(query, "run"));
  const std::string choice = Param(query, "verdict");
  if (choice == "pass") filter.add_verdicts(v1::VERDICT_PASS);
  if (choice == "fail" || choice == "not-passed") filter.add_verdicts(v1::VERDICT_FAIL);
  if (choice == "error" || choice == "not-passed") filter.add_verdicts(v1::VERDICT_ERROR);
  if (!choice.empty() && filter.verdicts().empty())
    return Invalid("verdict must be pass, fail, error or not-passed");
  if (!Typed(query, "since").empty()) {
    RETURN_IF_ERROR(SetTime(query, "since", *filter.mutable_since()));
  } else if (!Param(query, "days").empty()) {
    ASSIGN_OR_RETURN(const Window window, WindowOf(Param(query, "days")));
    *filter.mutable_since() = TimeUtil::MicrosecondsToTimestamp(window.since);
  }
  if (!Typed(query, "until").empty())
    RETURN_IF_ERROR(SetTime(query, "until", *filter.mutable_until()));
  return filter;
}

StatusOr<Window> WindowOf(const std::string& days) {
  const int64_t count = ParseInteger(days).value_or(0);
  if (count < 1 || count > kMaxDays)
    return Invalid("days must be a whole number from 1 to {}", kMaxDays);
  const int64_t span = count <= kMaxHourlyDays ? kHourMicros : kDayMicros;
  const int64_t now = absl::ToUnixMicros(absl::Now());
  return Window{now - now % span + span - count * kDayMicros, span};
}

std::string AddressTime(int64_t micros) { return TimeText(micros / 1'000'000).substr(0, 16); }

StatusOr<Html> FilterForm(const History::Reader& history, const Query& query,
                          const std::vector<std::string>& more, const Html& extra) {
  ASSIGN_OR_RETURN(Suggestions suggestions, history.Read(RecentNames));
  Html fields;
  for (const std::string name : {"project", "branch", "op", "device"}) {
    Html options;
    for (const std::string& suggestion : suggestions[name])
      options.Add(R"(<option value="{}">)", suggestion);
    fields.Add(
        R"(<label>{0}<input name="{1}" value="{2}" placeholder="any" list="{1}s"></label><datalist id="{1}s">{3}</datalist>)",
        Capitalised(name), name, Param(query, name), options);
  }
  for (const std::string& name : more) {
    fields.Add(R"(<label>{}<input name="{}" value="{}" placeholder="any"></label>)",
               Capitalised(name), name, Param(query, name));
  }
  return Html("<form>{}{}<button>Filter</button></form>", fields, extra);
}

}  // namespace precision
