#include "server/service/comparison/case_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace precision {
namespace {

using enum GrowingLists::Kind;

// One of the head's searches, and the lists that it has entries in.
struct Verdicts {
  const SearchRuns* search;
  std::set<GrowingLists::Kind> kinds = {};
};

class Planner {
 public:
  Planner(const CaseRuns& base, const CaseRuns& head)
      : head_(head),
        pairs_(CaseRuns::Match(base, head)),
        searches_(CaseRuns::MatchSearches(base, head)) {
    for (const auto& [before, after] : pairs_) {
      if (after != nullptr && after->failed && before == nullptr)
        fails_instead_.insert(after->name);
      head_has_any_ = head_has_any_ || after != nullptr;
      const OutputRuns& either = after != nullptr ? *after : *before;
      ++namesakes_[{either.case_name, either.name}];
    }
  }

  CasePlan Plan() && {
    for (const auto& [base, head] : searches_) {
      if (head != nullptr) PlanSearch(base, *head);
    }
    for (const auto& [base, head] : searches_) {
      if (head == nullptr) PlanLostSearch(*base);
    }
    for (const auto& [base, head] : pairs_) {
      if (base != nullptr && head != nullptr) ++plan_.shared_count;
      head != nullptr ? PlanOutput(base, *head) : PlanLostOutput(*base);
    }
    if (shares_search_) plan_.shared_count = std::max<int64_t>(plan_.shared_count, 1);
    return std::move(plan_);
  }

 private:
  void PlanSearch(const SearchRuns* base, const SearchRuns& head) {
    std::vector<const Witness*> unkeyed;
    bool is_new = base == nullptr;
    for (const auto& [before, after] : pairs_) {
      if (before == nullptr || (after != nullptr ? after : before)->number != head.number) continue;
      is_new = false;
      if (before->found_by_search) unkeyed.push_back(before);
    }
    std::vector<ListEntry> entries = SearchChanges(base, head, unkeyed);
    if (is_new && entries.empty())
      entries.push_back({kAdded, nullptr, &head.latest, head.latest.summary});
    Verdicts& verdicts = verdicts_[head.number] = {&head};
    for (ListEntry& entry : entries) {
      verdicts.kinds.insert(entry.kind);
      plan_.entries.push_back(std::move(entry));
    }
    // Its test has ended here, and so has the case as a whole.
    if (verdicts.kinds.contains(kNewlyFailing) ||
        (head.expected && (base == nullptr || !base->raised)))
      fails_instead_.insert("");
    head_has_any_ = true;
    shares_search_ = shares_search_ || !is_new;
  }

  void PlanLostSearch(const SearchRuns& base) {
    lost_searches_.insert(base.number);
    if (fails_instead_.contains("") || head_.Expects(base.number)) {
      shares_search_ = true;
      return;
    }
    plan_.entries.push_back({kMissing, &base.latest, nullptr, "its search"});
  }

  const Verdicts* VerdictsAt(int number) const {
    const auto found = verdicts_.find(number);
    return found != verdicts_.end() ? &found->second : nullptr;
  }

  void PlanOutput(const OutputRuns* base, const OutputRuns& head) {
    const Verdicts* const own = head.is_trial ? VerdictsAt(head.number) : nullptr;
    if (own == nullptr) return Compare(base, &head);
    const bool clean = own->search->clean();
    if (base == nullptr) {
      if (clean && (head.failed || own->kinds.empty())) Compare(base, &head);
      return;
    }
    // The ordinary trial is the same for every seed, so if it alone has turned, that is news.
    const bool brought =
        !clean && (own->kinds.contains(kNewlyFailing) || own->kinds.contains(kAdded));
    const bool said = head.failed ? own->search->expected || (brought && !base->failed)
                                  : base->failed && own->kinds.contains(kBetter);
    Compare(base, &head, said);
  }

  // A crash or bad input stands for outputs that are not known, and that the other side may have.
  void PlanLostOutput(const OutputRuns& base) {
    if (base.is_trial && lost_searches_.contains(base.number)) return;
    const Verdicts* const own = VerdictsAt(base.number);
    const bool accounted_for = base.name.empty() ? head_has_any_
                                                 : fails_instead_.contains("") ||
                                                       fails_instead_.contains(base.name) ||
                                                       (own != nullptr && !own->search->clean());
    if (!accounted_for && !head_.Expects(base.number)) return Compare(&base, nullptr);
    ++plan_.shared_count;
    if (const Witness* const mended = base.name.empty() ? MendedIn(base, own) : nullptr)
      plan_.entries.push_back({kBetter, &base, mended, "mended: " + base.summary});
  }

  // The head's report that shows a crash, bad input or an unkeyed finding to be gone. Null if none
  // does, or if another entry says as much.
  const Witness* MendedIn(const OutputRuns& failure, const Verdicts* own) const {
    if (own != nullptr && (!own->search->clean() || !own->kinds.empty() ||
                           (failure.found_by_search && !own->search->conclusive)))
      return nullptr;
    const Witness* mended = own != nullptr ? &own->search->latest : nullptr;
    for (const auto& [base, head] : pairs_) {
      if (head == nullptr || head->number != failure.number) continue;
      if (head->failed || (base != nullptr && base->failed)) return nullptr;
      if (mended == nullptr) mended = head;
    }
    return mended;
  }

  void Compare(const OutputRuns* base, const OutputRuns* head, bool criteria_only = false) {
    const OutputRuns& either = head != nullptr ? *head : *base;
    plan_.outputs.push_back(
        {base, head, namesakes_[{either.case_name, either.name}] > 1, criteria_only});
  }

  const CaseRuns& head_;
  const std::vector<CaseRuns::Pair> pairs_;
  const std::vector<CaseRuns::SearchPair> searches_;
  // The names under which the head newly fails, where the empty one is the case as a whole.
  std::set<std::string_view> fails_instead_;
  std::map<std::pair<std::string_view, std::string_view>, int> namesakes_;
  std::map<int, Verdicts> verdicts_;  // By the search's number.
  std::set<int> lost_searches_;
  bool head_has_any_ = false;
  bool shares_search_ = false;
  CasePlan plan_;
};

}  // namespace

CasePlan PlanCase(const CaseRuns& base, const CaseRuns& head) { return Planner(base, head).Plan(); }

}  // namespace precision
