// Which parts of a joined output are to blame for its failure.
#pragma once

#include "server/core/engine/part_meter.h"
#include "server/core/operands/join.h"

namespace precision {

// Sets the fault in the joining of a result that may fail. `errors` may be null, and
// then the rows that its findings name must do.
void NameWrongParts(const PartMap& map, const PartErrors* errors, const ScanPlan& plan,
                    v1::PrecisionResult& result);

}  // namespace precision
