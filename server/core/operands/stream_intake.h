// The chunks of a stream, sorted into one byte source per tensor.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/tensor/fed_source.h"

namespace precision {

// Blocks for the stream's next message. Gives false at a clean end, and an error if the stream
// broke or was cancelled.
using NextMessage = std::function<StatusOr<bool>(v1::CheckStreamRequest&)>;

// It reads a message only when some tensor's bytes are awaited, which is what slows a sender that
// is ahead. For the thread that runs the check.
class StreamIntake {
 public:
  // `next` is empty for a request that came without a stream. The header has been validated.
  // Every argument must outlive the intake, which must outlive its sources.
  StreamIntake(const v1::CheckRequest& header, const NextMessage& next, Spool& spool);

  bool streams() const { return static_cast<bool>(next_); }
  StatusOr<SourcePtr> Source(int output, int input) const;
  // Drops what is held, or is still to come, of an output that has been judged.
  void Discard(int output);
  // Reads to the end. Fails unless the stream ended cleanly after exactly the declared bytes.
  Status Finish();
  // The first fault of the stream itself, which explains any failed read of its sources.
  const Status& status() const { return status_; }

 private:
  Status Advance();
  Status Accept(v1::Chunk& chunk);
  Status Shortfall() const;
  std::string Describe(size_t slot) const;

  const v1::CheckRequest& header_;
  const NextMessage& next_;
  std::vector<std::shared_ptr<FedSource>> sources_;  // By output and input; null if not streamed.
  v1::CheckStreamRequest message_;
  bool ended_ = false;
  Status status_;
};

}  // namespace precision
