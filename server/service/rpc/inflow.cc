#include "server/service/rpc/inflow.h"

#include <utility>

#include "server/core/check/error_detail.h"

namespace precision {

StatusOr<const std::string*> Inflow::NextOnLanes() {
  while (used_ == request_.messages_size()) {
    if (!on_lanes_) return nullptr;
    if (call_ == nullptr)
      return Invalid("on_lanes needs the metadata {}, with a text that no other call has",
                     kCallKey);
    StatusOr<v1::LaneRequest> next;
    const StatusOr<bool> in_time = reads_.Timed([&]() -> int64_t {
      next = lanes_.Take(*call_, requests_++, context_);
      return next.ok() ? static_cast<int64_t>(next->ByteSizeLong()) : -1;
    });
    RETURN_IF_ERROR(in_time.status());
    ASSIGN_OR_RETURN(request_, std::move(next));
    used_ = 0;
    on_lanes_ = !request_.last();
  }
  return &request_.messages(used_++);
}

}  // namespace precision
