// The limits on what a request may ask of the history.
#pragma once

#include <google/protobuf/message.h>

#include "server/core/base/status.h"

namespace precision {

// RESOURCE_EXHAUSTED if any text in it is longer than a check's names can be, or any list of texts
// is too long. The databases have limits of their own, and past those they fail as in an outage.
Status CheckSizes(const google::protobuf::Message& request);

}  // namespace precision
