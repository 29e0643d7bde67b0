#include "server/service/rpc/stream_watch.h"

#include <algorithm>

#include "server/service/rpc/admission.h"

namespace precision {

Status CheckWanted(const grpc::ServerContext& context) {
  if (!context.IsCancelled()) return OkStatus();
  return context.deadline() <= std::chrono::system_clock::now()
             ? absl::DeadlineExceededError("the call's deadline has passed")
             : absl::CancelledError("the call was cancelled");
}

StreamWatch::StreamWatch(const StreamLimits& limits)
    : limits_(limits), ticker_(absl::Milliseconds(200), [this] { EndOverdue(); }) {}

Status StreamWatch::Overdue() const {
  return Error(StatusCode::kCancelled,
               "the stream was silent, or slower than min_stream_rate ({} bytes a second), for "
               "idle_seconds ({})",
               limits_.min_stream_rate, limits_.idle_seconds);
}

void StreamWatch::EndOverdue() {
  const auto now = Reads::Clock::now();
  const Lock lock(mutex_);
  for (Reads* const stream : streams_) {
    if (stream->deadline_.load() < now && !stream->ended_.exchange(true)) {
      EndCall(stream->context_, Overdue());
    }
  }
}

StreamWatch::Reads::Reads(StreamWatch& watch, grpc::ServerContext& context)
    : watch_(watch), context_(context), credit_(static_cast<double>(watch.limits_.idle_seconds)) {
  const Lock lock(watch_.mutex_);
  watch_.streams_.insert(this);
}

StreamWatch::Reads::~Reads() {
  const Lock lock(watch_.mutex_);
  watch_.streams_.erase(this);
}

StatusOr<bool> StreamWatch::Reads::Timed(absl::FunctionRef<int64_t()> read) {
  using Seconds = std::chrono::duration<double>;
  const StreamLimits& limits = watch_.limits_;
  const Clock::time_point start = Clock::now();
  deadline_ = start + std::chrono::duration_cast<Clock::duration>(Seconds(credit_));
  const int64_t bytes = read();
  deadline_ = Clock::time_point::max();
  if (bytes >= 0) {
    credit_ += static_cast<double>(bytes) / static_cast<double>(limits.min_stream_rate) -
               Seconds(Clock::now() - start).count();
    credit_ = std::min(credit_, static_cast<double>(limits.idle_seconds));
    // A flood of empty messages is rarely caught in the middle of a read.
    if (credit_ < 0) ended_ = true;
  }
  if (ended_) return watch_.Overdue();
  if (bytes >= 0) return true;
  RETURN_IF_ERROR(CheckWanted(context_));
  return false;
}

}  // namespace precision
