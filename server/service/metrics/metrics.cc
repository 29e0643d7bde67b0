#include "server/service/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "precision/version.h"
#include "server/core/base/mutex.h"
#include "server/core/base/text.h"
#include "server/core/kernels/kernels.h"
#include "server/core/standards/standard.h"
#include "server/core/tensor/dtype.h"

namespace precision {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;
using Labels = std::map<std::string, std::string>;
using Buckets = Histogram::BucketBoundaries;

constexpr size_t kPassRatioWindow = 100;
constexpr std::array<const char*, 3> kVerdicts = {"pass", "fail", "error"};
constexpr std::array<std::pair<v1::Search::Outcome, const char*>, 5> kOutcomes = {{
    {v1::Search::OUTCOME_PASSED, "passed"},
    {v1::Search::OUTCOME_FAILED, "failed"},
    {v1::Search::OUTCOME_INCONCLUSIVE, "inconclusive"},
    {v1::Search::OUTCOME_BAD_INPUT, "bad_input"},
    {v1::Search::OUTCOME_ABORTED, "aborted"},
}};

const Buckets kErrorBuckets = {0,    1e-12, 1e-10, 1e-8, 1e-7, 1e-6, 1e-5, 3e-5, 1e-4,
                               3e-4, 1e-3,  3e-3,  1e-2, 3e-2, 0.1,  1,    10,   1e3};
// Closer together just under 1, where the alert on a nearly used tolerance looks.
const Buckets kToleranceBuckets = {0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4,
                                   0.6,   0.8,   1,    2,    10,  100};
const Buckets kSecondsBuckets = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1,
                                 0.3,  1,    3,    10,   30,   100,  300};

const Buckets kRatioBuckets = {1.0001, 1.001, 1.003, 1.01, 1.02, 1.03, 1.05, 1.1, 1.2, 1.5, 2, 10};

constexpr std::array<std::array<const char*, 2>, 6> kHistograms = {{
    {"tolerance_used_ratio", "How close each output came to failing, where 1 is the limit."},
    {"max_abs_error", "The largest absolute error of each output."},
    {"max_rel_error", "The largest relative error of each output."},
    {"mean_rel_error", "The mean relative error of each output."},
    {"rmse", "The root mean square error of each output."},
    {"abs_error_balance", "The size of the mean signed error of each output."},
}};

// In the order of kHistograms; NaN where there is none.
std::array<double, 6> Observations(const v1::PrecisionResult& result) {
  const v1::ErrorStats& stats = result.actual();
  return {result.has_tolerance_used() ? result.tolerance_used() : NAN,
          stats.has_max_abs_error() ? stats.max_abs_error() : NAN,
          stats.has_max_rel_error() ? stats.max_rel_error() : NAN,
          stats.has_mean_rel_error() ? stats.mean_rel_error() : NAN,
          stats.has_rmse() ? stats.rmse() : NAN,
          stats.has_error_balance() ? std::abs(stats.error_balance()) : NAN};
}

size_t VerdictIndex(v1::Verdict verdict) {
  return verdict == v1::VERDICT_PASS ? 0 : verdict == v1::VERDICT_FAIL ? 1 : 2;
}

Labels With(Labels labels, const char* name, std::string value) {
  labels.emplace(name, std::move(value));
  return labels;
}

struct OutputSeries {
  std::array<Counter*, 2> verdicts = {};
  std::array<Histogram*, kHistograms.size()> histograms = {};
  std::vector<std::pair<const Figure*, Histogram*>> figures = {};
};

struct SubjectSeries {
  Labels labels;
  std::array<Counter*, 3> verdicts = {};
  Gauge* pass_ratio = nullptr;  // It comes with the first check, as 0 would say that all failed.
  std::map<v1::Search::Outcome, Counter*> searches;
  std::bitset<kPassRatioWindow> recent_passes;
  size_t recent = 0;
  // By dtype and standard, which come from tables and so are bounded.
  std::map<std::pair<std::string, std::string>, OutputSeries> outputs;
};

using SubjectKey = std::array<std::string, 3>;
const SubjectKey kOther = {"other", "other", "other"};

Labels LabelsOf(const SubjectKey& key) {
  return {{"project", key[0]}, {"op", key[1]}, {"device", key[2]}};
}

// Gauges that are counted anew for each scrape. One that is no longer named falls to 0.
class SubjectGauges {
 public:
  explicit SubjectGauges(Family<Gauge>& family, Labels more = {})
      : family_(family), more_(std::move(more)) {}

  void Reset() {
    for (const auto& [key, gauge] : gauges_) gauge->Set(0);
  }

  void Add(SubjectKey key, int64_t count, int64_t max_label_sets) {
    if (!gauges_.contains(key) && std::ssize(gauges_) >= max_label_sets) key = kOther;
    Gauge*& gauge = gauges_[key];
    if (gauge == nullptr) {
      Labels labels = LabelsOf(key);
      labels.insert(more_.begin(), more_.end());
      gauge = &family_.Add(labels);
    }
    gauge->Increment(static_cast<double>(count));
  }

 private:
  Family<Gauge>& family_;
  const Labels more_;
  std::map<SubjectKey, Gauge*> gauges_;
};

}  // namespace

struct Metrics::State {
  template <typename T>
  Family<T>& Declare(prometheus::detail::Builder<T> builder, const std::string& name,
                     const std::string& help) {
    return builder.Name("precision_" + name).Help(help).Register(registry);
  }
  Family<Counter>& Counters(const std::string& name, const std::string& help) {
    return Declare(prometheus::BuildCounter(), name, help);
  }
  Family<Gauge>& Gauges(const std::string& name, const std::string& help) {
    return Declare(prometheus::BuildGauge(), name, help);
  }

  SubjectSeries& SeriesOf(const v1::Subject& subject, bool of_trial)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    SubjectKey key = {subject.project(), subject.op(), subject.device()};
    if (const auto found = subjects.find(key); found != subjects.end()) return found->second;
    if (std::ssize(subjects) >= max_label_sets || samples >= max_samples) {
      if (!of_trial) folded.Increment();
      key = kOther;
    }
    const auto [place, added] = subjects.try_emplace(key);
    SubjectSeries& series = place->second;
    if (!added) return series;
    series.labels = LabelsOf(key);
    samples += std::ssize(kVerdicts) + 1;
    for (size_t i = 0; i < kVerdicts.size(); ++i) {
      series.verdicts[i] = &checks.Add(With(series.labels, "verdict", kVerdicts[i]));
    }
    return series;
  }

  bool Counts(const std::string& branch) const {
    return branches.empty() || branch.empty() ||
           std::ranges::any_of(branches, [&](const std::string& pattern) {
             return MatchesPattern(pattern, branch);
           });
  }

  void RecordVerdict(SubjectSeries& series, v1::Verdict verdict)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    series.verdicts.at(VerdictIndex(verdict))->Increment();
    series.recent_passes <<= 1;
    series.recent_passes[0] = verdict == v1::VERDICT_PASS;
    series.recent = std::min(series.recent + 1, kPassRatioWindow);
    if (series.pass_ratio == nullptr) series.pass_ratio = &pass_ratio.Add(series.labels);
    series.pass_ratio->Set(static_cast<double>(series.recent_passes.count()) /
                           static_cast<double>(series.recent));
  }

  void RecordSearch(SubjectSeries& series, v1::Search::Outcome outcome)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    if (series.searches.empty()) {
      const Labels labels = samples < max_samples ? series.labels : LabelsOf(kOther);
      samples += std::ssize(kOutcomes);
      for (const auto& [one, name] : kOutcomes)
        series.searches[one] = &searches.Add(With(labels, "outcome", name));
    }
    if (const auto found = series.searches.find(outcome); found != series.searches.end())
      found->second->Increment();
  }

  // Pull requests may name any op, and must not use up the label sets of the branches that count.
  void RecordOtherBranch(const v1::CheckReport& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::string project = report.subject().project();
    if (std::ssize(other_branch_projects) >= max_label_sets &&
        !other_branch_projects.contains(project))
      project = kOther[0];
    other_branch_projects.insert(project);
    other_branch_checks
        .Add({{"project", project}, {"verdict", kVerdicts.at(VerdictIndex(report.verdict()))}})
        .Increment();
  }

  OutputSeries& SeriesOf(SubjectSeries& subject, const v1::PrecisionResult& result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const std::string& standard = result.criteria().standard();
    const auto [place, added] = subject.outputs.try_emplace({result.dtype(), standard});
    OutputSeries& series = place->second;
    if (!added) return series;
    const auto labels_below = [&](int64_t limit, int64_t now) {
      return With(now < limit ? subject.labels : LabelsOf(kOther), "dtype", result.dtype());
    };
    Labels labels = labels_below(max_samples, samples);
    samples += std::ssize(series.verdicts);
    for (size_t i = 0; i < series.verdicts.size(); ++i) {
      series.verdicts[i] =
          &outputs.Add(With(With(labels, "standard", standard), "verdict", kVerdicts[i]));
    }
    if (standard.empty()) return series;
    // A set of histograms costs as much as twenty subjects' counters, which the alerts need more.
    if (!observed.contains(labels)) labels = labels_below(max_samples * 3 / 4, samples);
    if (observed.insert(labels).second)
      samples += std::ssize(kHistograms) * (std::ssize(kErrorBuckets) + 3);
    for (size_t i = 0; i < histograms.size(); ++i) {
      series.histograms[i] =
          &histograms[i]->Add(labels, i == 0 ? kToleranceBuckets : kErrorBuckets);
    }
    for (const Figure& figure : StandardNamed(standard).figures) {
      const Buckets& buckets = figure.is_ratio ? kRatioBuckets : kErrorBuckets;
      Family<Histogram>& family = *figure_histograms.at(&figure);
      if (!family.Has(labels)) samples += std::ssize(buckets) + 3;
      series.figures.emplace_back(&figure, &family.Add(labels, buckets));
    }
    return series;
  }

  void RecordResult(SubjectSeries& subject, const v1::PrecisionResult& result, bool of_trial)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const std::string& standard = result.criteria().standard();
    if (standard.empty() && result.verdict() != v1::VERDICT_FAIL) return;  // It was not judged.
    const OutputSeries& series = SeriesOf(subject, result);
    const auto values = Observations(result);
    for (size_t i = 0; i < values.size(); ++i) {
      // One NaN or infinity would spoil a histogram's sum for good, and so could a sum of giants.
      if (values[i] < 1e290) series.histograms[i]->Observe(values[i]);
    }
    for (const auto& [figure, histogram] : series.figures) {
      if (const double value = figure->In(result).value_or(NAN); value < 1e290)
        histogram->Observe(value);
    }
    if (of_trial) return;
    series.verdicts.at(VerdictIndex(result.verdict()))->Increment();
    for (const v1::Finding& finding : result.findings()) {
      if (finding.outcome() != v1::Finding::OUTCOME_VIOLATED) continue;
      violations.Add({{"standard", standard}, {"rule", finding.rule()}}).Increment();
    }
  }

  void RecordBytes(const v1::PrecisionResult& result) {
    if (result.criteria().standard().empty()) return;  // It was not compared.
    for (const v1::Input& input : result.inputs()) {
      const int bits = DtypeNamed(input.dtype()).bits;
      compared_bytes.Increment(static_cast<double>(result.element_count()) * bits / 8);
    }
  }

  prometheus::Registry registry;
  Family<Counter>& checks = Counters("checks_total", "Checks by verdict; error means bad input.");
  Family<Gauge>& pass_ratio =
      Gauges("pass_ratio", "The share of passes among the latest 100 checks.");
  Family<Counter>& other_branch_checks =
      Counters("other_branch_checks_total", "Checks of branches that the pass rates leave out.");
  Family<Counter>& searches = Counters("searches_total", "Searches that have ended, by outcome.");
  Family<Counter>& outputs = Counters("outputs_total", "Judged outputs by verdict.");
  Family<Counter>& violations = Counters("rule_violations_total", "Broken rules.");
  Family<Counter>& rpcs = Counters("rpcs_total", "Finished calls by status code.");
  Family<Histogram>& rpc_seconds =
      Declare(prometheus::BuildHistogram(), "rpc_duration_seconds", "How long calls took.");
  Counter& compared_bytes = Counters("compared_bytes_total", "Bytes of tensors compared.").Add({});
  Counter& folded =
      Counters("folded_checks_total", "Checks counted under the labels other.").Add({});
  Counter& unstored = Counters("unstored_reports_total", "Reports that the history lost.").Add({});
  Gauge& active = Gauges("active_checks", "Checks that are running.").Add({});
  Gauge& buffered = Gauges("buffered_bytes", "Bytes waiting in memory to be compared.").Add({});
  Gauge& spooled = Gauges("spooled_bytes", "Bytes waiting on disk to be compared.").Add({});
  Gauge& claimed =
      Gauges("claimed_bytes", "Memory held for messages, headers, bands, sorts and results.")
          .Add({});
  Gauge& journal = Gauges("journal_bytes", "Reports waiting on disk for the database.").Add({});
  SubjectGauges open_drifts{Gauges("open_drifts", "Series whose error has drifted upward.")};
  Family<Gauge>& findings =
      Gauges("open_findings", "Findings that no search has shown to be gone.");
  SubjectGauges open_findings{findings, {{"known", "false"}}};
  SubjectGauges known_findings{findings, {{"known", "true"}}};
  Family<Gauge>& endless =
      Gauges("unfinished_searches", "Kernels whose latest search has not come to its end.");
  SubjectGauges unfinished{endless, {{"outcome", "unfinished"}}};
  SubjectGauges aborted{endless, {{"outcome", "aborted"}}};
  std::array<Family<Histogram>*, kHistograms.size()> histograms = {};
  std::map<const Figure*, Family<Histogram>*> figure_histograms;

  Mutex mutex;
  int64_t max_label_sets = 0;
  int64_t max_samples = 0;
  std::vector<std::string> branches;
  int64_t samples ABSL_GUARDED_BY(mutex) = 0;
  int64_t dropped_reports ABSL_GUARDED_BY(mutex) = 0;
  std::set<Labels> observed ABSL_GUARDED_BY(mutex);  // Those that have histograms.
  std::map<SubjectKey, SubjectSeries> subjects ABSL_GUARDED_BY(mutex);
  std::set<std::string> other_branch_projects ABSL_GUARDED_BY(mutex);
  // By method, which is a string literal, and code.
  std::map<std::pair<std::string_view, std::string>, std::pair<Counter*, Histogram*>> rpc_series
      ABSL_GUARDED_BY(mutex);
};

Metrics::Metrics(int64_t max_label_sets, int64_t max_samples, std::vector<std::string> branches)
    : state_(std::make_unique<State>()) {
  state_->branches = std::move(branches);
  state_->max_samples = max_samples;
  state_->Gauges("start_time_seconds", "When this server started.").Add({}).SetToCurrentTime();
  state_->max_label_sets = max_label_sets;
  for (size_t i = 0; i < kHistograms.size(); ++i) {
    state_->histograms[i] =
        &state_->Declare(prometheus::BuildHistogram(), kHistograms[i][0], kHistograms[i][1]);
  }
  for (const Standard& standard : AllStandards()) {
    for (const Figure& figure : standard.figures) {
      state_->figure_histograms[&figure] = &state_->Declare(
          prometheus::BuildHistogram(), fmt::format("{}_{}", standard.name, figure.rule),
          std::string(figure.description));
    }
  }
  state_->Gauges("build_info", "Always 1; the labels describe the server.")
      .Add(
          {{"version", std::string(kVersion)}, {"simd_target", std::string(kernels::TargetName())}})
      .Set(1);
}

Metrics::~Metrics() = default;

void Metrics::RecordCheck(const v1::CheckReport& report) {
  const v1::Subject& subject = report.subject();
  const bool is_trial = !report.has_search() && !subject.search_id().empty();
  const Lock lock(state_->mutex);
  for (const v1::PrecisionResult& result : report.results()) state_->RecordBytes(result);
  if (!state_->Counts(subject.branch())) {
    if (!is_trial) state_->RecordOtherBranch(report);
    return;
  }
  if (is_trial && subject.found_by_search()) return;
  SubjectSeries& series = state_->SeriesOf(subject, is_trial);
  if (!is_trial) state_->RecordVerdict(series, report.verdict());
  if (report.has_search()) state_->RecordSearch(series, report.search().outcome());
  for (const v1::PrecisionResult& result : report.results())
    state_->RecordResult(series, result, is_trial);
}

void Metrics::RecordRpc(std::string_view method, std::string_view code, double seconds) {
  const Lock lock(state_->mutex);
  auto& [calls, duration] = state_->rpc_series[{method, std::string(code)}];
  if (calls == nullptr) {
    const Labels labels = {{"method", std::string(method)}};
    calls = &state_->rpcs.Add(With(labels, "code", std::string(code)));
    duration = &state_->rpc_seconds.Add(labels, kSecondsBuckets);
  }
  calls->Increment();
  duration->Observe(seconds);
}

void Metrics::RecordUnstoredReport() { state_->unstored.Increment(); }

std::string Metrics::Render(const Levels& levels) {
  const Lock lock(state_->mutex);
  state_->active.Set(static_cast<double>(levels.active_checks));
  state_->buffered.Set(static_cast<double>(levels.buffered_bytes));
  state_->spooled.Set(static_cast<double>(levels.spooled_bytes));
  state_->claimed.Set(static_cast<double>(levels.claimed_bytes));
  state_->journal.Set(static_cast<double>(levels.journal_bytes));
  if (levels.dropped_reports > state_->dropped_reports) {
    state_->unstored.Increment(static_cast<double>(
        levels.dropped_reports - std::exchange(state_->dropped_reports, levels.dropped_reports)));
  }
  for (SubjectGauges* const gauges :
       {&state_->open_drifts, &state_->open_findings, &state_->known_findings, &state_->unfinished,
        &state_->aborted})
    gauges->Reset();
  const int64_t most = state_->max_label_sets;
  for (const Levels::Drifts& drifts : levels.drifts)
    state_->open_drifts.Add({drifts.project, drifts.op, drifts.device}, drifts.open, most);
  for (const Levels::Findings& findings : levels.findings) {
    if (!state_->Counts(findings.branch)) continue;
    const SubjectKey key = {findings.project, findings.op, findings.device};
    state_->open_findings.Add(key, findings.open, most);
    state_->known_findings.Add(key, findings.known, most);
    state_->unfinished.Add(key, findings.unfinished, most);
    state_->aborted.Add(key, findings.aborted, most);
  }
  const auto families = state_->registry.Collect();
  return Unlocked(state_->mutex, [&] { return prometheus::TextSerializer().Serialize(families); });
}

}  // namespace precision
