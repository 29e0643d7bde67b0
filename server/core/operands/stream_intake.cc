#include "server/core/operands/stream_intake.h"

#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/operands/naming.h"
#include "server/core/tensor/inputs.h"

namespace precision {

StreamIntake::StreamIntake(const v1::CheckRequest& header, const NextMessage& next, Spool& spool)
    : header_(header), next_(next), ended_(!next) {
  if (!next) return;
  for (const v1::Output& output : header.outputs()) {
    for (int input = 0; input < kInputs; ++input) {
      const v1::Tensor& tensor = TensorOf(output, input);
      sources_.push_back(tensor.has_streamed_bytes()
                             ? std::make_shared<FedSource>(tensor.streamed_bytes(), spool,
                                                           [this](FedSource&) { return Advance(); })
                             : nullptr);
    }
  }
}

StatusOr<SourcePtr> StreamIntake::Source(int output, int input) const {
  if (!next_) return Invalid("streamed_bytes needs CheckStream");
  return sources_[output * kInputs + input];
}

void StreamIntake::Discard(int output) {
  for (int input = 0; next_ && input < kInputs; ++input) {
    if (const auto& source = sources_[output * kInputs + input]) source->Release(source->size());
  }
}

std::string StreamIntake::Describe(size_t slot) const {
  return fmt::format("output \"{}\": {}", OutputName(header_, static_cast<int>(slot / kInputs)),
                     InputName(static_cast<int>(slot % kInputs)));
}

Status StreamIntake::Shortfall() const {
  for (size_t slot = 0; slot < sources_.size(); ++slot) {
    const FedSource* const source = sources_[slot].get();
    if (source == nullptr || source->received() == source->size()) continue;
    return Invalid("{}: the stream ended after {} of the {} declared", Describe(slot),
                   source->received(), Counted(source->size(), "byte"));
  }
  return OkStatus();
}

Status StreamIntake::Accept(v1::Chunk& chunk) {
  if (chunk.output() >= static_cast<uint32_t>(header_.outputs_size())) {
    return Invalid("a chunk is for output {}, but the header has {}", chunk.output(),
                   header_.outputs_size());
  }
  if (chunk.role() < v1::ROLE_ACTUAL || chunk.role() > v1::Role_MAX) {
    return Invalid("a chunk has no role");
  }
  const size_t slot = size_t{chunk.output()} * kInputs + InputOf(chunk.role());
  FedSource* const source = sources_[slot].get();
  if (source == nullptr) return Invalid("{}: a chunk came, but no streamed_bytes", Describe(slot));
  if (chunk.offset() != source->received()) {
    return Invalid("{}: {}: a chunk starts at byte {}, after {} were sent", Describe(slot),
                   chunk.offset() > source->received() ? "a gap" : "an overlap", chunk.offset(),
                   source->received());
  }
  const Status fed = source->Feed(std::move(*chunk.mutable_data()));
  return fed.ok() ? fed : Within(Describe(slot), fed);
}

Status StreamIntake::Advance() {
  RETURN_IF_ERROR(status_);
  const StatusOr<bool> got = next_(message_);
  if (!got.ok()) {
    status_ = got.status();
  } else if (!*got) {
    ended_ = true;
    status_ = Shortfall();
  } else if (message_.has_chunk()) {
    status_ = Accept(*message_.mutable_chunk());
  } else {
    status_ = Invalid("{} came after the header",
                      message_.has_header() ? "a second header" : "an empty message");
  }
  return status_;
}

Status StreamIntake::Finish() {
  while (!ended_) RETURN_IF_ERROR(Advance());
  return status_;
}

}  // namespace precision
