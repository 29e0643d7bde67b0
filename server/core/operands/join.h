// What Output.join means: one tensor from the tensors that are its parts.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/standards/standard.h"
#include "server/core/tensor/joined_readers.h"

namespace precision {

struct Readable {
  Operand operand;
  ReaderPtr reader;  // Its errors carry the tensor's context.
};

struct JoinRule {
  enum class Kind { kAxis, kSum, kEach, kLast };

  Kind kind = Kind::kEach;
  int axis = 0;

  // Empty text is "each".
  static StatusOr<JoinRule> Parse(std::string_view text);
  std::string text() const;
};

// What is left to know of the parts once they are joined.
struct PartMap {
  std::vector<std::string> labels = {};
  // The rest is set if they lie end to end.
  std::shared_ptr<const Seams> seams = {};
  int axis = 0;
  Dims extents = {};
};

// `map` comes with a label for each part. Under "each" they are stacked along a new first axis.
// Errors name the part that does not fit.
StatusOr<Readable> JoinParts(std::vector<Readable> parts, const JoinRule& rule, PartMap& map);

// What a whole tensor is against `times` parts under "each".
Readable Stacked(Readable whole, int64_t times);

}  // namespace precision
