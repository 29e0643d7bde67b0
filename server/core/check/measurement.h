// Runs the scan that a plan selects.
#pragma once

#include "server/core/operands/resolution.h"
#include "server/core/standards/judgement.h"

namespace precision {

// The operands are comparable. Their readers are used up.
StatusOr<Measured> Measure(const Plan& plan, ResolvedInputs& inputs, const Resources& resources);

// Measures no more than the verdict needs, and gives what Judgement::ConcludeBriefly does.
StatusOr<Number> MeasureVerdict(Judgement& judgement, ResolvedInputs& inputs,
                                const Resources& resources);

}  // namespace precision
