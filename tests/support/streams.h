// A request with inline tensors, as the messages of a stream.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "server/core/tensor/inputs.h"
#include "tests/support/tensors.h"

namespace precision::test {

using Messages = std::vector<v1::CheckStreamRequest>;

enum class Order { kInTurn, kBackwards, kShuffled };

// The header, then chunks of 1 to `largest` bytes. Tensors go one after the other, from the first
// or from the last, or mixed at random.
inline Messages AsStream(v1::CheckRequest request, Order order, int64_t largest, Random& random) {
  struct Pending {
    v1::Chunk next;
    std::string bytes;
  };
  std::vector<Pending> pending;
  for (int output = 0; output < request.outputs_size(); ++output) {
    for (const int role : InputsOf(request.outputs(output))) {
      v1::Tensor& tensor = MutableTensorOf(*request.mutable_outputs(output), role);
      Pending& one = pending.emplace_back(Pending{{}, tensor.data()});
      one.next.set_output(output);
      one.next.set_role(RoleOf(role));
      tensor.set_streamed_bytes(std::ssize(one.bytes));
    }
  }
  if (order == Order::kBackwards) std::ranges::reverse(pending);
  Messages messages(1);
  *messages[0].mutable_header() = request;
  while (!pending.empty()) {
    const auto one = pending.begin() +
                     (order == Order::kShuffled ? Between(random, 0, std::ssize(pending) - 1) : 0);
    v1::Chunk& chunk = *messages.emplace_back().mutable_chunk() = one->next;
    chunk.set_data(
        one->bytes.substr(chunk.offset(), largest <= 7 ? largest : Between(random, 1, largest)));
    one->next.set_offset(chunk.offset() + std::ssize(chunk.data()));
    if (one->next.offset() == std::ssize(one->bytes)) pending.erase(one);
  }
  return messages;
}

// Gives the messages after the header, for Checker::Run. `messages` must outlive it.
inline auto Replay(const Messages& messages) {
  return [&messages, next = size_t{1}](v1::CheckStreamRequest& out) mutable -> StatusOr<bool> {
    if (next == messages.size()) return false;
    out = messages[next++];
    return true;
  };
}

}  // namespace precision::test
