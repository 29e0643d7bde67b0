// Errors that start at one index of an axis, or grow or shrink along it.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "server/core/diagnosis/evidence.h"

namespace precision {
namespace {

using Profile = MismatchMap::Profile;

constexpr int64_t kParts = 8;
constexpr int64_t kShortestAxis = 16;
constexpr std::string_view kAdvice =
    "look at what depends on that index, such as a mask, a position or a carry";

// The share of wrong elements in each of about kParts parts of the axis.
std::vector<double> WrongShares(const Evidence& evidence, const Profile& profile) {
  const int64_t slice = ElementCount(evidence.plan.shape) / profile.extent;
  const int64_t bins = std::ssize(profile.bins);
  std::vector<double> shares;
  for (int64_t part = 0; part < kParts; ++part) {
    const int64_t from = part * bins / kParts;
    const int64_t to = (part + 1) * bins / kParts;
    const int64_t indices =
        std::min(to * profile.bin_size, profile.extent) - from * profile.bin_size;
    shares.push_back(static_cast<double>(std::accumulate(profile.bins.begin() + from,
                                                         profile.bins.begin() + to, int64_t{0})) /
                     static_cast<double>(indices * slice));
  }
  return shares;
}

// The error over the golden's size, in those of the parts that the sample reaches.
std::vector<double> RelativeErrors(const Evidence& evidence, const Profile& profile) {
  const Dims& shape = evidence.plan.shape;
  const int64_t stride = ElementCount(Dims(shape.begin() + profile.axis + 1, shape.end()));
  std::array<std::vector<double>, kParts> errors;
  std::array<std::vector<double>, kParts> sizes;
  for (const Point& point : evidence.finite) {
    const int64_t part =
        evidence.index(point) / stride % profile.extent / DivideUp(profile.extent, kParts);
    errors[part].push_back(point.error());
    sizes[part].push_back(std::abs(point.golden));
  }
  std::vector<double> ratios;
  for (int64_t part = 0; part < kParts; ++part) {
    if (errors[part].size() < 24) continue;
    if (const double size = Median(sizes[part]); size > 0)
      ratios.push_back(Median(errors[part]) / size);
  }
  return ratios;
}

// Kendall's rank correlation with the position: 1 if each value is above all before it.
double Steadiness(const std::vector<double>& values) {
  double agreement = 0;
  double pairs = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    for (size_t j = 0; j < i; ++j, ++pairs)
      agreement += values[i] > values[j] ? 1 : values[i] < values[j] ? -1 : 0;
  }
  return pairs == 0 ? 0 : agreement / pairs;
}

bool Changes(const std::vector<double>& values, double direction, double factor) {
  return direction > 0 ? values.back() > factor * values.front()
                       : values.front() > factor * values.back();
}

MaybeCause Onset(const Evidence& evidence, const Profile& profile) {
  const int64_t after = profile.extent - profile.begin;
  const auto from = profile.bins.begin() + profile.begin / profile.bin_size;
  const auto empty = std::count(from, profile.bins.end(), 0);
  // How many mismatches the right part would hold, if it were like the rest.
  const double expected = static_cast<double>(evidence.scan.map.total()) *
                          static_cast<double>(profile.begin) / static_cast<double>(after);
  if (profile.begin < 4 || 32 * profile.begin < profile.extent || 4 * after < profile.extent ||
      10 * empty > profile.bins.end() - from || expected < 30)
    return std::nullopt;
  return Cause{
      "trend",
      fmt::format("along axis {}, everything before index {} is right, and the mismatches go "
                  "on from there to the end: {}",
                  profile.axis, profile.begin, kAdvice)};
}

MaybeCause Slope(const Evidence& evidence, const Profile& profile) {
  const std::vector<double> shares = WrongShares(evidence, profile);
  const std::vector<double> errors = RelativeErrors(evidence, profile);
  const auto cause = [&](double direction, std::string_view what,
                         const std::vector<double>& values) {
    return Cause{"trend", fmt::format("along axis {}, {} {} steadily from {:.3g}% to {:.3g}%: {}",
                                      profile.axis, what, direction > 0 ? "rises" : "falls",
                                      100 * values.front(), 100 * values.back(), kAdvice)};
  };
  // Under an absolute tolerance, mismatches follow the golden's size, so the errors must agree.
  if (const double direction = Steadiness(shares);
      std::abs(direction) > 0.8 && evidence.scan.map.total() >= 400 &&
      Changes(shares, direction, 1.5) && (errors.size() < 3 || Changes(errors, direction, 1.5))) {
    return cause(direction, "the share of wrong elements", shares);
  }
  // The counts say nothing where all is wrong.
  if (const double direction = Steadiness(errors);
      std::abs(direction) > 0.9 && errors.size() >= 6 && Changes(errors, direction, 3) &&
      std::ranges::min(shares) > 0.5) {
    return cause(direction, "the error over the golden's size", errors);
  }
  return std::nullopt;
}

}  // namespace

MaybeCause Trend(const Evidence& evidence) {
  if (evidence.scan.map.total() == 0) return std::nullopt;
  for (const auto find : {Onset, Slope}) {
    for (const Profile& profile : evidence.scan.map.profiles()) {
      if (profile.extent < kShortestAxis) continue;
      if (MaybeCause cause = find(evidence, profile)) return cause;
    }
  }
  return std::nullopt;
}

}  // namespace precision
