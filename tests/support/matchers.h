#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "server/core/base/status.h"

namespace precision::test {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline const Status& StatusOf(const Status& status) { return status; }
template <typename T>
const Status& StatusOf(const StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

// An error with this code, whose message holds `text`.
MATCHER_P2(Fails, code, text, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code && Message(StatusOf(arg)).find(text) != std::string::npos;
}

inline auto IsInvalid(const std::string& text) { return Fails(StatusCode::kInvalidArgument, text); }

// The answer of a server that is stopping. gRPC cancels a call that arrives just as it shuts down.
inline auto IsTurnedAway(const std::string& text) {
  return testing::AnyOf(Fails(StatusCode::kUnavailable, text), Fails(StatusCode::kCancelled, text));
}

}  // namespace precision::test
