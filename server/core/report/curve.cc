#include "server/core/report/curve.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "server/core/report/presentation.h"
#include "server/core/report/terminal.h"

namespace precision {
namespace {

constexpr int kRowsBefore = 8;
constexpr int kRowsAfter = 4;
constexpr int kBarWidth = 24;
constexpr int kMaxDecades = 10;
constexpr int kMaxPoints = 600;

bool IsWhole(const v1::Curve& curve) {
  return curve.outputs_size() > 0 && curve.errors_size() == curve.outputs_size() &&
         curve.states_size() == curve.outputs_size() &&
         (curve.baseline_errors().empty() || curve.baseline_errors_size() == curve.outputs_size());
}

// Whole powers of ten.
struct Decades {
  explicit Decades(const v1::Curve& curve) {
    double least = INFINITY;
    double most = 0;
    for (const auto* const errors : {&curve.errors(), &curve.baseline_errors()}) {
      for (const double error : *errors) {
        if (!(error > 0) || std::isinf(error)) continue;
        least = std::min(least, error);
        most = std::max(most, error);
      }
    }
    if (most == 0) return;
    top = std::min(static_cast<int>(std::floor(std::log10(most))) + 1, 2);
    bottom =
        std::clamp(static_cast<int>(std::floor(std::log10(least))), top - kMaxDecades, top - 1);
  }

  // From 0 to 1.
  double Height(double error) const {
    return error > 0 ? std::clamp((std::log10(error) - bottom) / (top - bottom), 0.0, 1.0) : 0;
  }

  int bottom = -3;
  int top = 0;
};

// 1, 2 or 5 times a power of ten, which gives up to eight ticks.
int64_t TickStep(int count) {
  for (int64_t power = 1;; power *= 10) {
    for (const int64_t step : {power, 2 * power, 5 * power}) {
      if (count <= 8 * step) return step;
    }
  }
}

int FirstDiverging(const v1::Curve& curve) {
  return static_cast<int>(std::ranges::find(curve.states(), v1::Curve::STATE_DIVERGES) -
                          curve.states().begin());
}

// The output with the largest error in each of `count` stretches.
std::vector<int> Peaks(const google::protobuf::RepeatedField<float>& errors, int count) {
  std::vector<int> peaks;
  const int64_t size = errors.size();
  for (int64_t i = 0, parts = std::min<int64_t>(count, size); i < parts; ++i) {
    const auto peak =
        std::max_element(errors.begin() + i * size / parts, errors.begin() + (i + 1) * size / parts,
                         [](float one, float other) {
                           return one < other || (std::isnan(one) && !std::isnan(other));
                         });
    peaks.push_back(static_cast<int>(peak - errors.begin()));
  }
  return peaks;
}

std::vector<int> ShownRows(const v1::Curve& curve) {
  const int first = FirstDiverging(curve);
  if (first == curve.outputs_size()) return Peaks(curve.errors(), kRowsBefore + 1 + kRowsAfter);
  std::vector<int> rows;
  for (int i = std::max(first - kRowsBefore, 0);
       i < curve.outputs_size() && rows.size() < 2 * size_t{kRowsBefore + kRowsAfter}; ++i) {
    if (i <= first + kRowsAfter || curve.states(i) == v1::Curve::STATE_DIVERGES) rows.push_back(i);
  }
  return rows;
}

}  // namespace

std::string CurveLines(const v1::Curve& curve, bool colour) {
  if (!IsWhole(curve) || curve.outputs_size() < 2) return "";
  const Decades decades(curve);
  const bool baseline = !curve.baseline_errors().empty();
  TextTable table({"", "#", "output", "error", baseline ? "baseline" : "",
                   fmt::format("1e{} to 1e{}", decades.bottom, decades.top)});
  for (const int i : ShownRows(curve)) {
    const v1::Curve::State state = curve.states(i);
    table.AddRow(
        {StateWord(state), std::to_string(i + 1), curve.outputs(i), LayerErrorText(curve.errors(i)),
         baseline ? LayerErrorText(curve.baseline_errors(i)) : "",
         std::string(static_cast<size_t>(std::ceil(kBarWidth * decades.Height(curve.errors(i)))),
                     '#')},
        state == v1::Curve::STATE_GOOD       ? v1::VERDICT_PASS
        : state == v1::Curve::STATE_DIVERGES ? v1::VERDICT_FAIL
                                             : v1::VERDICT_UNSPECIFIED);
  }
  return table.Render("  ", colour);
}

Html CurveFigure(const v1::Curve& curve) {
  if (!IsWhole(curve) || curve.outputs_size() < 2) return {};
  const Decades decades(curve);
  // In per cent of the plot, so that text and marks keep their size at any width.
  const auto x = [&](int i) { return 1 + 98.0 * i / (curve.outputs_size() - 1); };
  const auto y = [&](double error) { return 100 - 100 * decades.Height(error); };
  const int first = FirstDiverging(curve);
  Html marks;
  if (first < curve.outputs_size() &&
      curve.states(curve.outputs_size() - 1) == v1::Curve::STATE_DOWNSTREAM) {
    marks.Add(R"(<rect class="downstream" x="{:.2f}%" y="0" width="{:.2f}%" height="100%"/>)",
              x(first), 100 - x(first));
  }
  for (int decade = decades.bottom; decade <= decades.top; ++decade) {
    marks.Add(
        R"(<line class="grid" x1="0" x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/><text x="-6" y="{0:.2f}%">1e{1}</text>)",
        y(std::pow(10.0, decade)), decade);
  }
  const auto step = static_cast<int>(TickStep(curve.outputs_size()));
  for (int number = 1; number <= curve.outputs_size(); number += step - number % step) {
    marks.Add(
        R"(<line class="grid" x1="{0:.2f}%" x2="{0:.2f}%" y1="0" y2="100%"/><text class="tick" x="{0:.2f}%" y="100%" dy="12">{1}</text>)",
        x(number - 1), number);
  }
  const auto draw = [&](const google::protobuf::RepeatedField<float>& errors, const char* kind) {
    std::string points;
    for (const int i : Peaks(errors, kMaxPoints)) {
      if (!std::isnan(errors[i])) points += fmt::format("{:.2f},{:.2f} ", x(i), y(errors[i]));
    }
    marks.Add(
        R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none"><polyline class="{}" points="{}"/></svg>)",
        kind, points);
  };
  draw(curve.baseline_errors(), "baseline");
  draw(curve.errors(), "actual");
  std::vector<int> dots = Peaks(curve.errors(), kMaxPoints);
  if (first < curve.outputs_size()) dots.push_back(first);
  for (const int i : dots) {
    const bool bad = curve.states(i) == v1::Curve::STATE_DIVERGES;
    if (std::isnan(curve.errors(i)) && !bad) continue;
    marks.Add(
        R"(<circle class="{}" cx="{:.2f}%" cy="{:.2f}%" r="{}"><title>{}: {} ({})</title></circle>)",
        bad ? "diverges" : "point", x(i), std::isnan(curve.errors(i)) ? 0 : y(curve.errors(i)),
        bad                 ? 5
        : dots.size() > 150 ? 1
                            : 2,
        curve.outputs(i), LayerErrorText(curve.errors(i)), StateWord(curve.states(i)));
  }
  const std::string label =
      first < curve.outputs_size() ? fmt::format("{}: {}", first + 1, curve.outputs(first)) : "";
  if (!label.empty()) {
    // Above the plot, where no line crosses it. It slides with its point, so it stays on the page.
    marks.Add(R"(<line class="pointer" x1="{0:.2f}%" x2="{0:.2f}%" y1="-10" y2="{1:.2f}%"/>)",
              x(first), std::isnan(curve.errors(first)) ? 0 : y(curve.errors(first)));
  }
  const Html flag =
      label.empty() ? Html()
                    : Html(R"(<b class="flag bad" style="--at:{:.2f}%">{}</b>)", x(first), label);
  return Html(
      R"(<figure class="curve"><figcaption>The RMSE over the golden's root mean square, for outputs 1 to {}{}{}</figcaption>)"
      R"({}<svg role="img" aria-label="The error of each output">{}</svg></figure>)",
      curve.outputs_size(),
      curve.baseline_errors().empty() ? "" : ". The dashed line is the baseline's",
      curve.outputs_size() > kMaxPoints ? ". A point is the largest of its neighbours" : "", flag,
      marks);
}

}  // namespace precision
