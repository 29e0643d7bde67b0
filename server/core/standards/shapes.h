// The rule `shape`.
#pragma once

#include <array>

#include "server/core/standards/standard.h"

namespace precision {

// Applies it as the plan's Shapes say, and tells the plan what part of the tensors to compare.
// False if that is none.
bool JudgeShapes(const std::array<Operand, kOperands>& operands, Plan& plan, Rules& rules);

}  // namespace precision
