#include "server/service/history/compare.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/report/presentation.h"
#include "server/service/history/drift.h"
#include "server/service/history/points.h"
#include "server/service/history/sides.h"

namespace precision {
namespace {

using Change = v1::Comparison::Change;

constexpr size_t kMaxListBytes = 500 << 10;
constexpr size_t kUsed = 1;
constexpr size_t kLargest = 2;

Change ChangeOf(const OutputKey& key, const OutputRuns* base, const OutputRuns* head,
                std::string note) {
  Change change;
  change.set_project(key[0]);
  change.set_op(key[1]);
  change.set_device((head != nullptr ? head : base)->device);
  change.set_case_name(key[3]);
  change.set_output(key[4]);
  change.set_note(std::move(note));
  if (base != nullptr) change.set_base_report_id(base->report_id);
  if (head != nullptr) change.set_head_report_id(head->report_id);
  return change;
}

// Whether the head failed in a way that leaves this output without a counterpart: its case had bad
// input, or it has another shape.
bool FailsInstead(OutputKey key, const Outputs& head) {
  key[5].clear();
  for (auto at = head.lower_bound(key);
       at != head.end() && std::equal(key.begin(), key.end() - 1, at->first.begin()); ++at) {
    if (at->second.failed) return true;
  }
  key[4].clear();
  return head.contains(key);
}

class Comparer {
 public:
  Comparer(Database& database, double min_ratio) : database_(database), min_ratio_(min_ratio) {}

  Status Run(const Outputs& base, const Outputs& head) {
    for (const auto& [key, runs] : head) {
      const auto found = base.find(key);
      const OutputRuns* const before = found != base.end() ? &found->second : nullptr;
      const bool newly_failing = runs.failed && (before == nullptr || !before->failed);
      if (newly_failing)
        lists_["newly_failing"].push_back(ChangeOf(key, before, &runs, runs.summary));
      if (before == nullptr && !runs.failed)
        lists_["added"].push_back(ChangeOf(key, nullptr, &runs, runs.summary));
      if (before == nullptr) continue;
      ++shared_;
      const ChangedCriteria criteria = CriteriaChange(before->criteria, runs.criteria);
      if (criteria.loosened)
        lists_["loosened"].push_back(ChangeOf(key, before, &runs, criteria.text));
      if (!newly_failing) RETURN_IF_ERROR(CompareFigures(key, *before, runs, criteria));
    }
    for (const auto& [key, runs] : base) {
      if (head.contains(key)) continue;
      // Bad input in the base stands for outputs that are not known, and that the head may have.
      const auto next = head.lower_bound(key);
      const bool mended = key[4].empty() && next != head.end() &&
                          std::equal(key.begin(), key.begin() + 4, next->first.begin());
      if (mended || FailsInstead(key, head)) {
        ++shared_;
      } else {
        lists_["missing"].push_back(ChangeOf(key, &runs, nullptr, key[5]));
      }
    }
    return OkStatus();
  }

  void Write(bool allow_missing, v1::Comparison& out) {
    std::ranges::stable_sort(lists_["worse"], std::greater(), &Change::ratio);
    const bool failed = !lists_["newly_failing"].empty() || !lists_["worse"].empty() ||
                        (!allow_missing && !lists_["missing"].empty());
    out.set_verdict(failed ? v1::VERDICT_FAIL : v1::VERDICT_PASS);
    out.set_shared_count(shared_);
    for (const auto& [name, list] : {std::pair("newly_failing", out.mutable_newly_failing()),
                                     {"worse", out.mutable_worse()},
                                     {"better", out.mutable_better()},
                                     {"missing", out.mutable_missing()},
                                     {"added", out.mutable_added()},
                                     {"loosened", out.mutable_loosened()}}) {
      (*out.mutable_counts())[name] = std::ssize(lists_[name]);
      size_t bytes = 0;
      for (Change& change : lists_[name]) {
        if ((bytes += change.ByteSizeLong()) <= kMaxListBytes) *list->Add() = std::move(change);
      }
    }
  }

 private:
  // The base's series up to its own build.
  StatusOr<std::vector<BuildPoint>> RecentPoints(const OutputRuns& base) const {
    ASSIGN_OR_RETURN(const std::string series, StoredSeriesKey(database_, base.series));
    ASSIGN_OR_RETURN(std::vector<BuildPoint> points, ReadPoints(database_, series));
    const auto own = std::ranges::find(points, base.build,
                                       [](const BuildPoint& point) { return point.shown.build(); });
    if (own != points.end()) points.erase(own + 1, points.end());
    return points;
  }

  Status CompareFigures(const OutputKey& key, const OutputRuns& base, const OutputRuns& head,
                        const ChangedCriteria& criteria) {
    std::optional<std::vector<BuildPoint>> points;
    std::optional<Change> better;
    if (base.failed && !head.failed) better = ChangeOf(key, &base, &head, "it failed in the base");
    const std::array<Track, 3> kinds = TracksOf({}, 0);
    for (size_t metric = 0; metric < kinds.size(); ++metric) {
      const std::optional<double> before = base.figures[metric].Mean();
      const std::optional<double> after = head.figures[metric].Mean();
      if (!before || !after || (metric == kUsed && !criteria.text.empty())) continue;
      const double ratio = *before > 0 ? *after / *before : *after > 0 ? INFINITY : 1;
      // With a looser tolerance, what the base's would have failed is worse too.
      const bool hidden = metric == kLargest && criteria.loosened && !base.failed &&
                          base.figures[kUsed].Mean().value_or(0) * ratio > 1;
      const double least = min_ratio_ * kinds[metric].caution;
      if (!hidden && DirectionOfChange({}, *before, *after, least) == 0) continue;
      if (!points) {
        ASSIGN_OR_RETURN(points, RecentPoints(base));
      }
      const int direction = DirectionOfChange(TracksOf(*points, 0)[metric].values, *before, *after,
                                              hidden ? std::min(ratio, least) : least);
      if (direction == 0 || (direction < 0 && (better || metric != 0))) continue;
      const auto text = metric == kUsed ? Percent : Brief;
      Change change = ChangeOf(
          key, &base, &head,
          fmt::format("{} went from {} to {}", kinds[metric].metric, text(*before), text(*after)));
      change.set_metric(kinds[metric].metric);
      change.set_ratio(ratio);
      if (direction > 0) {
        lists_["worse"].push_back(std::move(change));
        return OkStatus();
      }
      better = std::move(change);
    }
    if (better && !(criteria.loosened && better->metric().empty()))
      lists_["better"].push_back(*std::move(better));
    return OkStatus();
  }

  Database& database_;
  const double min_ratio_;
  std::map<std::string_view, std::vector<Change>> lists_;
  int64_t shared_ = 0;
};

}  // namespace

StatusOr<v1::Comparison> CompareSides(Database& database, const v1::CompareRequest& request,
                                      double min_ratio) {
  v1::Comparison out;
  *out.mutable_base() = request.base();
  *out.mutable_head() = request.head();
  const bool across_devices = !request.base().device().empty() || !request.head().device().empty();
  ASSIGN_OR_RETURN(Outputs base, Within("the base", ReadSide(database, request.filter(),
                                                             across_devices, *out.mutable_base())));
  ASSIGN_OR_RETURN(Outputs head, Within("the head", ReadSide(database, request.filter(),
                                                             across_devices, *out.mutable_head())));
  SpellAlike(base, head);
  SpellAlike(head, base);
  Comparer comparer(database, min_ratio);
  RETURN_IF_ERROR(comparer.Run(base, head));
  comparer.Write(request.allow_missing(), out);
  if (out.shared_count() > 0) return out;
  return Invalid("{} and {} share no case: none has the same project, op, device, case and output",
                 SideText(out.base()), SideText(out.head()));
}

}  // namespace precision
