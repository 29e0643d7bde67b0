// OneSamplePValue divides its domain among three methods, after Simard and L'Ecuyer, "Computing
// the Two-Sided Kolmogorov-Smirnov Distribution" (2011).

#include "server/core/standards/kolmogorov.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace precision {
namespace {

constexpr int64_t kMaxExactSample = 10'000;
constexpr double kPi = std::numbers::pi;

// lgamma itself writes a global.
long double LogFactorial(int64_t n) {
  int sign = 0;
  return lgammal_r(static_cast<long double>(n) + 1, &sign);
}

// Each way to interleave the samples is a path from (0, 0) to (n1, n2). Tracking the share of
// paths that have left the band, and not the count of those inside, keeps tiny p-values accurate.
double ShareOfPathsOutside(int64_t numerator, int64_t n1, int64_t n2) {
  std::vector<double> outside(n2 + 1, 1);
  int64_t begin = 0;
  for (int64_t i = 0; i <= n1; ++i) {
    for (; begin <= n2 && i * n2 - begin * n1 >= numerator; ++begin) outside[begin] = 1;
    for (int64_t j = begin; j <= n2 && j * n1 - i * n2 < numerator; ++j) {
      const double from_above = static_cast<double>(i) * outside[j];
      const double from_left = j > 0 ? static_cast<double>(j) * outside[j - 1] : 0;
      const double share = i + j == 0 ? 0 : (from_above + from_left) / static_cast<double>(i + j);
      outside[j] = share < 1e-300 ? 0 : share;  // Subnormals are slow.
    }
  }
  return outside[n2];
}

// The one-sided tail, by the formula of Birnbaum and Tingey.
double OneSidedTail(double d, int64_t n) {
  const auto size = static_cast<long double>(n);
  if (n > 100'000) {
    return static_cast<double>(std::exp(-std::pow(6 * size * d + 1, 2) / (18 * size)));
  }
  long double log_binomial = 0;
  long double sum = 0;
  for (int64_t j = 0; d + j / size < 1; ++j) {
    const long double x = d + j / size;
    sum += std::exp(log_binomial + (n - j) * std::log1p(-x) + (j - 1) * std::log(x));
    log_binomial += std::log((size - j) / (j + 1));
  }
  return static_cast<double>(d * sum);
}

// The exact distribution function, from the n-th power of Durbin's matrix.
double DurbinCdf(double d, int64_t n) {
  using Matrix = std::vector<double>;
  const auto k = static_cast<size_t>(std::ceil(static_cast<double>(n) * d));
  const size_t m = 2 * k - 1;
  const double h = static_cast<double>(k) - static_cast<double>(n) * d;
  Matrix power(m * m);
  for (size_t i = 0; i < m; ++i) {
    for (size_t j = 0; j < m && j <= i + 1; ++j) {
      const auto order = static_cast<int>(i + 1 - j);
      double entry = 1 - (j == 0 ? std::pow(h, order) : 0) - (i == m - 1 ? std::pow(h, order) : 0);
      if (j == 0 && i == m - 1 && h > 0.5) entry += std::pow(2 * h - 1, order);
      // Dividing by e keeps the powers near 1.
      power[i * m + j] = entry * static_cast<double>(std::exp(-1 - LogFactorial(order)));
    }
  }
  const auto multiply = [m](const Matrix& left, const Matrix& right) {
    Matrix product(left.size());
    for (size_t row = 0; row < left.size(); row += m) {
      for (size_t via = 0; via < m; ++via) {
        for (size_t j = 0; j < m; ++j) product[row + j] += left[row + via] * right[via * m + j];
      }
    }
    return product;
  };
  Matrix row(m);
  row[k - 1] = 1;
  for (int64_t rest = n; rest > 0; rest /= 2) {
    if (rest % 2 != 0) row = multiply(row, power);
    power = multiply(power, power);
  }
  const auto size = static_cast<long double>(n);
  return row[k - 1] * static_cast<double>(std::exp(LogFactorial(n) + size - size * std::log(size)));
}

// The distribution function, by the first four terms of the series of Pelz and Good.
double PelzGoodCdf(double d, int64_t n) {
  const double root = std::sqrt(static_cast<double>(n));
  const double z = root * d;
  const double z2 = z * z;
  const auto zp = [z](int power) { return std::pow(z, power); };
  double k0 = 0;
  double k1 = 0;
  double k2 = 0;
  double k3 = 0;
  for (int k = 1; k <= 20; ++k) {
    const double half = std::pow(kPi * (k - 0.5), 2);
    const double whole = std::pow(kPi * k, 2);
    const double half_weight = std::exp(-half / (2 * z2));
    const double whole_weight = whole * std::exp(-whole / (2 * z2));
    k0 += half_weight / z;
    k1 += half_weight * (half - z2) / (6 * zp(4));
    k2 += half_weight *
              (6 * zp(6) + 2 * zp(4) + half * (2 * zp(4) - 5 * z2) + half * half * (1 - 2 * z2)) /
              (72 * zp(7)) -
          whole_weight / (36 * zp(3));
    k3 += half_weight *
              (std::pow(half, 3) * (5 - 30 * z2) + half * half * (212 * zp(4) - 60 * z2) +
               half * (135 * zp(4) - 96 * zp(6)) - 30 * zp(6) - 90 * zp(8)) /
              (6480 * zp(10)) +
          whole_weight * (3 * z2 - whole) / (216 * zp(6));
  }
  return std::sqrt(2 * kPi) * (k0 + (k1 + (k2 + k3 / root) / root) / root);
}

}  // namespace

double OneSamplePValue(double d, int64_t n) {
  const auto size = static_cast<double>(n);
  if (d >= 1) return 0;
  if (size * d <= 0.5) return 1;
  double p = 0;
  // Far in the tail a path hardly ever crosses both boundaries, and from 1/2 on it cannot.
  if (d >= 0.5 || size * d * d >= (n <= 140 ? 4 : 2.2)) {
    p = 2 * OneSidedTail(d, n);
  } else if (n <= 140 || (n <= 100'000 && size * std::pow(d, 1.5) <= 1.4)) {
    p = 1 - DurbinCdf(d, n);
  } else {
    p = 1 - PelzGoodCdf(d, n);
  }
  return std::clamp(p, 0.0, 1.0);
}

double TwoSamplePValue(__int128 numerator, int64_t n1, int64_t n2) {
  if (numerator == 0) return 1;
  if (std::max(n1, n2) <= kMaxExactSample) {
    return ShareOfPathsOutside(static_cast<int64_t>(numerator), n1, n2);
  }
  const long double product = static_cast<long double>(n1) * n2;
  return OneSamplePValue(static_cast<double>(numerator / product),
                         std::max<int64_t>(std::llrint(product / (n1 + n2)), 1));
}

}  // namespace precision
