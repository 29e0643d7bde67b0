#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/junit.h"
#include "client/cli/manifest.h"
#include "client/cli/manifest_page.h"
#include "precision/local_judge.h"
#include "precision/report.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/report/presentation.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

// Once this many cases in a row get no answer, the rest of a manifest is not sent.
constexpr int kMaxOutagesInARow = 16;
constexpr size_t kListedCases = 5;

std::atomic<int> interrupting_signal = 0;

StatusOr<std::unique_ptr<Judge>> MakeJudge(const CheckOptions& options,
                                           const ClientOptions& server) {
  if (!server.address.empty() && !options.policy.empty())
    return Invalid("--policy is for checks without a server, which has its own");
  if (!server.address.empty()) return Client::Create(server);
  if (server.server_paths || server.store_goldens || server.keep_failures)
    return Invalid("--server-paths, --store-goldens and --keep-failures need --server");
  auto judge = std::make_unique<LocalJudge>(options.threads);
  if (!options.policy.empty()) RETURN_IF_ERROR(judge->LoadPolicy(options.policy));
  if (!options.json && options.html.empty() && options.junit.empty()) judge->OnlyForText();
  return judge;
}

StatusOr<v1::CheckReport> Check(const Judge& judge, const CheckOptions& options,
                                const CaseSpec& spec, const Progress& progress = {}) {
  ASSIGN_OR_RETURN(Case what, BuildCase(spec));
  what.request().set_verdict_only(options.verdict_only);
  return judge.Check(what, progress);
}

NamedReport Named(const CaseSpec& spec, StatusOr<v1::CheckReport> outcome,
                  const std::string& fallback) {
  const std::string file = spec.Find("actual").value_or(spec.Find("crashed").value_or(fallback));
  NamedReport named{ValidUtf8(spec.Find("case").value_or(file))};
  if (outcome.ok()) {
    named.report = *std::move(outcome);
  } else {
    if (IsBadInput(outcome.status())) named.report.set_verdict(v1::VERDICT_ERROR);
    named.report.set_error(ValidUtf8(Message(outcome.status())));
    *named.report.mutable_subject() = SubjectOf(spec);
  }
  return named;
}

ExitStatus ExitStatusOf(const NamedReport& named) {
  if (named.FailedAsKnown()) return kPassed;
  const v1::Verdict verdict = named.report.verdict();
  return verdict == v1::VERDICT_PASS    ? kPassed
         : verdict == v1::VERDICT_FAIL  ? kFailed
         : verdict == v1::VERDICT_ERROR ? kBadInput
                                        : kNoAnswer;
}

std::string SomeOf(std::vector<std::string> names) {
  if (names.size() > kListedCases)
    names.erase(names.begin() + kListedCases, names.end() - 1)[0] = "...";
  return Join(names);
}

std::string Summary(const std::vector<NamedReport>& reports) {
  std::array<int, 4> counts = {};
  int known = 0;
  std::vector<std::string> mended;
  std::vector<std::string> blind;
  for (const NamedReport& named : reports) {
    ++(named.FailedAsKnown() ? known : counts.at(ExitStatusOf(named)));
    if (named.PassedUnexpectedly()) mended.push_back(Printable(named.name));
    std::set<std::string> rules;
    for (const v1::PrecisionResult& result : named.report.results()) {
      for (const v1::Finding& finding : result.findings()) {
        if (finding.blind()) rules.insert(finding.rule());
      }
    }
    if (!rules.empty())
      blind.push_back(
          fmt::format("{} ({})", Printable(named.name), Join({rules.begin(), rules.end()})));
  }
  std::string text = fmt::format("{}: {} passed, {} failed, {} had bad input, {} got no answer",
                                 Counted(std::ssize(reports), "case"), counts[kPassed],
                                 counts[kFailed], counts[kBadInput], counts[kNoAnswer]);
  if (known > 0) text += ", " + Counted(known, "known failure");
  if (!blind.empty()) {
    text += fmt::format("\nwarning: a wrong output could pass in {} of them: {}", blind.size(),
                        SomeOf(blind));
  }
  if (!mended.empty()) {
    text += fmt::format("\nwarning: {} passed, so remove known_failure from: {}",
                        Counted(std::ssize(mended), "known failure"), SomeOf(mended));
  }
  return text;
}

std::string Json(const std::vector<NamedReport>& reports) {
  std::vector<std::string> items;
  std::vector<std::string> known;
  std::vector<std::string> mended;
  for (const NamedReport& named : reports) {
    if (named.FailedAsKnown() || named.PassedUnexpectedly()) {
      (named.FailedAsKnown() ? known : mended)
          .push_back(fmt::format(R"({{"index": {}, "case": {}, "reason": {}}})", items.size(),
                                 JsonString(named.name), JsonString(named.known_failure)));
    }
    items.push_back(ToJson(named.report));
  }
  const auto is_plain = [](const NamedReport& named) { return named.known_failure.empty(); };
  return std::ranges::all_of(reports, is_plain)
             ? JsonList("reports", items)
             : JsonLists(
                   {{"reports", items}, {"known_failures", known}, {"unexpected_passes", mended}});
}

std::string Page(const std::vector<NamedReport>& reports) {
  return reports.size() == 1 && reports[0].known_failure.empty()
             ? ReportHtml(reports[0].report)
             : ManifestPage(reports, Summary(reports));
}

// Writes the files that were asked for, and gives the exit status.
ExitStatus Conclude(const CheckOptions& options, const std::vector<NamedReport>& reports) {
  ExitStatus exit = kPassed;
  for (const NamedReport& named : reports) exit = std::max(exit, ExitStatusOf(named));
  const auto save = [&](const std::string& path, auto render) {
    const Status status = path.empty() ? OkStatus() : WriteWholeFile(path, render(reports));
    if (!status.ok()) exit = std::max(exit, Complain(Invalid("{}", Message(status))));
  };
  save(options.junit, JunitXml);
  save(options.html, Page);
  return exit;
}

ExitStatus CheckOne(const CheckOptions& options, StatusOr<v1::CheckReport> outcome) {
  if (outcome.ok()) {
    Print(options.json ? ToJson(*outcome) : ReportText(*outcome, UseColour()));
    if (!outcome->error().empty()) Complain(Invalid("{}", outcome->error()));
  } else {
    Complain(outcome.status());
  }
  // Never freed: the process is about to end, and a report of thousands of outputs takes a while.
  static auto* const kReports = new std::vector<NamedReport>;
  kReports->push_back(Named(options.spec, std::move(outcome), options.manifest));
  return Conclude(options, *kReports);
}

// Keeps a known failure from failing its run or a gate. If the server misses this, those are only
// the stricter, so the case keeps its status.
void MarkExpected(const Judge& judge, v1::CheckReport& report) {
  report.set_expected(true);
  const auto* const client = dynamic_cast<const Client*>(&judge);
  if (client == nullptr || (report.storage() != v1::CheckReport::STORAGE_STORED &&
                            report.storage() != v1::CheckReport::STORAGE_JOURNALED))
    return;
  v1::ExpectFailuresRequest request;
  request.add_request_ids(report.request_id());
  request.set_project(report.subject().project());
  if (const Status marked = client->ExpectFailures(request).status(); !marked.ok()) {
    report.add_notes(
        "the server could not mark it as expected, so it will fail its run and the gate: " +
        ValidUtf8(Message(marked)));
  }
}

// A line for a known failure or a pass with nothing to note, and else the whole report.
std::string CaseText(const NamedReport& named) {
  const std::string line = Printable(ReportLine(named.report) + KnownRemark(named));
  if (named.FailedAsKnown()) {
    std::string text = fmt::format("{} {}: {}\n", Paint("KNOWN", 33, UseColour()),
                                   Printable(CaseTitle(named)), line);
    for (const std::string& note : named.report.notes())
      text += "    note: " + Printable(note) + "\n";
    return text;
  }
  const std::string head = fmt::format("{} {}", PaintedVerdict(named.report.verdict(), UseColour()),
                                       Printable(CaseTitle(named)));
  const auto plain = [](const v1::PrecisionResult& result) {
    return result.verdict() == v1::VERDICT_PASS &&
           std::ranges::count(result.findings(), v1::Finding::OUTCOME_ADVISORY,
                              &v1::Finding::outcome) == 0;
  };
  if (std::ranges::all_of(named.report.results(), plain) &&
      (named.report.notes().empty() || named.report.results().empty()))
    return head + ": " + line + "\n";
  const std::string report = ReportText(named.report, UseColour());
  std::string text = head + Printable(KnownRemark(named)) + "\n";
  for (const std::string_view part : Split(Trim(report), '\n'))
    text.append(part.empty() ? "" : "    ").append(part).append("\n");
  return text;
}

// A server orders builds by their arrival. So each case that names one, and no order, waits for the
// first case of the build before its own: the number of that line, or else its own number.
std::vector<size_t> Predecessors(const std::vector<ManifestLine>& lines) {
  std::map<std::array<std::string, 2>, size_t> latest;
  std::map<std::array<std::string, 3>, std::optional<size_t>> before;
  std::vector<size_t> predecessors(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    const CaseSpec& spec = lines[i].spec;
    predecessors[i] = i;
    if (!lines[i].status.ok() || !spec.Find("build") || spec.Find("build-order")) continue;
    const std::array branch = {spec.Get("project"), spec.Get("branch")};
    const auto [build, is_new] = before.try_emplace({branch[0], branch[1], spec.Get("build")});
    if (is_new && latest.contains(branch)) build->second = latest[branch];
    if (is_new) latest[branch] = i;
    predecessors[i] = build->second.value_or(i);
  }
  return predecessors;
}

// Cases run side by side, and are printed in their order.
std::vector<NamedReport> RunManifest(const Judge& judge, const CheckOptions& options,
                                     const std::vector<ManifestLine>& lines) {
  std::vector<NamedReport> reports(lines.size());
  std::vector<bool> finished(lines.size());
  std::atomic<size_t> next = 0;
  std::atomic<int> outages = 0;
  std::mutex mutex;
  std::condition_variable all_printed;
  std::condition_variable one_finished;
  const std::vector<size_t> predecessors = Predecessors(lines);
  size_t printed = 0;
  ProgressBar bar;
  const auto judge_line = [&](const ManifestLine& line) -> StatusOr<v1::CheckReport> {
    RETURN_IF_ERROR(line.status);
    if (outages >= kMaxOutagesInARow)
      return absl::UnavailableError("not sent, as the service has stopped answering");
    StatusOr<v1::CheckReport> outcome = Check(judge, options, line.spec);
    if (outcome.ok()) outages = 0;
    if (precision::ExitStatusOf(outcome.status()) == kNoAnswer) ++outages;
    return outcome;
  };
  const auto work = [&] {
    for (size_t i = next++; i < lines.size(); i = next++) {
      if (predecessors[i] != i) {
        std::unique_lock lock(mutex);
        one_finished.wait(lock, [&] { return static_cast<bool>(finished[predecessors[i]]); });
      }
      const std::string place = fmt::format("line {}", lines[i].number);
      NamedReport named = Named(lines[i].spec, Within(place, judge_line(lines[i])), place);
      named.known_failure = lines[i].known_failure;
      if (named.FailedAsKnown()) MarkExpected(judge, named.report);
      const std::lock_guard lock(mutex);
      reports[i] = std::move(named);
      finished[i] = true;
      one_finished.notify_all();
      for (; printed < lines.size() && finished[printed]; ++printed) {
        if (options.json) continue;
        bar.Clear();
        Print(CaseText(reports[printed]));
      }
      bar.Show(static_cast<int64_t>(printed), std::ssize(lines));
      if (printed == lines.size()) all_printed.notify_one();
    }
  };
  std::vector<std::jthread> workers(std::min<size_t>(options.jobs, lines.size()));
  for (std::jthread& worker : workers) worker = std::jthread(work);
  for (const int number : {SIGINT, SIGTERM})
    std::signal(number, [](int caught) { interrupting_signal = caught; });
  for (std::unique_lock lock(mutex); printed < lines.size();
       all_printed.wait_for(lock, std::chrono::milliseconds(printed < lines.size() ? 50 : 0))) {
    if (interrupting_signal == 0) continue;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (!finished[i])
        reports[i] = Named(lines[i].spec, absl::CancelledError("the run was interrupted"),
                           fmt::format("line {}", lines[i].number));
    }
    Conclude(options, reports);
    std::fflush(stdout);
    std::signal(interrupting_signal, SIG_DFL);
    std::raise(interrupting_signal);
  }
  workers.clear();
  return reports;
}

}  // namespace

ExitStatus CheckCommand(const CheckOptions& options, const ClientOptions& server) {
  const StatusOr<std::unique_ptr<Judge>> judge = MakeJudge(options, server);
  if (!judge.ok()) return CheckOne(options, judge.status());
  if (options.manifest.empty()) {
    ProgressBar bar;
    auto outcome = Check(**judge, options, options.spec,
                         bar.enabled() ? std::bind_front(&ProgressBar::Show, &bar) : Progress());
    bar.Clear();
    return CheckOne(options, std::move(outcome));
  }
  const StatusOr<std::vector<ManifestLine>> lines = ReadManifest(options.manifest, options.spec);
  if (!lines.ok()) return CheckOne(options, lines.status());
  const std::vector<NamedReport> reports = RunManifest(**judge, options, *lines);
  Print(options.json ? Json(reports) : "\n" + Summary(reports) + "\n");
  return Conclude(options, reports);
}

}  // namespace precision
