// The lanes of one call: see "Lanes" in docs/api.md.
#pragma once

#include <chrono>
#include <list>
#include <optional>
#include <string>
#include <thread>

#include "client/cpp/connection.h"
#include "server/core/base/mutex.h"

namespace precision {

// For one thread.
class LaneSet {
 public:
  // Marks `call`, which has yet to start, as one that may have lanes.
  LaneSet(const Client::Connection& connection, grpc::ClientContext& call);
  // Cancels the lanes, so the call must be over.
  ~LaneSet();
  LaneSet(const LaneSet&) = delete;
  LaneSet& operator=(const LaneSet&) = delete;

  // Opens as many as the distance asks for and the server allows, without waiting for them. Returns
  // whether there are enough to be of use. From then on they stay, however near the server proves.
  bool Fill();
  // Waits until the request before it has found a lane. False if one has broken, which ends the
  // call.
  bool Send(v1::LaneRequest request);

 private:
  using Clock = Condition::Clock;

  struct Lane {
    grpc::ClientContext context;
    bool ended = false;
    std::jthread thread;
  };

  void Run(Lane& lane);
  // Unset once the lanes are closed.
  std::optional<v1::LaneRequest> NextRequest();
  void Close() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Client::Connection& connection_;
  const Client::Connection::Deadline deadline_;
  const std::string id_;
  Mutex mutex_;
  Condition filled_;
  Condition emptied_;
  std::optional<v1::LaneRequest> request_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  bool in_use_ ABSL_GUARDED_BY(mutex_) = false;
  int open_ ABSL_GUARDED_BY(mutex_) = 0;
  int share_ ABSL_GUARDED_BY(mutex_) = 1;
  Clock::duration round_trip_ ABSL_GUARDED_BY(mutex_) = Clock::duration::max();
  // After a refusal, no lane is opened before this.
  std::optional<Clock::time_point> retry_at_ ABSL_GUARDED_BY(mutex_);
  Clock::duration pause_ ABSL_GUARDED_BY(mutex_) = kFirstPause;
  std::list<Lane> lanes_;  // Last, as their threads use the others. It changes under the lock.
};

}  // namespace precision
