#include "server/service/drift/drift.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "server/service/drift/chance.h"

namespace precision {
namespace {

using Logs = std::vector<double>;

constexpr double kSpreadFloor = 0.02;
// A build is high if it is this many standard deviations up. A rise takes two such in a row.
constexpr double kDeviations = 3.3;
constexpr size_t kNormWindow = 10;
constexpr size_t kLevelWindow = 5;
constexpr size_t kMinCreepBuilds = 6;

double Exp(double log) { return log < kLogOfZero / 2 ? 0 : std::exp(log); }

// Walks through a series, sorting its builds into good ones, outliers and rises.
class Walk {
 public:
  Walk(Logs logs, double min_ratio, double freedom)
      : logs_(std::move(logs)),
        min_rise_(std::log(min_ratio) - 1e-9),
        threshold_(std::max(
            min_rise_,
            RiseByChance(logs_, freedom, std::min(logs_.size() - 2, kNormWindow), kDeviations))) {}

  std::optional<Rise> Run() {
    for (size_t i = 0; i < logs_.size(); ++i) {
      if (rise_) {
        if (Recovered(i)) {
          rise_.reset();
          KeepAsGood(i);
        }
      } else if (good_.size() < 2 || !High(i)) {
        KeepAsGood(i);
      } else if (i + 1 < logs_.size() && High(i + 1)) {
        Open(i++);
      }
    }
    if (!rise_ || Level(logs_.size() - 1) - before_ < min_rise_) return std::nullopt;
    rise_->before = Exp(before_);
    rise_->after = Exp(Level(logs_.size() - 1));
    return rise_;
  }

 private:
  bool High(size_t i) const { return logs_[i] - norm_ >= threshold_; }

  // The norm is the lowest level that has lasted, so creep cannot carry it along.
  void KeepAsGood(size_t i) {
    good_.push_back(logs_[i]);
    good_places_.push_back(i);
    const double level = Median(Last(good_, kNormWindow), true);
    norm_ = good_.size() > kNormWindow ? std::min(norm_, level) : level;
  }

  // The level of the open rise as of build `i`.
  double Level(size_t i) const {
    return Median(Last(std::span(logs_).first(i + 1).subspan(rise_->first_bad), kLevelWindow),
                  true);
  }

  bool Recovered(size_t i) const {
    return std::max(logs_[i - 1], logs_[i]) - norm_ < threshold_ / 2 ||
           Level(i) - norm_ < threshold_ * 0.75;
  }

  // Builds i and i + 1 are high. Fits a step and a ramp from each earlier build on, by least
  // squares, and keeps the one that explains the most.
  void Open(size_t i) {
    Logs heights = good_;
    std::vector<size_t> places = good_places_;
    // The lower of the two, as one of them may be far out.
    heights.insert(heights.end(), 2, std::min(logs_[i], logs_[i + 1]));
    places.insert(places.end(), {i, i + 1});
    const double median = Median(good_, true);
    const double base = median - norm_ < threshold_ / 3 ? median : norm_;
    double sum = 0;
    double weighted_sum = 0;
    double weights = 0;
    double best = -1;
    size_t start = good_.size();
    bool creep = false;
    for (size_t from = heights.size() - 1; from >= 1; --from) {
      const size_t count = heights.size() - from;
      // One of the first two builds, which count as good, may be far out too.
      sum += std::max(std::min(heights[from], heights.back()) - base, -threshold_);
      weighted_sum += sum;
      weights += static_cast<double>(count * count);
      const double step = count < 2 ? -1 : sum * std::abs(sum) / static_cast<double>(count);
      const double ramp =
          count < kMinCreepBuilds ? -1 : weighted_sum * std::abs(weighted_sum) / weights;
      if (std::max(step, ramp) <= best) continue;
      best = std::max(step, ramp);
      start = from;
      creep = ramp > step;
    }
    before_ = std::max(norm_, Median(Last(std::span(good_).first(start), kNormWindow), true));
    rise_ = Rise{.first_bad = places[start], .creep = creep};
  }

  const Logs logs_;
  const double min_rise_;
  const double threshold_;
  Logs good_;
  std::vector<size_t> good_places_;
  double norm_ = 0;
  std::optional<Rise> rise_;
  double before_ = 0;
};

// The median of log(tolerance_used / rmse), or of log(tolerance_used) with no RMSE to go by, over
// up to three builds from `first` on, in `direction`, that have its criteria.
double Strictness(std::span<const Usage> usages, ptrdiff_t first, ptrdiff_t direction,
                  bool by_rmse) {
  Logs logs;
  for (ptrdiff_t i = first; i >= 0 && i < std::ssize(usages) && logs.size() < 3; i += direction) {
    const Usage& usage = usages[i];
    if (usage.criteria != usages[first].criteria) break;
    logs.push_back(LogOf(usage.tolerance_used) - (by_rmse ? LogOf(usage.rmse.value_or(0)) : 0));
  }
  return Median(logs, true);
}

// How well a step between the rise's levels fits at each index from `begin` up to `end`.
std::vector<std::pair<size_t, double>> Onsets(const Logs& logs, const Rise& rise, size_t begin,
                                              size_t end) {
  // The evidence of each build is capped, so that one outlier cannot decide the onset.
  constexpr double kMostEvidence = 50;
  constexpr size_t kMaxOnsets = 24;
  const double spread = std::max(Spread(logs), 2 * kSpreadFloor);
  const auto misfit = [&](size_t i, double level) {
    return std::min(std::pow((logs[i] - LogOf(level)) / spread, 2) / 2, kMostEvidence);
  };
  std::vector<std::pair<size_t, double>> onsets;
  double likelihood = 0;
  for (size_t i = end; i-- > begin + 1;)
    onsets.emplace_back(i, likelihood += misfit(i, rise.before) - misfit(i, rise.after));
  std::ranges::stable_sort(onsets, std::greater(), &std::pair<size_t, double>::second);

  const double best = onsets[0].second;
  for (auto& [index, value] : onsets) value -= best;
  std::erase_if(onsets, [](const auto& onset) { return onset.second <= -kPlausibleOnset; });
  onsets.resize(std::min(onsets.size(), kMaxOnsets));
  return onsets;
}

}  // namespace

std::vector<Step> FindSteps(std::span<const double> values, double min_ratio, double freedom) {
  constexpr size_t kMaxSteps = 4;
  std::vector<Step> steps;
  for (size_t from = 0; steps.size() < kMaxSteps; from = steps.back().rise.first_bad) {
    std::optional<Rise> rise = FindRise(values.subspan(from), min_ratio, freedom);
    if (!rise || (rise->creep && !steps.empty())) break;
    rise->first_bad += from;
    if (!steps.empty()) steps.back().rise.after = rise->before;
    // The step before is none, if what looked like its level was really that of this step.
    if (!steps.empty() && rise->before < steps.back().rise.before * min_ratio * (1 - 1e-8))
      steps.pop_back();
    steps.push_back({*rise});
  }
  const Logs logs = steps.empty() ? Logs() : LogsOf(values);
  for (size_t i = 0; i < steps.size(); ++i) {
    const Rise& rise = steps[i].rise;
    const size_t end = i + 1 < steps.size() ? steps[i + 1].rise.first_bad : values.size();
    // The level is the median of the last few, among which may be the start of the next step.
    size_t& start = steps[i].level_start =
        std::max(rise.first_bad, end - std::min(end, kLevelWindow));
    while (start + 2 < end && values[start] > rise.after * std::sqrt(min_ratio)) ++start;
    const size_t earliest = std::max(i > 0 ? steps[i - 1].rise.first_bad : 0,
                                     rise.first_bad - std::min(rise.first_bad, kNormWindow));
    steps[i].onsets = Onsets(logs, rise, earliest,
                             rise.creep ? end : std::min(end, rise.first_bad + 2 * kNormWindow));
  }
  return steps;
}

std::optional<Rise> FindRise(std::span<const double> values, double min_ratio, double freedom) {
  if (values.size() < 4) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(values);
  if (most < least * min_ratio * (1 - 1e-8)) return std::nullopt;
  return Walk(LogsOf(values), min_ratio, freedom).Run();
}

std::vector<double> UnderLatestCriteria(std::span<const Usage> usages) {
  std::vector<double> values(usages.size());
  std::map<std::string_view, double> factors;
  for (ptrdiff_t i = std::ssize(usages) - 1; i >= 0; --i) {
    const auto [factor, added] = factors.try_emplace(usages[i].criteria, 1.0);
    if (added && i + 1 < std::ssize(usages)) {
      const bool by_rmse = usages[i].rmse > 0 && usages[i + 1].rmse > 0;
      const double jump =
          Strictness(usages, i + 1, 1, by_rmse) - Strictness(usages, i, -1, by_rmse);
      // With a zero on either side there is no factor. Zeros on the left make the rest a rise
      // only if the RMSE says so too, and that is looked at on its own.
      if (std::abs(jump) > -kLogOfZero / 2) {
        values.erase(values.begin(), values.begin() + i + 1);
        break;
      }
      factor->second = factors[usages[i + 1].criteria] * std::exp(jump);
    }
    values[i] = usages[i].tolerance_used * factor->second;
  }
  return values;
}

}  // namespace precision
