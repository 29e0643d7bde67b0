#include "server/core/engine/selection.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "server/core/base/wording.h"
#include "server/core/engine/grid.h"
#include "server/core/engine/hidden.h"

namespace precision {
namespace {

constexpr double kNone = -std::numeric_limits<double>::infinity();
constexpr double kPadding = -1;

// Scores are turned so that higher is better.
struct Choice {
  int slot;
  int64_t index;  // Negative for padding.
  double score;
};

// Of a row or a part of one.
struct RowState {
  std::vector<Choice> choices;
  Choice best_left = {0, -1, kNone};
  int64_t usable = 0;  // Scores above -infinity; counted only if the row is padded.
  std::string fault;   // In the indices themselves.
  bool has_nan = false;

  void Append(RowState&& next) {
    choices.insert(choices.end(), next.choices.begin(), next.choices.end());
    if (next.best_left.score > best_left.score) best_left = next.best_left;
    usable += next.usable;
    if (fault.empty()) fault = std::move(next.fault);
    has_nan = has_nan || next.has_nan;
  }
};

class SelectionReducer final : public Reducer {
 public:
  SelectionReducer(const SelectionPlan& plan, const SelectionInputs& inputs)
      : plan_(plan),
        inputs_(inputs),
        parts_(plan.against_indices ? 1
                                    : std::max<int64_t>(DivideUp(plan.candidates, kBlockSize), 1)),
        rows_per_block_(std::max<int64_t>(
            kBlockSize / std::max({plan.candidates, plan.chosen, int64_t{1}}), 1)) {}

  int64_t blocks() const override { return DivideUp(plan_.rows, rows_per_block_) * parts_; }

  Stretch Reach(int64_t block, int input) const override {
    const Stretch rows = RowsOf(block);
    if (input == 0 || (input == 2 && !inputs_.masks_golden))
      return {rows.first * plan_.chosen, rows.count * plan_.chosen};
    const Stretch columns = ColumnsOf(block);
    return {rows.first * plan_.candidates + columns.first, rows.count * columns.count};
  }

  Merge Reduce(int64_t block, std::span<const uint8_t* const> elements) override {
    const Hidden hidden =
        inputs_.mask != nullptr ? Hidden(elements[2], Reach(block, 2).count) : Hidden();
    const Hidden none;
    const Block data{Decoded<double>(inputs_.index_dtype, elements[0], Reach(block, 0).count),
                     Decoded<double>(inputs_.golden_dtype, elements[1], Reach(block, 1).count),
                     inputs_.masks_golden ? none : hidden, inputs_.masks_golden ? hidden : none,
                     ColumnsOf(block)};
    SelectionStats stats;
    stats.hidden_indices = data.columns.first == 0 ? data.hidden_slots.count() : 0;
    stats.hidden_scores = data.hidden_scores.count();
    const Stretch rows = RowsOf(block);
    RowState state;
    if (plan_.against_indices) {
      for (int64_t i = 0; i < rows.count; ++i) CompareSets(data, i, rows.first + i, stats);
    } else {
      const std::vector<bool> has_nan = Orient(data, rows.count);
      std::vector<int64_t> taken(data.columns.count, -1);
      for (int64_t i = 0; i < rows.count; ++i) {
        Gather(data, i, taken, state);
        state.has_nan = has_nan[i];
        if (parts_ == 1) Judge(rows.first + i, state, stats);
      }
    }
    return [this, block, stats = std::move(stats), state = std::move(state)]() mutable {
      Add(std::move(stats));
      if (parts_ > 1) open_.Append(std::move(state));
      if (parts_ > 1 && (block + 1) % parts_ == 0) {
        std::ranges::sort(open_.choices, {}, &Choice::slot);
        Judge(block / parts_, std::exchange(open_, {}), stats_);
      }
      return OkStatus();
    };
  }

  const SelectionStats& stats() const { return stats_; }

 private:
  struct Block {
    std::unique_ptr<double[]> indices;
    std::unique_ptr<double[]> golden;
    const Hidden& hidden_slots;
    const Hidden& hidden_scores;
    Stretch columns;
  };

  Stretch RowsOf(int64_t block) const {
    const int64_t first = block / parts_ * rows_per_block_;
    return {first, std::min(rows_per_block_, plan_.rows - first)};
  }

  Stretch ColumnsOf(int64_t block) const {
    if (parts_ == 1) return {0, plan_.candidates};
    const int64_t first = block % parts_ * kBlockSize;
    return {first, std::min(kBlockSize, plan_.candidates - first)};
  }

  // Makes higher scores the better ones. Returns which rows had a NaN.
  std::vector<bool> Orient(const Block& data, int64_t rows) const {
    const int64_t count = rows * data.columns.count;
    const double sign = plan_.largest ? 1 : -1;
    data.hidden_scores.Fill(0, count, sign * kNone, data.golden.get());
    std::vector<bool> has_nan(rows);
    for (int64_t at = 0; at < count; at += kernels::kTileSize) {
      const auto here = static_cast<int>(std::min<int64_t>(kernels::kTileSize, count - at));
      TileMask equal = {};
      ops_.mark_equal(&data.golden[at], &data.golden[at], Padded(here), equal.data());
      if (!ops_.orient(&data.golden[at], Padded(here), sign)) continue;
      for (int i = 0; i < here; ++i) {
        if (((equal[i / 64] >> (i % 64)) & 1) == 0) has_nan[(at + i) / data.columns.count] = true;
      }
    }
    return has_nan;
  }

  // `taken` has, for each column, the last row that chose it.
  void Gather(const Block& data, int64_t row, std::vector<int64_t>& taken, RowState& state) const {
    const Stretch& columns = data.columns;
    double* const scores = &data.golden[row * columns.count];
    const double* const indices = &data.indices[row * plan_.chosen];
    state.choices.clear();
    state.fault.clear();
    state.usable =
        std::count(indices, indices + plan_.chosen, kPadding) == 0
            ? 0
            : std::count_if(scores, scores + columns.count, [](double x) { return x > kNone; });
    for (int slot = 0; slot < plan_.chosen && state.fault.empty(); ++slot) {
      if (data.hidden_slots.At(row * plan_.chosen + slot)) continue;
      if (indices[slot] < kPadding || indices[slot] >= static_cast<double>(plan_.candidates)) {
        state.fault = fmt::format("index {} is out of range for {}", indices[slot],
                                  Counted(plan_.candidates, "score"));
        break;
      }
      const auto index = static_cast<int64_t>(indices[slot]);
      if (index < 0 && columns.first == 0) state.choices.push_back({slot, index, kNone});
      if (index < columns.first || index >= columns.end()) continue;
      const int64_t column = index - columns.first;
      if (std::exchange(taken[column], row) == row)
        state.fault = fmt::format("index {} is repeated", index);
      if (data.hidden_scores.At(row * columns.count + column))
        state.fault = fmt::format("index {} is hidden by the mask", index);
      state.choices.push_back({slot, index, std::exchange(scores[column], kNone)});
    }
    const double best = ops_.greatest(scores, static_cast<int>(columns.count));
    const bool named = parts_ > 1 || std::ranges::any_of(state.choices, [&](const Choice& c) {
                         return c.score < best;
                       });
    state.best_left = {
        0, named ? columns.first + (std::find(scores, scores + columns.count, best) - scores) : -1,
        best};
  }

  bool Beats(const Choice& other, const Choice& chosen) const {
    const double room =
        std::isfinite(chosen.score) ? plan_.atol + plan_.rtol * std::abs(chosen.score) : 0;
    return other.score > chosen.score + room;
  }

  std::string Describe(const Choice& choice) const {
    if (choice.index < 0) return "padding";
    const double score = plan_.largest ? choice.score : -choice.score;
    return inputs_.golden_dtype.fits_float()
               ? fmt::format("index {} (score {})", choice.index, static_cast<float>(score))
               : fmt::format("index {} (score {})", choice.index, score);
  }

  void Judge(int64_t row, const RowState& state, SelectionStats& stats) const {
    const std::vector<Choice>& choices = state.choices;
    if (state.has_nan) Count(row, 0, stats.nan, [] { return std::string("a score is NaN"); });
    if (!state.fault.empty()) return Count(row, 0, stats.indices, [&] { return state.fault; });
    if (choices.empty()) return;
    if (state.usable >= std::ssize(choices) &&
        std::ranges::any_of(choices, [](const Choice& c) { return c.index < 0; })) {
      return Count(row, 0, stats.indices, [&] {
        return fmt::format("-1 pads it, though it has {} to choose from",
                           Counted(state.usable, "score"));
      });
    }
    const Choice& least = *std::ranges::min_element(choices, {}, &Choice::score);
    if (Beats(state.best_left, least)) {
      return Count(row, state.best_left.score - least.score, stats.selection, [&] {
        return fmt::format("{} is left out, and {} is chosen", Describe(state.best_left),
                           Describe(least));
      });
    }
    const Choice* lowest = choices.data();
    // With every score chosen, the order is all that there is to get wrong.
    const bool order_matters = plan_.sorted || plan_.chosen >= plan_.candidates;
    for (size_t i = 1; order_matters && i < choices.size(); ++i) {
      if (Beats(choices[i], *lowest)) {
        if (!plan_.sorted) return static_cast<void>(++stats.reordered);
        return Count(row, choices[i].score - lowest->score, stats.order, [&] {
          return fmt::format("{} comes before {}", Describe(*lowest), Describe(choices[i]));
        });
      }
      if (choices[i].score < lowest->score) lowest = &choices[i];
    }
  }

  void CompareSets(const Block& data, int64_t at, int64_t row, SelectionStats& stats) const {
    double* const own = &data.indices[at * plan_.chosen];
    double* const golden = &data.golden[at * plan_.chosen];
    int64_t count = 0;
    for (int64_t slot = 0; slot < plan_.chosen; ++slot) {
      if (data.hidden_slots.At(at * plan_.chosen + slot)) continue;
      own[count] = own[slot];
      golden[count++] = golden[slot];
    }
    if (std::equal(own, own + count, golden)) return;
    std::sort(own, own + count);
    std::sort(golden, golden + count);
    std::vector<double> lacking;
    std::vector<double> extra;
    std::set_difference(golden, golden + count, own, own + count, std::back_inserter(lacking));
    std::set_difference(own, own + count, golden, golden + count, std::back_inserter(extra));
    if (!lacking.empty()) {
      Count(row, 0, stats.selection, [&] {
        return fmt::format("it has {} and lacks {}; {} of {} {}", extra[0], lacking[0],
                           lacking.size(), count, Agreeing(std::ssize(lacking), "differ"));
      });
    } else if (plan_.sorted) {
      Count(row, 0, stats.order,
            [] { return std::string("it has the golden's indices in another order"); });
    } else {
      ++stats.reordered;
    }
  }

  template <typename Note>
  void Count(int64_t row, double excess, FaultyRows& rows, const Note& note) const {
    ++rows.count;
    Offer(row, excess, rows, note);
  }

  template <typename Note>
  void Offer(int64_t row, double excess, FaultyRows& rows, const Note& note) const {
    const auto place =
        std::ranges::upper_bound(rows.worst, excess, std::greater(), &FaultyRows::Row::excess);
    if (place - rows.worst.begin() >= plan_.max_samples) return;
    rows.worst.insert(place, {row, excess, note()});
    if (std::ssize(rows.worst) > plan_.max_samples) rows.worst.pop_back();
  }

  void Add(SelectionStats&& next) {
    for (const auto kind : {&SelectionStats::indices, &SelectionStats::selection,
                            &SelectionStats::order, &SelectionStats::nan}) {
      (stats_.*kind).count += (next.*kind).count;
      for (const FaultyRows::Row& row : (next.*kind).worst)
        Offer(row.index, row.excess, stats_.*kind, [&] { return row.note; });
    }
    stats_.hidden_indices += next.hidden_indices;
    stats_.hidden_scores += next.hidden_scores;
    stats_.reordered += next.reordered;
  }

  const SelectionPlan& plan_;
  const SelectionInputs& inputs_;
  const kernels::TileOps<double>& ops_ = kernels::Ops<double>();
  const int64_t parts_;  // Of a row of the golden.
  const int64_t rows_per_block_;
  RowState open_;
  SelectionStats stats_;
};

}  // namespace

StatusOr<SelectionStats> CompareSelections(const SelectionPlan& plan, const SelectionInputs& inputs,
                                           const Resources& resources) {
  if (plan.chosen > kMaxChosen)
    return OverLimit("a row has {} indices, and at most {} can be judged", plan.chosen, kMaxChosen);
  const int64_t threads = resources.pool != nullptr ? resources.pool->size() : 1;
  RETURN_IF_ERROR(resources.spool.memory().Claim(
      plan.chosen > kBlockSize ? 48 * plan.chosen * (threads + 1) : 0));
  std::vector<ScanInput> scanned = {{&inputs.indices, inputs.index_dtype.bytes()},
                                    {&inputs.golden, inputs.golden_dtype.bytes()}};
  if (inputs.mask != nullptr) scanned.push_back({inputs.mask, 1});
  SelectionReducer reducer(plan, inputs);
  RETURN_IF_ERROR(Scan(reducer, scanned, resources));
  return reducer.stats();
}

}  // namespace precision
