#include "server/core/report/curve.h"

#include <algorithm>
#include <cmath>
#include <map>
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
    exceeded = most > std::pow(10.0, top);
    bottom =
        std::clamp(static_cast<int>(std::floor(std::log10(least))), top - kMaxDecades, top - 1);
  }

  // From 0 to 1.
  double Height(double error) const {
    return error > 0 ? std::clamp((std::log10(error) - bottom) / (top - bottom), 0.0, 1.0) : 0;
  }

  int bottom = -3;
  int top = 0;
  bool exceeded = false;  // Some error is above the top, and is drawn at it.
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

// The parts of the figure. Places are in per cent, so that text and marks keep their size at any
// width.
class Plot {
 public:
  Plot(const v1::Curve& curve, const std::vector<bool>& nonfinite)
      : curve_(curve), nonfinite_(nonfinite), decades_(curve) {
    for (int i = 0; i < curve.outputs_size(); ++i) {
      if (IsOffScale(i)) off_scale_.push_back(i);
    }
  }

  bool IsOffScale(int i) const {
    return nonfinite_[i] || std::isinf(curve_.errors(i)) ||
           (std::isnan(curve_.errors(i)) && curve_.states(i) == v1::Curve::STATE_DIVERGES);
  }
  double X(int i) const { return 1 + 98.0 * i / (curve_.outputs_size() - 1); }
  double Y(double error) const {
    return 100 - (off_scale_.empty() ? 100 : 84) * decades_.Height(error);
  }

  Html Grid() const {
    Html grid;
    for (int decade = decades_.bottom; decade <= decades_.top; ++decade) {
      grid.Add(
          R"(<line class="grid" x1="0" x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/><text x="-6" y="{0:.2f}%">{1}1e{2}</text>)",
          Y(std::pow(10.0, decade)), decades_.exceeded && decade == decades_.top ? "≥" : "",
          decade);
    }
    const auto step = static_cast<int>(TickStep(curve_.outputs_size()));
    for (int number = 1; number <= curve_.outputs_size(); number += step - number % step) {
      grid.Add(
          R"(<line class="grid" x1="{0:.2f}%" x2="{0:.2f}%" y1="0" y2="100%"/><text class="tick" x="{0:.2f}%" y="100%" dy="12">{1}</text>)",
          X(number - 1), number);
    }
    return grid;
  }

  Html Lines() const {
    Html lines;
    for (const bool actual : {false, true}) {
      const auto& errors = actual ? curve_.errors() : curve_.baseline_errors();
      // The line stops short of an output that is off the scale, and starts again after it.
      std::vector<std::string> stretches(1);
      for (const int i : Peaks(errors, kMaxPoints)) {
        if (actual && IsOffScale(i)) {
          if (!stretches.back().empty()) stretches.emplace_back();
        } else if (!std::isnan(errors[i])) {
          stretches.back() += fmt::format("{:.2f},{:.2f} ", X(i), Y(errors[i]));
        }
      }
      for (const std::string& points : stretches)
        lines.Add(R"(<polyline class="{}" points="{}"/>)", actual ? "actual" : "baseline", points);
    }
    return Html(R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none">{}</svg>)", lines);
  }

  Html Dots() const {
    std::vector<int> outputs = Peaks(curve_.errors(), kMaxPoints);
    if (const int first = FirstDiverging(curve_); first < curve_.outputs_size())
      outputs.push_back(first);
    Html dots;
    for (const int i : outputs) {
      if (IsOffScale(i) || std::isnan(curve_.errors(i))) continue;
      const bool bad = curve_.states(i) == v1::Curve::STATE_DIVERGES;
      dots.Add(R"(<circle class="{}" cx="{:.2f}%" cy="{:.2f}%" r="{}">{}</circle>)",
               bad ? "diverges" : "point", X(i), Y(curve_.errors(i)),
               bad                    ? 5
               : outputs.size() > 150 ? 1
                                      : 2,
               Title(i, LayerErrorText(curve_.errors(i))));
    }
    return dots;
  }

  Html Crosses() const {
    if (off_scale_.empty()) return {};
    Html crosses(R"(<text class="off" x="-6" y="3%">{}</text>)", OnlyNonfinite() ? "NaN" : "none");
    for (size_t at = 0; at < off_scale_.size(); at += off_scale_.size() / kMaxPoints + 1) {
      const int i = off_scale_[at];
      crosses.Add(R"(<text class="cross" x="{:.2f}%" y="3%">&times;{}</text>)", X(i),
                  Title(i, nonfinite_[i] ? "NaN or infinity" : "no figure"));
    }
    return crosses;
  }

  const char* CrossesCaption() const {
    return off_scale_.empty() ? ""
           : OnlyNonfinite()  ? ". A cross is an output of NaN or infinity, which has no figure"
                              : ". A cross is an output that has no figure";
  }

 private:
  bool OnlyNonfinite() const {
    return std::ranges::all_of(off_scale_, [&](int i) { return nonfinite_[i]; });
  }
  Html Title(int i, const std::string& error) const {
    return Html("<title>{}: {} ({})</title>", curve_.outputs(i), error,
                StateWord(curve_.states(i)));
  }

  const v1::Curve& curve_;
  const std::vector<bool>& nonfinite_;
  Decades decades_;
  std::vector<int> off_scale_;
};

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

std::vector<bool> NonfiniteLayers(const v1::CheckReport& report) {
  std::map<std::string_view, const v1::PrecisionResult*> with_some;
  for (const v1::PrecisionResult& result : report.results()) {
    if (result.nonfinite_mismatch_count() > 0) with_some[result.output()] = &result;
  }
  const v1::Curve& curve = report.curve();
  std::vector<bool> nonfinite(curve.outputs_size());
  for (int i = 0; i < std::min(curve.outputs_size(), curve.errors_size()); ++i) {
    const auto found = with_some.find(curve.outputs(i));
    nonfinite[i] = found != with_some.end() &&
                   (!std::isfinite(curve.errors(i)) ||
                    found->second->nonfinite_mismatch_count() == found->second->element_count());
  }
  return nonfinite;
}

Html CurveFigure(const v1::Curve& curve, const std::vector<bool>& nonfinite) {
  if (!IsWhole(curve) || curve.outputs_size() < 2) return {};
  const Plot plot(curve, nonfinite);
  const int first = FirstDiverging(curve);
  Html marks;
  if (first < curve.outputs_size() &&
      curve.states(curve.outputs_size() - 1) == v1::Curve::STATE_DOWNSTREAM) {
    marks.Add(R"(<rect class="downstream" x="{:.2f}%" y="0" width="{:.2f}%" height="100%"/>)",
              plot.X(first), 100 - plot.X(first));
  }
  marks.Add("{}{}{}{}", plot.Grid(), plot.Lines(), plot.Dots(), plot.Crosses());
  Html flag;
  if (first < curve.outputs_size()) {
    // Above the plot, where no line crosses it. It slides with its point, so it stays on the page.
    marks.Add(R"(<line class="pointer" x1="{0:.2f}%" x2="{0:.2f}%" y1="-10" y2="{1:.2f}%"/>)",
              plot.X(first), plot.IsOffScale(first) ? 0 : plot.Y(curve.errors(first)));
    flag.Add(R"(<b class="flag bad" style="--at:{:.2f}%">{}: {}</b>)", plot.X(first), first + 1,
             curve.outputs(first));
  }
  return Html(
      R"(<figure class="curve"><figcaption>The RMSE over the golden's root mean square, for outputs 1 to {}{}{}{}</figcaption>)"
      R"({}<svg role="img" aria-label="The error of each output">{}</svg></figure>)",
      curve.outputs_size(),
      curve.baseline_errors().empty() ? "" : ". The dashed line is the baseline's",
      curve.outputs_size() > kMaxPoints ? ". A point is the largest of its neighbours" : "",
      plot.CrossesCaption(), flag, marks);
}

}  // namespace precision
