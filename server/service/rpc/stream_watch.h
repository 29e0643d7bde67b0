// Ends streams that go silent or trickle, so that they cannot hold a slot for ever.
#pragma once

#include <absl/functional/function_ref.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <chrono>
#include <set>

#include "server/core/base/mutex.h"
#include "server/core/base/status.h"
#include "server/service/runtime/ticker.h"

namespace precision {

// A stream has `idle_seconds` of credit. Time that the server spends waiting for it uses the
// credit up, and each `min_stream_rate` bytes earn a second back. Time in which the server is
// busy and not reading costs nothing.
struct StreamLimits {
  int64_t idle_seconds = 120;
  int64_t min_stream_rate = 1024;
};

class StreamWatch {
 public:
  // One call's reads. For the call's own thread.
  class Reads {
   public:
    Reads(StreamWatch& watch, grpc::ServerContext& context);
    ~Reads();
    Reads(const Reads&) = delete;
    Reads& operator=(const Reads&) = delete;

    // Gives true for a message, false at a clean end, and an error for a call that was cancelled,
    // has expired or was too slow.
    template <typename Reader, typename Message>
    StatusOr<bool> Next(Reader& reader, Message& message) {
      return Timed([&] {
        return reader.Read(&message) ? static_cast<int64_t>(message.ByteSizeLong()) : -1;
      });
    }
    // The same for any wait. `read` gives the size of what it got, or -1.
    StatusOr<bool> Timed(absl::FunctionRef<int64_t()> read);

   private:
    friend class StreamWatch;
    using Clock = std::chrono::steady_clock;

    StreamWatch& watch_;
    grpc::ServerContext& context_;
    double credit_;
    std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
    std::atomic<bool> ended_ = false;
  };

  explicit StreamWatch(const StreamLimits& limits);

 private:
  void EndOverdue();
  Status Overdue() const;

  const StreamLimits limits_;
  Mutex mutex_;
  std::set<Reads*> streams_ ABSL_GUARDED_BY(mutex_);
  Ticker ticker_;
};

// An error once the client has gone or its deadline has passed.
Status CheckWanted(const grpc::ServerContext& context);

}  // namespace precision
