#include "server/core/tensor/fed_source.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstring>

#include "server/core/base/numbers.h"

namespace precision {
namespace {

// Smaller pieces are gathered into segments of this size, to bound the bookkeeping.
constexpr int64_t kGatherBytes = 16 << 10;
// Disk is given back in steps of at least this, to bound the system calls.
constexpr int64_t kDiscardBytes = 4 << 20;

}  // namespace

Status FedSource::Feed(std::string bytes) {
  const int64_t end = received_ + std::ssize(bytes);
  if (end > size_) return Invalid("there are more than the {} declared", Counted(size_, "byte"));
  if (!bytes.empty() && !KeepInMemory(bytes)) RETURN_IF_ERROR(KeepOnDisk(bytes));
  received_ = end;
  return OkStatus();
}

Status FedSource::Feed(std::string_view bytes, std::shared_ptr<const void> owner) {
  const int64_t size = std::ssize(bytes);
  if (size < kGatherBytes || received_ + size > size_) return Feed(std::string(bytes));
  if (spool_.ReserveMemory(size)) {
    const Lock lock(mutex_);
    segments_.push_back({received_, received_ + size, {}, size, {std::move(owner), bytes.data()}});
  } else {
    RETURN_IF_ERROR(KeepOnDisk(bytes));
  }
  received_ += size;
  return OkStatus();
}

bool FedSource::KeepInMemory(std::string& bytes) {
  const int64_t size = std::ssize(bytes);
  const Lock lock(mutex_);
  if (received_ + size <= released_) return true;
  if (!segments_.empty()) {
    // Within its capacity the string does not move, so views of it stay valid.
    Segment& last = segments_.back();
    if (last.end == received_ && last.end - last.begin + size <= last.reserved) {
      last.memory.append(bytes);
      last.end += size;
      return true;
    }
  }
  const int64_t room = std::max(size, std::min(kGatherBytes, size_ - received_));
  if (!spool_.ReserveMemory(room)) return false;
  bytes.reserve(room);
  segments_.push_back({received_, received_ + size, std::move(bytes), room});
  return true;
}

Status FedSource::KeepOnDisk(std::string_view bytes) {
  if (spool_offset_ < 0) spool_offset_ = spool_.Allocate(size_);
  RETURN_IF_ERROR(spool_.Write(spool_offset_ + received_, bytes));
  const Lock lock(mutex_);
  if (segments_.empty() || segments_.back().reserved > 0 || segments_.back().end != received_) {
    segments_.push_back({received_, received_, {}, 0});
  }
  segments_.back().end += std::ssize(bytes);
  return OkStatus();
}

Status FedSource::Await(int64_t end) {
  while (received_ < end) RETURN_IF_ERROR(pump_(*this));
  return OkStatus();
}

StatusOr<const uint8_t*> FedSource::View(int64_t offset, int64_t size, uint8_t* scratch) const {
  struct Piece {
    int64_t begin;
    int64_t end;
    const char* memory;
  };
  absl::InlinedVector<Piece, 4> pieces;
  {
    const Lock lock(mutex_);
    auto segment = std::ranges::upper_bound(segments_, offset, {}, &Segment::end);
    for (int64_t at = offset; at < offset + size; at = pieces.back().end, ++segment) {
      if (segment == segments_.end() || segment->begin > at) {
        return absl::InternalError("streamed bytes were read before they came or after release");
      }
      pieces.push_back(
          {at, std::min(segment->end, offset + size),
           segment->reserved == 0 ? nullptr : segment->data() + (at - segment->begin)});
    }
  }
  if (pieces.size() == 1 && pieces[0].memory != nullptr) {
    return reinterpret_cast<const uint8_t*>(pieces[0].memory);
  }
  for (const Piece& piece : pieces) {
    uint8_t* const out = scratch + (piece.begin - offset);
    if (piece.memory != nullptr) {
      std::memcpy(out, piece.memory, piece.end - piece.begin);
    } else {
      RETURN_IF_ERROR(spool_.Read(spool_offset_ + piece.begin, piece.end - piece.begin, out));
    }
  }
  return scratch;
}

void FedSource::Release(int64_t end) {
  const Lock lock(mutex_);
  released_ = std::max(released_, end);
  while (!segments_.empty()) {
    Segment& first = segments_.front();
    const int64_t stop = std::min(first.end, released_);
    if (first.reserved == 0 && (stop == first.end || stop - first.begin >= kDiscardBytes)) {
      spool_.Discard(spool_offset_ + first.begin, stop - first.begin);
      first.begin = stop;
    }
    if (stop < first.end) break;
    spool_.ReturnMemory(first.reserved);
    segments_.pop_front();
  }
}

}  // namespace precision
