// The answers to writes that a client may repeat, as it does when a reply is lost.
#pragma once

#include <google/protobuf/message_lite.h>

#include <string>

#include "server/service/database/database.h"

namespace precision {

// Whether the call with this key has been answered before, in which case it fills in `answer`.
StatusOr<bool> FindAnswer(Database& database, const std::string& key,
                          google::protobuf::MessageLite& answer);

// In one transaction, calls `work` to fill in `answer`, and keeps that for a week. If the key has
// an answer already, or gets one meanwhile, it gives that and does no work. `work` may refuse with
// bad input before it has changed anything, and then nothing is kept.
Status AnswerOnce(Database& database, const std::string& key, int64_t now,
                  google::protobuf::MessageLite& answer, absl::FunctionRef<Status()> work);

}  // namespace precision
