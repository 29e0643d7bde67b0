// Causes that lie in the number format.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "server/core/base/numbers.h"
#include "server/core/diagnosis/evidence.h"
#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

constexpr double kMost = 0.9;

// The bits after the leading one that `value` needs.
int MantissaBits(double value) {
  const uint64_t fraction = std::bit_cast<uint64_t>(value) | uint64_t{1} << 52;
  return 52 - std::countr_zero(fraction);
}

std::string_view TypeWithMantissa(int bits) {
  if (bits <= 3) return "an 8-bit float";
  if (bits <= 7) return "bfloat16";
  if (bits <= 10) return "float16 or TF32";
  return bits == 23 ? "float32" : "a narrower type";
}

MaybeCause Wrapped(const Evidence& evidence) {
  for (const int bits : {32, 16, 8}) {
    const double range = std::ldexp(1.0, bits);
    const double share = Share(evidence.wrong, [&](const Point& p) {
      const double off = p.actual - std::rint(p.golden);
      return off != 0 && std::fmod(off, range) == 0 && p.actual >= -range / 2 && p.actual < range;
    });
    if (share < kMost) continue;
    return Cause{"overflow",
                 fmt::format("{} differ from the golden by a multiple of 2^{}: they wrapped "
                             "around in {} bits",
                             OfMismatches(share, evidence), bits, bits)};
  }
  return std::nullopt;
}

}  // namespace

MaybeCause WrongDtype(const Evidence& evidence) {
  if (evidence.wrong.size() < 4) return std::nullopt;
  for (const int operand : {kActual, kGolden}) {
    const Dtype& declared = *evidence.plan.dtypes[operand];
    const auto other_side = [operand](const Point& p) {
      return operand == kActual ? p.golden : p.actual;
    };
    // A fill of zeros reads as nearly zero in many dtypes.
    const double first = other_side(evidence.wrong[0]);
    if (Share(evidence.wrong, [&](const Point& p) { return other_side(p) == first; }) > 0.5)
      continue;
    for (const Dtype& other : AllDtypes()) {
      if (&other == &declared || other.bits != declared.bits || other.is_complex()) continue;
      const double slack = other.bits <= 8 && other.is_float() ? 0.15 : 0.03;
      const double share = Share(evidence.wrong, [&](const Point& point) {
        const auto value = static_cast<double>(other.Real(evidence.bytes(point, operand)));
        const double residual = std::abs(value - other_side(point));
        return residual <= slack * std::abs(other_side(point)) && residual < point.error() / 4;
      });
      if (share < 0.8) continue;
      return Cause{
          "wrong_dtype",
          fmt::format("{} match when the {}'s bytes are read as {} instead of {}",
                      OfMismatches(share, evidence), operand == kActual ? "actual" : "golden",
                      other.name, declared.name)};
    }
  }
  return std::nullopt;
}

MaybeCause Overflow(const Evidence& evidence) {
  // An output that is stored wide may have passed through float16.
  for (const Dtype* const dtype : {&evidence.dtype, &DtypeNamed("float16")}) {
    const double highest = Rounding(*dtype).largest();
    const double lowest = dtype->is_float()                     ? -highest
                          : dtype->kind == Dtype::Kind::kSigned ? -highest - 1
                                                                : 0;
    const double share = Share(evidence.wrong, [&](const Point& point) {
      const double end = point.golden > highest ? highest : lowest;
      const bool beyond = point.golden > highest || point.golden < lowest;
      // The 8-bit floats without an infinity overflow to NaN.
      return beyond && std::isfinite(point.golden) &&
             (point.actual == end || point.actual == std::copysign(INFINITY, point.golden) ||
              (std::isnan(point.actual) && dtype->bits <= 8));
    });
    if (share >= kMost) {
      return Cause{"overflow",
                   fmt::format("{} are infinite or saturated where the golden is beyond {}, the "
                               "largest {}",
                               OfMismatches(share, evidence), Brief(highest), dtype->name)};
    }
  }
  return evidence.dtype.is_integral() ? Wrapped(evidence) : std::nullopt;
}

MaybeCause Flushed(const Evidence& evidence) {
  const Dtype& dtype = evidence.dtype;
  if (!dtype.is_float() || !dtype.table.empty()) return std::nullopt;
  const double min_normal = std::ldexp(1.0, dtype.grid.min_exponent);
  const auto subnormal = [&](double x) { return x != 0 && std::abs(x) < min_normal; };
  const double share =
      Share(evidence.wrong, [&](const Point& p) { return p.actual == 0 && subnormal(p.golden); });
  if (share < kMost || Share(evidence.finite, [&](auto& p) { return subnormal(p.actual); }) > 0) {
    return std::nullopt;
  }
  return Cause{"flushed",
               fmt::format("{} are 0 where the golden is below {}, the smallest normal {}",
                           OfMismatches(share, evidence), Brief(min_normal), dtype.name)};
}

MaybeCause LowPrecision(const Evidence& evidence) {
  if (!evidence.dtype.is_float() || !evidence.dtype.table.empty()) return std::nullopt;
  const int available = evidence.dtype.grid.mantissa_bits;
  const double min_normal = std::ldexp(1.0, evidence.dtype.grid.min_exponent);
  std::vector<Point> points;
  std::set<double> distinct;
  int needed = 0;
  for (const Point& point : evidence.scan.map.total() > 0 ? evidence.wrong : evidence.finite) {
    if (!std::isfinite(point.error()) || std::abs(point.actual) < min_normal) continue;
    needed = std::max(needed, MantissaBits(point.actual));
    if (needed > available - 2) return std::nullopt;
    points.push_back(point);
    distinct.insert(point.actual);
  }
  // Round numbers, such as small integers, have zeros there in the golden too.
  if (distinct.size() < 8 ||
      Share(points, [&](const Point& p) { return MantissaBits(p.golden) > needed; }) < 0.5 ||
      Share(points, [](const Point& p) { return p.error() <= std::abs(p.golden) / 4; }) < 0.7) {
    return std::nullopt;
  }
  // Errors of many steps of the narrow type have some other cause.
  const double explained = std::ldexp(16.0, -needed);
  if (Share(points, [&](auto& p) { return p.error() <= explained * std::abs(p.golden); }) < 0.5) {
    return std::nullopt;
  }
  return Cause{
      "low_precision",
      fmt::format("all {} sampled values use at most {} of {}'s {} mantissa bits, as if "
                  "they had passed through {}",
                  points.size(), needed, evidence.dtype.name, available, TypeWithMantissa(needed))};
}

MaybeCause Truncated(const Evidence& evidence) {
  if (evidence.dtype.kind == Dtype::Kind::kBool) return std::nullopt;
  const Rounding rounding(evidence.dtype);
  const auto steps = [&](const Point& p) { return p.error() / rounding.Spacing(p.golden); };
  // The slack is for the kernel's own error before it rounds.
  const auto cut = [&](const Point& p) {
    return std::abs(p.actual) < std::abs(p.golden) && steps(p) <= 1.25;
  };
  // Most outputs show at a glance that they are not nearer to zero.
  const auto nearer = [](const Point& p) { return std::abs(p.actual) < std::abs(p.golden); };
  if (Share(evidence.finite, nearer) <
      0.8 * Share(evidence.finite, [](const Point& p) { return p.error() > 0; }))
    return std::nullopt;
  std::vector<Point> inexact;
  std::ranges::copy_if(evidence.finite, std::back_inserter(inexact),
                       [](const Point& p) { return p.error() > 0; });
  const double share = Share(inexact, cut);
  if (inexact.size() < 24 || share < 0.85) return std::nullopt;
  const double far = Share(inexact, [&](const Point& p) { return steps(p) > 0.5; });
  if (far < 0.25 || (!evidence.wrong.empty() && Share(evidence.wrong, cut) < 0.8)) {
    return std::nullopt;
  }
  return Cause{
      "truncated",
      fmt::format("{:.0f}% of {} sampled inexact values are up to one step nearer to zero "
                  "than the golden, and {:.0f}% are over half a step off, which rounding to "
                  "nearest never is",
                  100 * share, inexact.size(), 100 * far)};
}

}  // namespace precision
