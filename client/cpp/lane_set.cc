#include "client/cpp/lane_set.h"

#include <algorithm>
#include <utility>

#include "server/core/base/random_id.h"

namespace precision {
namespace {

// A lane for each so much of the round trip gives about 400 MB/s.
constexpr auto kTripPerLane = std::chrono::milliseconds(1);
// Fewer are no faster than the call alone.
constexpr int kLeastLanes = 4;

}  // namespace

LaneSet::LaneSet(const Client::Connection& connection, grpc::ClientContext& call)
    : connection_(connection), deadline_(call.deadline()), id_(RandomId()) {
  call.AddMetadata(kCallKey, id_);
}

LaneSet::~LaneSet() {
  const Lock lock(mutex_);
  Close();
}

void LaneSet::Close() {
  if (std::exchange(closed_, true)) return;
  for (Lane& lane : lanes_) lane.context.TryCancel();
  filled_.notify_all();
  emptied_.notify_all();
}

bool LaneSet::Fill() {
  const Lock lock(mutex_);
  const int64_t useful = round_trip_ / kTripPerLane;
  if (useful < kLeastLanes && !in_use_) Close();
  if (closed_) return false;
  lanes_.remove_if([](const Lane& lane) { return lane.ended; });
  if (retry_at_ && Clock::now() >= *retry_at_) {
    retry_at_.reset();
    pause_ = std::min<Clock::duration>(2 * pause_, kLongestPause);
  }
  while (!retry_at_ && std::ssize(lanes_) < std::min<int64_t>(useful, share_)) {
    Lane& lane = lanes_.emplace_back();
    connection_.Prepare(deadline_, lane.context);
    lane.context.AddMetadata(kCallKey, id_);
    lane.thread = std::jthread([this, &lane] { Run(lane); });
  }
  in_use_ = in_use_ || open_ >= kLeastLanes;
  return open_ >= kLeastLanes;
}

bool LaneSet::Send(v1::LaneRequest request) {
  const Lock lock(mutex_);
  while (request_ && !closed_) emptied_.Wait(mutex_);
  request_ = std::move(request);
  filled_.notify_one();
  return !closed_;
}

std::optional<v1::LaneRequest> LaneSet::NextRequest() {
  const Lock lock(mutex_);
  while (!request_ && !closed_) filled_.Wait(mutex_);
  emptied_.notify_one();
  return closed_ ? std::nullopt : std::exchange(request_, std::nullopt);
}

void LaneSet::Run(Lane& lane) {
  const Clock::time_point start = Clock::now();
  bool admitted = false;
  v1::LaneResponse response;
  auto stream = connection_.checks->Lane(&lane.context);
  while (stream->Read(&response)) {
    {
      const Lock lock(mutex_);
      share_ = response.share();
      if (!std::exchange(admitted, true)) {
        ++open_;
        round_trip_ = std::min(round_trip_, Clock::now() - start);
      }
    }
    if (response.close()) {
      stream->WritesDone();
    } else if (const std::optional<v1::LaneRequest> request = NextRequest()) {
      stream->Write(*request);
    }
  }
  const bool sound = stream->Finish().ok() && response.close();
  stream.reset();
  const Lock lock(mutex_);
  open_ -= admitted ? 1 : 0;
  if (!admitted) retry_at_ = Clock::now() + pause_;
  // It may have lost a request. The server ends a call whose lanes are all gone.
  if (admitted && !sound) Close();
  lane.ended = true;
}

}  // namespace precision
