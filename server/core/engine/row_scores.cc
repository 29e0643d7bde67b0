#include "server/core/engine/row_scores.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace precision {
namespace {

using Sums = RowScores::Sums;

template <typename T>
Sums SumRow(RowScore score, const T* a, const T* g, int count) {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  const kernels::RowTops<T> tops = ops.row_tops(a, g, count, score == RowScore::kCosine);
  Sums sums{tops.count, tops.a, tops.g};
  if (tops.count == 0) return sums;
  if (score == RowScore::kDivergence) {
    sums.softmax = ops.softmax_sums(a, g, count, tops);
    sums.g_at_a_top = g[sums.softmax.top];
    return sums;
  }
  const auto scale_for = [](T top) { return top > 0x1p-30 && top < 0x1p30 ? 1 : ScaleFor(top); };
  const T a_scale = scale_for(tops.a);
  const T g_scale = scale_for(tops.g);
  const kernels::RowProducts products = ops.row_products(a, g, count, a_scale, g_scale);
  sums.aa = products.aa / (Wide{a_scale} * a_scale);
  sums.gg = products.gg / (Wide{g_scale} * g_scale);
  sums.ag = products.ag / (Wide{a_scale} * g_scale);
  return sums;
}

// Restates the softmax sums for tops that are no lower.
void Lift(Sums& sums, double a_top, double g_top) {
  const double x = sums.a_top - a_top;
  const double y = sums.g_top - g_top;
  kernels::SoftmaxSums& softmax = sums.softmax;
  const double weight = std::exp(y);
  softmax.a *= std::exp(x);
  softmax.gap = weight == 0 ? 0 : weight * (softmax.gap + softmax.g * (y - x));
  softmax.own = weight == 0 ? 0 : weight * (softmax.own + softmax.g * y);
  softmax.g *= weight;
  sums.a_top = a_top;
  sums.g_top = g_top;
}

void Append(Sums next, Sums& row) {
  if (next.count == 0) return;
  if (row.count == 0) {
    row = next;
    return;
  }
  if (next.a_top > row.a_top) row.g_at_a_top = next.g_at_a_top;
  Lift(row, std::max(row.a_top, next.a_top), std::max(row.g_top, next.g_top));
  Lift(next, row.a_top, row.g_top);
  row.count += next.count;
  row.softmax.a += next.softmax.a;
  row.softmax.g += next.softmax.g;
  row.softmax.gap += next.softmax.gap;
  row.softmax.own += next.softmax.own;
  row.aa += next.aa;
  row.gg += next.gg;
  row.ag += next.ag;
}

}  // namespace

void RowScores::Offer(const RowStats::Row& row, RowStats& stats) const {
  std::vector<RowStats::Row>& worst = stats.worst;
  const bool full = std::ssize(worst) == std::max(plan_.max_samples, 1);
  if (full && row.score <= worst.back().score) return;
  if (full) worst.pop_back();
  worst.insert(std::ranges::upper_bound(worst, row.score, std::greater(), &RowStats::Row::score),
               row);
}

void RowScores::Score(int64_t row, const Sums& sums, RowStats& stats) const {
  if (sums.count == 0) return;
  double score = 0;
  if (plan_.rows == RowScore::kDivergence) {
    const kernels::SoftmaxSums& s = sums.softmax;
    score = s.gap / s.g + std::log(s.a / s.g);
    const double guess = s.own / s.g + std::log(static_cast<double>(sums.count) / s.g);
    stats.guess_sum += guess;
    stats.guess_max = std::max(stats.guess_max, guess);
    stats.agreed += sums.g_at_a_top == sums.g_top ? 1 : 0;
  } else if (sums.aa > 0 || sums.gg > 0) {
    // Zeros are like no row but zeros.
    score = sums.ag == 0 ? 1 : static_cast<double>(1 - sums.ag / std::sqrt(sums.aa * sums.gg));
  }
  score = std::isnan(score) ? INFINITY : std::max(score, 0.0);
  ++stats.count;
  stats.sum += score;
  Offer({row, score}, stats);
}

template <typename T>
RowScores::Part RowScores::MeasureIn(const BlockData& block) const {
  const Stretch segments = grid_.SegmentsOf(block.number);
  Part part{.segment = segments.first};
  const auto golden = Decoded<T>(*plan_.dtypes[kGolden], block.bytes[kGolden], block.count);
  block.hidden.Fill(0, block.count, std::numeric_limits<T>::infinity(), golden.get());
  const auto length = static_cast<int>(block.count / segments.count);
  for (int candidate = 0; candidate < plan_.candidates(); ++candidate) {
    const int operand = OperandOf(candidate);
    const auto values = Decoded<T>(*plan_.dtypes[operand], block.bytes[operand], block.count);
    for (int64_t i = 0; i < segments.count; ++i) {
      part.sums[candidate] = SumRow(plan_.rows, &values[i * length], &golden[i * length], length);
      if (grid_.parts() == 1) Score(segments.first + i, part.sums[candidate], part.rows[candidate]);
    }
  }
  return part;
}

RowScores::Part RowScores::Measure(const BlockData& block) const {
  const auto fits = [](const Dtype* dtype) { return dtype == nullptr || dtype->fits_float(); };
  return std::ranges::all_of(plan_.dtypes, fits) ? MeasureIn<float>(block)
                                                 : MeasureIn<double>(block);
}

void RowScores::Merge(const Part& part) {
  for (int candidate = 0; candidate < plan_.candidates(); ++candidate) {
    RowStats& all = stats_[candidate];
    if (grid_.parts() > 1) {
      Append(part.sums[candidate], open_[candidate]);
      if ((part.segment + 1) % grid_.parts() == 0)
        Score(part.segment / grid_.parts(), std::exchange(open_[candidate], {}), all);
      continue;
    }
    const RowStats& next = part.rows[candidate];
    all.count += next.count;
    all.sum += next.sum;
    all.agreed += next.agreed;
    all.guess_sum += next.guess_sum;
    all.guess_max = std::max(all.guess_max, next.guess_max);
    for (const RowStats::Row& row : next.worst) Offer(row, all);
  }
}

}  // namespace precision
