#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"
#include "server/core/report/search_page.h"
#include "server/core/report/search_text.h"
#include "server/service/web/filters.h"
#include "server/service/web/nothing_found.h"
#include "server/service/web/views.h"

namespace precision {
namespace {

using OpenFinding = v1::Kernel::OpenFinding;

struct State {
  v1::Kernel::State state;
  const char* name;    // As in an address.
  const char* colour;  // A class of the style sheet.
  int64_t (v1::ListKernelsResponse::*count)() const;
};

constexpr std::array<State, 3> kStates = {
    {{v1::Kernel::STATE_FAILING, "failing", "bad", &v1::ListKernelsResponse::failing_count},
     {v1::Kernel::STATE_INCONCLUSIVE, "inconclusive", "warn",
      &v1::ListKernelsResponse::inconclusive_count},
     {v1::Kernel::STATE_PASSED, "passed", "good", &v1::ListKernelsResponse::passed_count}}};

Html StateBadge(const v1::Kernel& kernel) {
  const auto* const found = std::ranges::find(kStates, kernel.state(), &State::state);
  return found == kStates.end() ? Html()
                                : Html(R"(<span class="badge {}">{}</span>)", found->colour,
                                       absl::AsciiStrToUpper(found->name));
}

Html KernelLink(const v1::Kernel& kernel) {
  return ReportLink(kernel.report().report_id(), OrUnnamed(SubjectLine(kernel.report().subject())));
}

// Empty if the search came to a verdict.
std::string WhyNoVerdict(const v1::Search& search) {
  return search.outcome() == v1::Search::OUTCOME_PASSED ||
                 search.outcome() == v1::Search::OUTCOME_FAILED
             ? ""
             : SearchHeadline(search);
}

Html FindingItem(const v1::Kernel& kernel, const OpenFinding& open) {
  const v1::Search::Finding& finding = open.finding();
  const v1::Subject& subject = kernel.report().subject();
  const auto build = [&](const std::string& name) {
    return BuildLink(subject.project(), subject.branch(), name, CaseQuery(subject));
  };
  Html since = open.first_build().empty() ? Html("since {}", Time(open.first_seen_time().seconds()))
                                          : Html("since build {}", build(open.first_build()));
  // A search that ends early leaves it open without having seen it.
  if (!open.last_build().empty() && open.last_build() != subject.build())
    since.Add(", last seen at {}", build(open.last_build()));
  if (!finding.report_id().empty())
    since.Add(" &middot; {}", ReportLink(finding.report_id(), "failing trial"));
  return Html("<li>{} <small>{}</small>{}</li>", ReportLink(open.report_id(), finding.condition()),
              since, HowToRepeat(finding.command(), finding.replay()));
}

// The first few that are not known are in view. The others, and the known ones, are folded away.
Html Findings(const v1::Kernel& kernel) {
  constexpr int64_t kInView = 4;
  struct List {
    Html items;
    int64_t count = 0;
  };
  List shown;
  List more;
  List known;
  for (const OpenFinding& open : kernel.findings()) {
    List& list = open.finding().known() ? known : shown.count < kInView ? shown : more;
    list.items += FindingItem(kernel, open);
    ++list.count;
  }
  Html html = shown.count > 0 ? Html(R"(<ul class="findings">{}</ul>)", shown.items) : Html();
  for (const auto& [list, noun] : {std::pair(&more, "more finding"), {&known, "known finding"}}) {
    if (list->count == 0) continue;
    html.Add(R"(<details><summary>{}</summary><ul class="findings">{}</ul></details>)",
             Counted(list->count, noun), list->items);
  }
  return html;
}

Html KernelSection(const v1::Kernel& kernel) {
  const v1::Subject& subject = kernel.report().subject();
  const v1::Search& search = kernel.search();
  Html last("Last searched {} UTC", Time(kernel.report().create_time().seconds()));
  if (!subject.branch().empty()) last.Add(" on <b>{}</b>", subject.branch());
  if (!subject.build().empty()) last.Add(" at {}", BuildName(subject.build()));
  std::vector<std::string> coverage = {ReachText(search.coverage()),
                                       SharpnessText(search.coverage())};
  std::erase(coverage, "");
  if (!coverage.empty()) last.Add(": {}", Join(coverage, "; "));
  Html body(R"(<h3>{} {}</h3><p class="quiet">{}.</p>)", StateBadge(kernel), KernelLink(kernel),
            last);
  if (const std::string why = WhyNoVerdict(search); !why.empty()) {
    body.Add(R"(<p class="warn">{}</p>{})", Capitalised(why),
             HowToRepeat(search.last_command(), search.last_replay()));
  }
  return Html(R"(<section class="kernel">{}{}</section>)", body.WithBreaks(), Findings(kernel));
}

Html Counts(const v1::ListKernelsResponse& page, const Query& query) {
  Html items;
  for (const State& state : kStates) {
    items += Count(Capitalised(state.name), (page.*state.count)(),
                   Url("kernels", With(query, {{"state", state.name}})));
  }
  items += Count("All kernels", KernelCount(page), Url("kernels", With(query, {{"state", ""}})));
  return CountsCard(items);
}

}  // namespace

int64_t KernelCount(const v1::ListKernelsResponse& page) {
  return page.failing_count() + page.inconclusive_count() + page.passed_count();
}

StatusOr<v1::ListKernelsResponse> Kernels(const Visit& visit, const Query& query, int most) {
  v1::ListKernelsRequest request;
  *request.mutable_filter() = SeriesFilterOf(query);
  request.set_page_size(most);
  request.set_page_token(Param(query, "page"));
  if (const std::string name = Param(query, "state"); !name.empty()) {
    const auto* const found = std::ranges::find(kStates, name, &State::name);
    if (found == kStates.end()) return Invalid("state must be one of {}", JoinNames(kStates));
    request.add_states(found->state);
  }
  return visit.history.ListKernels(request);
}

Html OpenFindingsTable(const v1::ListKernelsResponse& page) {
  HtmlTable table({"Kernel", "Branch", "What is wrong", "Since build"});
  for (const v1::Kernel& kernel : page.kernels()) {
    const v1::Subject& subject = kernel.report().subject();
    const int64_t open = std::ranges::count(
        kernel.findings(), false, [](const OpenFinding& one) { return one.finding().known(); });
    if (open > 0) {
      const OpenFinding& first = kernel.findings(0);
      table.AddRow(
          KernelLink(kernel), subject.branch(),
          first.finding().condition() + (open > 1 ? fmt::format(" (and {} more)", open - 1) : ""),
          BuildName(first.first_build()));
    } else if (kernel.state() == v1::Kernel::STATE_FAILING) {
      table.AddRow(KernelLink(kernel), subject.branch(), kernel.report().message(), "");
    }
  }
  return table.Finish();
}

StatusOr<View> KernelsView(const Visit& visit, const Query& query) {
  constexpr int kKernelsAPage = 50;
  ASSIGN_OR_RETURN(const v1::ListKernelsResponse page, Kernels(visit, query, kKernelsAPage));
  if (KernelCount(page) == 0) {
    ASSIGN_OR_RETURN(Html why, WhyNothingMatches(visit, query));
    return View{"Kernels",
                why += Card("No kernel has been searched here",
                            Html("<p>A kernel appears once <code>check_kernel</code> or "
                                 "<code>precision search</code> has searched it with this server. "
                                 "Ordinary checks are under {}.</p>",
                                 Link("reports", Retyped(query), "Reports")))};
  }
  Html list;
  for (const v1::Kernel& kernel : page.kernels()) list += KernelSection(kernel);
  if (list.empty()) list.Add(R"(<p class="empty">None.</p>)");
  const std::string state = Param(query, "state");
  return View{"Kernels",
              Counts(page, query) +=
              Card(state.empty() ? "Kernels, failing ones first" : Capitalised(state) + " kernels",
                   list += NextPage("kernels", query, page.next_page_token()))};
}

}  // namespace precision
