#include "server/core/tensor/strided_reader.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "server/core/base/mutex.h"
#include "server/core/kernels/kernels.h"

namespace precision {
namespace {

constexpr int64_t kTransposedBandBytes = 48 << 20;
constexpr int64_t kOrderedBandBytes = 1 << 20;
constexpr int64_t kPieceBytes = 128 << 10;
// Reading through a gap this long costs about as much as one more read.
constexpr int64_t kMaxGapBytes = 4 << 10;

struct Axis {
  int64_t extent;
  int64_t from;  // The stride where the elements are.
  int64_t to;    // The stride in the band.
};

// A box of elements to move.
struct Piece {
  std::vector<Axis> axes;  // In row-major order.
  int64_t from = 0;
  int64_t to = 0;
};

// Calls visit(from, to) for each position in `axes`, until it returns false.
template <typename Visit>
bool ForEach(std::span<const Axis> axes, int64_t from, int64_t to, const Visit& visit) {
  if (axes.empty()) return visit(from, to);
  for (int64_t i = 0; i < axes[0].extent; ++i) {
    if (!ForEach(axes.subspan(1), from + i * axes[0].from, to + i * axes[0].to, visit)) {
      return false;
    }
  }
  return true;
}

// Halves `piece` until each part fits the cache. Cutting the longest stride keeps reads long, and
// sparing the last axis keeps writes to whole cache lines.
void Divide(Piece piece, int64_t max_elements, std::vector<Piece>& out) {
  int64_t elements = 1;
  Axis* cut = nullptr;
  for (Axis& axis : piece.axes) {
    elements *= axis.extent;
    const bool divisible = axis.extent >= (&axis == &piece.axes.back() ? 64 : 2);
    if (divisible && (cut == nullptr || axis.from > cut->from)) cut = &axis;
  }
  if (elements <= max_elements || cut == nullptr) {
    out.push_back(std::move(piece));
    return;
  }
  const int64_t extent = cut->extent;
  const int64_t half = extent >= 32 ? extent / 32 * 16 : extent / 2;
  cut->extent = half;
  Divide(piece, max_elements, out);
  cut->extent = extent - half;
  piece.from += half * cut->from;
  piece.to += half * cut->to;
  Divide(std::move(piece), max_elements, out);
}

template <int kBytes>
void Scatter(const std::vector<Axis>& axes, const uint8_t* in, uint8_t* out) {
  const Axis last = axes.back();
  ForEach(std::span(axes).first(axes.size() - 1), 0, 0, [=](int64_t from, int64_t to) {
    const uint8_t* next = in + from * kBytes;
    uint8_t* const row = out + to * kBytes;
    if (last.from == 1) {
      std::memcpy(row, next, last.extent * kBytes);
      return true;
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < last.extent; ++i, next += last.from * kBytes) {
      std::memcpy(row + i * kBytes, next, kBytes);
    }
    return true;
  });
}

// Scatter, with SIMD for as much of a transposition as makes whole squares.
template <int kBytes>
void ScatterFast(const std::vector<Axis>& whole, const uint8_t* in, uint8_t* out) {
  std::vector<Axis> axes = whole;
  const auto dense = std::ranges::find(axes, 1, &Axis::from);
  if (dense >= axes.end() - 1) return Scatter<kBytes>(axes, in, out);
  const Axis down = *dense;
  const Axis across = axes.back();
  const int64_t rows = down.extent / 16 * 16;
  const int64_t columns = across.extent / 16 * 16;
  dense->extent = axes.back().extent = 1;
  ForEach(axes, 0, 0, [&](int64_t from, int64_t to) {
    kernels::Transpose(
        {kBytes, rows, columns, in + from * kBytes, across.from, out + to * kBytes, down.to});
    return true;
  });
  dense->extent = down.extent - rows;
  axes.back() = across;
  Scatter<kBytes>(axes, in + rows * kBytes, out + rows * down.to * kBytes);
  dense->extent = rows;
  axes.back().extent -= columns;
  if (columns < across.extent)
    Scatter<kBytes>(axes, in + columns * across.from * kBytes, out + columns * kBytes);
}

class StridedReader final : public TensorReader {
 public:
  StridedReader(ReaderPtr stored, int bytes, const Dims& shape, const Layout& layout)
      : stored_(std::move(stored)), bytes_(bytes) {
    const Dims& strides = layout.strides;
    const Dims row_major = RowMajorStrides(shape);
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == 1) continue;
      axes_.push_back({shape[i], strides[i], row_major[i]});
      span_ += (shape[i] - 1) * strides[i];
    }
    const bool ordered = std::ranges::is_sorted(axes_, std::greater(), &Axis::from);
    const int64_t least = std::min(kOrderedBandBytes, ElementCount(shape) * bytes);
    int64_t band_bytes =
        ordered ? least : std::min(kTransposedBandBytes, ElementCount(shape) * bytes);
    // One band is read while the next is gathered.
    if (layout.bands != nullptr)
      band_bytes = claim_.emplace(*layout.bands).TakeSome(2 * band_bytes) / 2;
    if (band_bytes < least) {
      claim_.reset();
      return;
    }
    const int64_t target = band_bytes / bytes;
    while (axes_[band_axis_].to > target) ++band_axis_;
    band_extent_ = std::min(target / axes_[band_axis_].to, axes_[band_axis_].extent);
  }

  Status Await(int64_t end) override { return stored_->Await(end == 0 ? 0 : span_); }

  void Release(int64_t end) override {
    const Lock lock(mutex_);
    while (!bands_.empty() && bands_.begin()->second.end <= end) {
      spare_ = std::move(bands_.begin()->second.data);
      bands_.erase(bands_.begin());
    }
  }

  StatusOr<const uint8_t*> Read(int64_t first, int64_t count, uint8_t* scratch) override {
    if (band_extent_ == 0) return ReadWithoutBands(first, count, scratch);
    for (int64_t done = 0; done < count;) {
      ASSIGN_OR_RETURN(const Band* const band, Gather(first + done));
      const int64_t here = std::min(count - done, band->end - (first + done));
      const uint8_t* const data = band->data.get() + (first + done - band->begin) * bytes_;
      if (here == count) return data;
      std::memcpy(scratch + done * bytes_, data, here * bytes_);
      done += here;
    }
    return scratch;
  }

 private:
  struct Band {
    int64_t begin = 0;
    int64_t end = 0;
    std::unique_ptr<uint8_t[]> data;
    std::vector<Piece> pieces;
    size_t claimed = 0;
    size_t finished = 0;
    Status status;
  };

  // From `index` on: at most `extent` of one axis, up to its end, and all of the axes after it.
  Piece BoxAt(int64_t index, int axis, int64_t extent) const {
    Piece box{{axes_.begin() + axis, axes_.end()}};
    Axis& outer = box.axes[0];
    outer.extent = std::min(extent, outer.extent - index / outer.to % outer.extent);
    for (const Axis& each : axes_) box.from += index / each.to % each.extent * each.from;
    return box;
  }

  // Slower for a transposition, as each read takes only a few elements of every stored row.
  StatusOr<const uint8_t*> ReadWithoutBands(int64_t first, int64_t count, uint8_t* out) const {
    std::vector<uint8_t> staging;
    for (int64_t done = 0; done < count;) {
      int axis = 0;
      while ((first + done) % axes_[axis].to != 0 || axes_[axis].to > count - done) ++axis;
      Piece box = BoxAt(first + done, axis, (count - done) / axes_[axis].to);
      box.to = done;
      done += box.axes[0].extent * box.axes[0].to;
      std::vector<Piece> pieces;
      Divide(std::move(box), kPieceBytes / bytes_, pieces);
      for (const Piece& piece : pieces) RETURN_IF_ERROR(Move(piece, staging, out));
    }
    return out;
  }

  Band& FindBand(int64_t index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Axis& axis = axes_[band_axis_];
    const int64_t position = index / axis.to % axis.extent;
    const int64_t start = position - position % band_extent_;
    const int64_t begin = index - index % axis.to - (position - start) * axis.to;
    Band& band = bands_[begin];
    if (band.data != nullptr) return band;
    Piece whole = BoxAt(begin, band_axis_, band_extent_);
    band.begin = begin;
    band.end = begin + whole.axes[0].extent * axis.to;
    band.data = spare_ != nullptr
                    ? std::move(spare_)
                    : std::make_unique_for_overwrite<uint8_t[]>(band_extent_ * axis.to * bytes_);
    Divide(std::move(whole), kPieceBytes / bytes_, band.pieces);
    return band;
  }

  // The complete band that holds `index`.
  StatusOr<const Band*> Gather(int64_t index) {
    const Lock lock(mutex_);
    Band& band = FindBand(index);
    std::vector<uint8_t> staging;
    while (band.claimed < band.pieces.size()) {
      const Piece& piece = band.pieces[band.claimed++];
      band.status.Update(Unlocked(mutex_, [&] { return Move(piece, staging, band.data.get()); }));
      if (++band.finished == band.pieces.size()) completed_.notify_all();
    }
    while (band.finished < band.pieces.size()) completed_.Wait(mutex_);
    RETURN_IF_ERROR(band.status);
    return &band;
  }

  // Reads the piece into `staging` in as few runs as pay, then scatters it into the band.
  Status Move(Piece piece, std::vector<uint8_t>& staging, uint8_t* band) const {
    std::vector<Axis*> by_stride;
    by_stride.reserve(piece.axes.size());
    for (Axis& axis : piece.axes) by_stride.push_back(&axis);
    std::ranges::sort(by_stride, {}, &Axis::from);
    int64_t run = 1;
    int64_t staged = 0;
    std::vector<Axis> runs;
    for (Axis* const axis : by_stride) {
      const int64_t joined = run + (axis->extent - 1) * axis->from;
      const bool near = (axis->from - run) * bytes_ <= kMaxGapBytes;
      if (runs.empty() && near && joined * bytes_ <= 16 * kPieceBytes) {
        run = joined;
        continue;
      }
      // The padding keeps runs of a power-of-two length from sharing one cache set.
      if (runs.empty()) staged = run + (run * bytes_ >= 256 ? 64 / bytes_ : 0);
      runs.insert(runs.begin(), {axis->extent, axis->from, staged});
      axis->from = staged;
      staged *= axis->extent;
    }
    staging.resize(std::max<size_t>(staging.size(), std::max(staged, run) * bytes_));
    Status status;
    ForEach(runs, piece.from, 0, [&](int64_t from, int64_t to) {
      uint8_t* const out = staging.data() + to * bytes_;
      const StatusOr<const uint8_t*> data = stored_->Read(from, run, out);
      if (data.ok() && *data != out) std::memcpy(out, *data, run * bytes_);
      status = data.status();
      return status.ok();
    });
    RETURN_IF_ERROR(status);
    const auto scatter = bytes_ == 1   ? ScatterFast<1>
                         : bytes_ == 2 ? ScatterFast<2>
                         : bytes_ == 4 ? ScatterFast<4>
                         : bytes_ == 8 ? Scatter<8>
                                       : Scatter<16>;
    scatter(piece.axes, staging.data(), band + piece.to * bytes_);
    return OkStatus();
  }

  std::optional<MemoryClaim> claim_;
  ReaderPtr stored_;
  const int bytes_;
  std::vector<Axis> axes_;
  int64_t span_ = 1;
  // A band fixes the axes before this one, takes band_extent_ of it, and all of those after.
  // The extent is 0 if the budget has no room for bands, as with the many parts of a join.
  int band_axis_ = 0;
  int64_t band_extent_ = 0;

  Mutex mutex_;
  Condition completed_;
  std::map<int64_t, Band> bands_ ABSL_GUARDED_BY(mutex_);
  // Reused, since fresh pages cost more than filling them.
  std::unique_ptr<uint8_t[]> spare_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

ReaderPtr MakeStridedReader(ReaderPtr stored, int bytes, const Dims& shape, const Layout& layout) {
  return std::make_unique<StridedReader>(std::move(stored), bytes, shape, layout);
}

}  // namespace precision
