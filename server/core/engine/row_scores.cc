#include "server/core/engine/row_scores.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "server/core/engine/meter.h"

namespace precision {
namespace {

// A baseline's row is past any sound limit from this divergence on, in nats,
constexpr double kUnsound = 0.5;
// or from this one if a uniform guess has at most twice as much.
constexpr double kUnsoundIfAGuess = 0.05;
// Logits that spread less than this are taken to spread this much.
constexpr double kLeastSpread = 3;

// Of a row or a part of one, over the positions where both tensors are finite.
struct Sums {
  int64_t count = 0;
  // The greatest values, which the softmax sums are relative to.
  double a_top = 0;
  double g_top = 0;
  double g_at_a_top = 0;
  kernels::SoftmaxSums softmax = {};
  double strays = 0;  // The most of any part.
  Wide aa = 0;
  Wide gg = 0;
  Wide ag = 0;
};

template <typename T>
Sums SumRow(RowScore score, const T* a, const T* g, int count) {
  const kernels::TileOps<T>& ops = kernels::Ops<T>();
  const kernels::RowTops<T> tops = ops.row_tops(a, g, count, score == RowScore::kCosine);
  Sums sums{tops.count, tops.a, tops.g};
  if (tops.count == 0) return sums;
  if (score == RowScore::kDivergence) {
    sums.softmax = ops.softmax_sums(a, g, count, tops);
    sums.g_at_a_top = g[sums.softmax.top];
    const kernels::LogitSpreads spreads = ops.logit_spreads(a, g, count, tops);
    sums.strays = std::sqrt(std::max(spreads.error, 0.0) /
                            std::max(spreads.golden, kLeastSpread * kLeastSpread * spreads.count));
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
  row.strays = std::max(row.strays, next.strays);
  row.aa += next.aa;
  row.gg += next.gg;
  row.ag += next.ag;
}

double GuessOf(const Sums& sums) {
  const kernels::SoftmaxSums& s = sums.softmax;
  return s.own / s.g + std::log(static_cast<double>(sums.count) / s.g);
}

struct RowState : RowScores {
  RowScore kind;
  int max_samples;
  std::array<Sums, 2> open = {};  // Of a row that is longer than a block.

  double ScoreOf(const Sums& sums) const {
    double score = 0;
    if (kind == RowScore::kDivergence) {
      score = sums.softmax.gap / sums.softmax.g + std::log(sums.softmax.a / sums.softmax.g);
    } else if (sums.aa > 0 || sums.gg > 0) {
      // Zeros are like no row but zeros.
      score = sums.ag == 0 ? 1 : static_cast<double>(1 - sums.ag / std::sqrt(sums.aa * sums.gg));
    }
    return std::isnan(score) ? INFINITY : std::max(score, 0.0);
  }

  void Offer(const RowStats::Row& row, RowStats& stats) const {
    std::vector<RowStats::Row>& worst = stats.worst;
    const bool full = std::ssize(worst) == std::max(max_samples, 1);
    if (full && row.score <= worst.back().score) return;
    if (full) worst.pop_back();
    worst.insert(std::ranges::upper_bound(worst, row.score, std::greater(), &RowStats::Row::score),
                 row);
  }

  void Count(int64_t row, const Sums& sums, RowStats& stats) const {
    if (sums.count == 0) return;
    const double score = ScoreOf(sums);
    ++stats.count;
    stats.sum += score;
    Offer({row, score}, stats);
    if (kind != RowScore::kDivergence) return;
    stats.guess_sum += GuessOf(sums);
    stats.guess_max = std::max(stats.guess_max, GuessOf(sums));
    if (sums.g_at_a_top == sums.g_top) {
      ++stats.agreed;
    } else if (std::ssize(stats.disagreeing) < max_samples) {
      stats.disagreeing.push_back({row, sums.g_top - sums.g_at_a_top});
    }
    if (sums.strays > stats.strayed.score) stats.strayed = {row, sums.strays};
  }

  void Score(int64_t row, const std::array<Sums, 2>& sums, RowScores& scores) const {
    if (kind == RowScore::kDivergence && sums[1].count > 0 &&
        ScoreOf(sums[1]) > std::clamp(GuessOf(sums[1]) / 2, kUnsoundIfAGuess, kUnsound))
      return Count(row, sums[0], scores.excused);
    for (const int candidate : {0, 1}) Count(row, sums[candidate], scores.candidates[candidate]);
  }

  void Add(const RowStats& next, RowStats& all) const {
    all.count += next.count;
    all.sum += next.sum;
    all.agreed += next.agreed;
    all.guess_sum += next.guess_sum;
    all.guess_max = std::max(all.guess_max, next.guess_max);
    if (next.strayed.score > all.strayed.score) all.strayed = next.strayed;
    for (const RowStats::Row& row : next.worst) Offer(row, all);
    for (const RowStats::Row& row : next.disagreeing) {
      if (std::ssize(all.disagreeing) < max_samples) all.disagreeing.push_back(row);
    }
  }
};

// It decodes the block for itself, as it needs whole rows and no tiles.
template <typename T>
class RowPass final : public BlockPass<T> {
 public:
  RowPass(RowState& total, const BlockScan& scan) : total_(total), scan_(scan) {}

  Reducer::Merge Finish() override {
    const ScanPlan& plan = scan_.plan;
    const BlockData& block = scan_.block;
    std::array<std::unique_ptr<T[]>, kOperands> values;
    for (int operand = 0; operand <= plan.candidates(); ++operand)
      values[operand] = Decoded<T>(*plan.dtypes[operand], block.bytes[operand], block.count);
    block.hidden.Fill(0, block.count, std::numeric_limits<T>::infinity(), values[kGolden].get());
    const Stretch segments = scan_.grid.SegmentsOf(block.number);
    const int64_t parts = scan_.grid.parts();
    const auto length = static_cast<int>(block.count / segments.count);
    RowScores rows;
    std::array<Sums, 2> sums;
    for (int64_t i = 0; i < segments.count; ++i) {
      for (int candidate = 0; candidate < plan.candidates(); ++candidate) {
        sums[candidate] = SumRow(total_.kind, &values[OperandOf(candidate)][i * length],
                                 &values[kGolden][i * length], length);
      }
      if (parts == 1) total_.Score(segments.first + i, sums, rows);
    }
    return [&total = total_, rows = std::move(rows), sums, segment = segments.first, parts] {
      for (const int candidate : {0, 1}) {
        total.Add(rows.candidates[candidate], total.candidates[candidate]);
        if (parts > 1) Append(sums[candidate], total.open[candidate]);
      }
      total.Add(rows.excused, total.excused);
      if (parts > 1 && (segment + 1) % parts == 0)
        total.Score(segment / parts, std::exchange(total.open, {}), total);
      return OkStatus();
    };
  }

 private:
  RowState& total_;
  const BlockScan& scan_;
};

}  // namespace

StatusOr<std::shared_ptr<const RowScores>> MeasureRows(ScanPlan& plan, const Dims& shape,
                                                       RowScore score) {
  for (const Dtype* const dtype : plan.dtypes) {
    if (dtype != nullptr && dtype->is_complex())
      return Invalid("rows of {} cannot be scored", dtype->name);
  }
  plan.row_length = shape.empty() ? 1 : shape.back();
  return std::shared_ptr<const RowScores>(
      AddMeter<RowPass>(plan, RowState{{}, score, plan.max_samples}));
}

}  // namespace precision
