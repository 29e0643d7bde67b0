// Lets a stream from far away have more bytes under way than its own window holds. The window is
// the same for all streams, and has to be narrow for hundreds of them to fit in memory.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "precision/v1/precision.grpc.pb.h"
#include "server/core/tensor/memory.h"

namespace precision {

// Shares the room for lanes evenly among the calls that ask for some. Safe from any thread.
class Lanes {
 public:
  struct Call;

  // Lanes borrow from `pool`, which must outlive this, and together take at most `max_bytes`.
  Lanes(MemoryPool& pool, int64_t max_bytes);

  // Lets lanes join a call until Leave. Null if its client has made no provision for any.
  std::shared_ptr<Call> Enter(const grpc::ServerContext& context);
  void Leave(Call& call);

  // Waits for the request of this number. An error if `context`, which is the call's, is cancelled
  // or no lane is left to bring it.
  StatusOr<v1::LaneRequest> Take(Call& call, int64_t number, const grpc::ServerContext& context);

  // The handler of a lane.
  Status Serve(grpc::ServerContext& context,
               grpc::ServerReaderWriter<v1::LaneResponse, v1::LaneRequest>& stream);

 private:
  struct Lane;

  int Share() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Null if the lane is refused.
  std::shared_ptr<Call> Admit(Lane& lane);
  void Remove(Call& call, Lane& lane);
  v1::LaneResponse NextResponse(Call& call, Lane& lane);
  // Waits until there is room for the lane's next request. False if it or the call has ended.
  bool HandOver(Call& call, const Lane& lane, v1::LaneRequest request);

  MemoryPool& pool_;
  const int64_t capacity_;
  Mutex mutex_;  // It guards every Call and Lane too.
  std::map<std::string, std::shared_ptr<Call>, std::less<>> calls_ ABSL_GUARDED_BY(mutex_);
  int64_t asking_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t open_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace precision
