#include "server/service/comparison/compare.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/report/comparison_text.h"
#include "server/core/report/presentation.h"
#include "server/service/comparison/case_plan.h"
#include "server/service/comparison/change_lists.h"
#include "server/service/comparison/output_change.h"
#include "server/service/comparison/sides.h"

namespace precision {
namespace {

using Change = v1::Comparison::Change;
using enum GrowingLists::Kind;

// Only a few cases are held at a time, and a few reports.
constexpr size_t kReportsAtOnce = 256;
constexpr int64_t kBytesAtOnce = 2 << 20;

struct CaseSides {
  std::string_view key;
  const CaseRefs& refs;
  CaseRuns base = {};
  CaseRuns head = {};
};

// A report, and where it goes.
struct Wanted {
  ReportRef ref;
  CaseRuns* runs;
  int64_t size = 0;
};

class Comparer {
 public:
  Comparer(Database& database, const v1::CompareRequest& request, double min_ratio,
           v1::Comparison& out)
      : database_(database), request_(request), min_ratio_(min_ratio), out_(out) {}

  Status Run(const Cases& cases) {
    for (auto next = cases.begin(); next != cases.end();) {
      const auto first = next;
      Values ids;
      for (; next != cases.end() && ids.size() < kReportsAtOnce; ++next) {
        for (const auto* const side : {&next->second.base, &next->second.head}) {
          for (const ReportRef& ref : *side) ids.emplace_back(ref.id);
        }
      }
      ASSIGN_OR_RETURN(const Rows sizes,
                       database_.QueryIn("SELECT id, size FROM bodies WHERE id", ids));
      sizes_.clear();
      for (const Row& row : sizes) sizes_[row.Integer(0)] = row.Integer(1);
      RETURN_IF_ERROR(RunSome(first, next));
    }
    lists_.Write(out_);
    const bool failed = lists_.count(kNewlyFailing) + lists_.count(kWorse) > 0 ||
                        (!request_.allow_missing() && lists_.count(kMissing) > 0);
    out_.set_verdict(failed ? v1::VERDICT_FAIL : v1::VERDICT_PASS);
    return OkStatus();
  }

 private:
  Status RunSome(Cases::const_iterator next, Cases::const_iterator end) {
    while (next != end) {
      std::deque<CaseSides> batch;
      std::vector<Wanted> wanted;
      for (int64_t bytes = 0; next != end && bytes < kBytesAtOnce; ++next) {
        CaseSides& one = batch.emplace_back(CaseSides{next->first, next->second});
        bytes += Want(one.refs.base, false, one.base, wanted) +
                 Want(one.refs.head, false, one.head, wanted);
      }
      RETURN_IF_ERROR(Load(std::exchange(wanted, {})));
      for (CaseSides& one : batch) {
        if (one.base.Lacks(one.head)) Want(one.refs.base, true, one.base, wanted);
      }
      RETURN_IF_ERROR(Load(wanted));
      for (const CaseSides& one : batch) CompareCase(one);
      RETURN_IF_ERROR(SettleDoubts());
    }
    return OkStatus();
  }

  // Gives the bytes that will have to be held.
  int64_t Want(const std::vector<ReportRef>& refs, bool stale, CaseRuns& runs,
               std::vector<Wanted>& wanted) {
    int64_t bytes = 0;
    for (const ReportRef& ref : refs) {
      if ((ref.age > 0) == stale) wanted.push_back({ref, &runs, sizes_[ref.id]});
      bytes += sizes_[ref.id];
    }
    return bytes;
  }

  Status Load(const std::vector<Wanted>& wanted) {
    v1::CheckReport report;
    for (size_t first = 0; first < wanted.size();) {
      Values ids;
      size_t end = first;
      for (int64_t bytes = 0; end < wanted.size() && bytes < kBytesAtOnce; ++end) {
        ids.emplace_back(wanted[end].ref.id);
        bytes += wanted[end].size;
      }
      ASSIGN_OR_RETURN(
          const Rows rows,
          database_.QueryIn("SELECT id, coalesce(figures, report) FROM bodies WHERE id", ids));
      std::map<int64_t, const std::string*> bodies;
      for (const Row& row : rows) bodies[row.Integer(0)] = &row.Text(1);
      for (; first < end; ++first) {
        const ReportRef& ref = wanted[first].ref;
        // Retention may just have deleted it.
        if (!bodies.contains(ref.id)) continue;
        if (!report.ParseFromString(*bodies[ref.id]))
          return absl::DataLossError("a stored report is damaged");
        report.set_expected(ref.expected);
        wanted[first].runs->Add(report, ref.number, ref.age > 0);
      }
    }
    return OkStatus();
  }

  void CompareCase(const CaseSides& sides) {
    const CasePlan plan = PlanCase(sides.base, sides.head);
    out_.set_shared_count(out_.shared_count() + plan.shared_count);
    const std::vector<std::string_view> subject = Split(sides.key, '\0');
    for (const ListEntry& entry : plan.entries) {
      // A search with no device may stand for its case on several.
      if (entry.head != nullptr && entry.head->device.empty() && !subject[2].empty() &&
          !strays_.emplace(entry.kind, entry.head->report_id, entry.note).second)
        continue;
      Change change = ChangeOf(subject, entry.base, entry.head);
      if (entry.finding != nullptr) *change.mutable_finding() = *entry.finding;
      if (!LeaveOut(change)) List(entry.kind, std::move(change), entry.note);
    }
    for (const CasePlan::Output& output : plan.outputs) {
      const OutputRuns& either = output.head != nullptr ? *output.head : *output.base;
      Change change = ChangeOf(subject, output.base, output.head);
      change.set_output(either.name);
      if (output.has_namesake) change.set_tensor(either.type);
      if (!LeaveOut(change)) CompareOutput(output, std::move(change));
    }
  }

  Change ChangeOf(const std::vector<std::string_view>& subject, const Witness* base,
                  const Witness* head) {
    const Witness& either = head != nullptr ? *head : *base;
    Change change;
    change.set_project(std::string(subject[0]));
    change.set_op(std::string(subject[1]));
    change.set_device(either.device);
    change.set_case_name(either.case_name);
    if (base != nullptr)
      change.set_base_report_id(base->report_id), NoteBuild(base->build, *out_.mutable_base());
    if (head != nullptr)
      change.set_head_report_id(head->report_id), NoteBuild(head->build, *out_.mutable_head());
    return change;
  }

  void List(GrowingLists::Kind kind, Change change, std::string note, double rank = 0) {
    change.set_note(std::move(note));
    lists_.Add(kind, std::move(change), rank);
  }

  // Lists it as left out, if a pattern says so.
  bool LeaveOut(const Change& change) {
    for (const std::string& pattern : request_.skip()) {
      for (const std::string& name :
           {change.op(), change.case_name(), change.output(), ChangeName(change)}) {
        if (!MatchesPattern(pattern, name)) continue;
        List(kLeftOut, change, "by " + pattern);
        return true;
      }
    }
    return false;
  }

  void CompareOutput(const CasePlan::Output& output, Change change) {
    const OutputRuns* const base = output.base;
    const OutputRuns* const head = output.head;
    if (head == nullptr) return List(kMissing, std::move(change), base->type);
    if (base != nullptr) {
      if (std::string how = Loosening(*base, *head); !how.empty())
        List(kLoosened, change, std::move(how));
    }
    if (output.criteria_only) return;
    if (head->failed && (base == nullptr || !base->failed)) {
      return List(kNewlyFailing, std::move(change),
                  (head->diverges_first ? "first divergence: " : "") + head->summary,
                  head->diverges_first ? 1 : 0);
    }
    if (base == nullptr) return List(kAdded, std::move(change), head->summary);
    if (const auto movement = MovementOf(*base, *head, min_ratio_, nullptr))
      return Move(*movement, std::move(change), *head);
    doubts_.push_back({base, head, std::move(change)});
  }

  void Move(const Movement& movement, Change change, const OutputRuns& head) {
    if (movement.direction == 0) return;
    if (!movement.metric.empty())
      change.set_metric(movement.metric), change.set_ratio(movement.ratio);
    const double rank = head.diverges_first ? INFINITY : std::min(movement.ratio, 1e300);
    List(movement.direction > 0 ? kWorse : kBetter, std::move(change), movement.note,
         movement.direction > 0 ? rank : 0);
  }

  // For each output whose error has moved, asks its series whether chance explains that.
  Status SettleDoubts() {
    std::vector<std::vector<std::string>> lines;
    lines.reserve(doubts_.size());
    for (const Doubt& doubt : doubts_) lines.push_back({doubt.base->series});
    RETURN_IF_ERROR(points_.Read(lines, [&](size_t at, std::vector<Points> line) {
      Doubt& doubt = doubts_[at];
      Move(MovementOf(*doubt.base, *doubt.head, min_ratio_, line.data()).value_or(Movement()),
           std::move(doubt.change), *doubt.head);
    }));
    doubts_.clear();
    return OkStatus();
  }

  struct Doubt {
    const OutputRuns* base;
    const OutputRuns* head;
    Change change;
  };

  Database& database_;
  const v1::CompareRequest& request_;
  const double min_ratio_;
  v1::Comparison& out_;
  PointReader points_{database_};
  std::map<int64_t, int64_t> sizes_;
  std::vector<Doubt> doubts_;
  std::set<std::tuple<GrowingLists::Kind, std::string, std::string>> strays_;  // As listed.
  GrowingLists lists_;
};

}  // namespace

StatusOr<v1::Comparison> CompareSides(Database& database, const v1::CompareRequest& request,
                                      double min_ratio) {
  if (request.min_ratio() != 0 && !(request.min_ratio() > 1))
    return Invalid("the least ratio is {}, and must be above 1", request.min_ratio());
  v1::Comparison out;
  ASSIGN_OR_RETURN(const Cases cases, ListCases(database, request, out));
  RETURN_IF_ERROR(
      Comparer(database, request, request.min_ratio() > 1 ? request.min_ratio() : min_ratio, out)
          .Run(cases));
  if (out.shared_count() > 0) return out;
  return Invalid("{} and {} share no case: none has the same project, op, device, case and output",
                 SideText(out.base()), SideText(out.head()));
}

}  // namespace precision
