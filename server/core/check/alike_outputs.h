// The verdict on many outputs in memory that differ only in their values. They need no names, no
// headers and no results, which take longer than a small tensor's elements do.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "server/core/standards/judgement.h"

namespace precision {

// Safe from any thread.
class AlikeOutputs {
 public:
  // The `size` bytes of an output's actual or golden: little-endian, and row-major. Called from any
  // thread.
  using Opener = absl::FunctionRef<SourcePtr(int64_t output, int operand, int64_t size)>;

  // `dtypes` are the actual's and the golden's, with whole bytes for each element.
  static StatusOr<AlikeOutputs> Create(v1::Criteria criteria,
                                       const std::array<std::string_view, 2>& dtypes,
                                       const Dims& shape);

  // The largest tolerance_used, if a check of each would pass with no warning. Else an error, and
  // that check will tell more.
  StatusOr<Number> Judge(int64_t count, Opener open, const Resources& resources) const;

 private:
  AlikeOutputs() = default;

  StatusOr<Number> JudgeBatch(const Stretch& outputs, Opener open,
                              const Resources& resources) const;

  v1::Criteria criteria_;
  std::array<Operand, kOperands> operands_;
};

}  // namespace precision
