#include "server/service/rpc/lanes.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "server/core/check/error_detail.h"
#include "server/service/rpc/metadata.h"
#include "server/service/rpc/stream_watch.h"

namespace precision {
namespace {

// A request of the usual size, the window behind it, and half a request that waits for its turn.
constexpr int64_t kLaneBytes = 2 << 20;
constexpr size_t kMaxRequestBytes = 4 << 20;
// A lane moves about half a request in a round trip. With fewer, a call is no faster than with
// none.
constexpr int64_t kLeastShare = 4;
constexpr int64_t kMostShare = 48;
constexpr auto kPollTime = std::chrono::milliseconds(50);

}  // namespace

struct Lanes::Lane {
  grpc::ServerContext& context;
  MemoryClaim memory;
  bool closing = false;
};

struct Lanes::Call {
  std::string id;
  std::vector<Lane*> lanes;
  bool has_asked = false;
  bool ended = false;
  std::multimap<int64_t, v1::LaneRequest> arrived;  // By their numbers.
  Condition changed;
  Condition taken;

  int64_t staying() const { return std::ranges::count(lanes, false, &Lane::closing); }
};

Lanes::Lanes(MemoryPool& pool, int64_t max_bytes)
    : pool_(pool), capacity_(max_bytes / kLaneBytes) {}

std::shared_ptr<Lanes::Call> Lanes::Enter(const grpc::ServerContext& context) {
  const auto call = std::make_shared<Call>();
  call->id = MetadataOf(context, kCallKey);
  const Lock lock(mutex_);
  return !call->id.empty() && calls_.emplace(call->id, call).second ? call : nullptr;
}

void Lanes::Leave(Call& call) {
  const Lock lock(mutex_);
  call.ended = true;
  asking_ -= call.has_asked ? 1 : 0;
  for (Lane* const lane : call.lanes) lane->context.TryCancel();
  call.taken.notify_all();
  calls_.erase(call.id);
}

StatusOr<v1::LaneRequest> Lanes::Take(Call& call, int64_t number,
                                      const grpc::ServerContext& context) {
  const Lock lock(mutex_);
  while (call.arrived.empty() || call.arrived.begin()->first > number) {
    if (call.lanes.empty()) return absl::UnavailableError("the call has no lane left; try again");
    call.changed.WaitUntil(mutex_, Condition::Clock::now() + kPollTime);
    RETURN_IF_ERROR(Unlocked(mutex_, [&] { return CheckWanted(context); }));
  }
  auto first = call.arrived.extract(call.arrived.begin());
  if (first.key() < number)
    return Invalid("a lane brought request {} when {} was due", first.key(), number);
  call.taken.notify_all();
  return std::move(first.mapped());
}

int Lanes::Share() const {
  return static_cast<int>(
      std::clamp(capacity_ / std::max<int64_t>(asking_, 1), kLeastShare, kMostShare));
}

std::shared_ptr<Lanes::Call> Lanes::Admit(Lane& lane) {
  const Lock lock(mutex_);
  const auto found = calls_.find(MetadataOf(lane.context, kCallKey));
  if (found == calls_.end()) return nullptr;
  Call& call = *found->second;
  // Even if it is refused now, the other calls will make room for it.
  asking_ += std::exchange(call.has_asked, true) ? 0 : 1;
  if (open_ >= capacity_ || call.staying() >= Share() ||
      lane.memory.TakeSome(kLaneBytes) < kLaneBytes)
    return nullptr;
  ++open_;
  call.lanes.push_back(&lane);
  return found->second;
}

void Lanes::Remove(Call& call, Lane& lane) {
  const Lock lock(mutex_);
  --open_;
  std::erase(call.lanes, &lane);
  call.changed.notify_one();
}

v1::LaneResponse Lanes::NextResponse(Call& call, Lane& lane) {
  const Lock lock(mutex_);
  lane.closing = call.staying() > Share();
  v1::LaneResponse response;
  response.set_share(Share());
  response.set_close(lane.closing);
  return response;
}

bool Lanes::HandOver(Call& call, const Lane& lane, v1::LaneRequest request) {
  const int64_t number = request.number();
  const Lock lock(mutex_);
  call.arrived.emplace(number, std::move(request));
  call.changed.notify_one();
  // Requests overtake each other, so half of the lanes may go on before theirs has been taken.
  while (!call.ended && call.arrived.contains(number) &&
         call.arrived.size() > call.lanes.size() / 2) {
    call.taken.WaitUntil(mutex_, Condition::Clock::now() + kPollTime);
    if (!Unlocked(mutex_, [&] { return lane.context.IsCancelled(); })) continue;
    // The room for its request goes with the lane.
    call.arrived.erase(number);
    return false;
  }
  return !call.ended;
}

Status Lanes::Serve(grpc::ServerContext& context,
                    grpc::ServerReaderWriter<v1::LaneResponse, v1::LaneRequest>& stream) {
  Lane lane{context, MemoryClaim(pool_)};
  const std::shared_ptr<Call> call = Admit(lane);
  if (call == nullptr) return OkStatus();
  const absl::Cleanup leave = [&] { Remove(*call, lane); };
  const auto allow_one = [&] {
    if (!lane.closing) stream.Write(NextResponse(*call, lane));
  };
  allow_one();
  while (true) {
    allow_one();
    v1::LaneRequest request;
    if (!stream.Read(&request)) return OkStatus();
    if (request.ByteSizeLong() > kMaxRequestBytes)
      return OverLimit("a request on a lane has over {} bytes", kMaxRequestBytes);
    if (!HandOver(*call, lane, std::move(request))) return OkStatus();
  }
}

}  // namespace precision
