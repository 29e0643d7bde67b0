// gRPC's own messages, in the server's log.
#pragma once

#include "server/service/runtime/log.h"

namespace precision {

// Call it once, before gRPC starts. `log` must never be freed.
void ForwardGrpcLog(const Log& log);

}  // namespace precision
