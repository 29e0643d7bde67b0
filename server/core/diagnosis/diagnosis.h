#pragma once

#include "precision/v1/precision.pb.h"
#include "server/core/engine/element_scan.h"

namespace precision {

// Says where a failed output is wrong and, only on strong evidence, why. `dtype` is the one that
// the output is judged as. A pure function of the scan.
void Diagnose(const ScanPlan& plan, const Dtype& dtype, const ScanResult& scan, v1::Diagnosis& out);

}  // namespace precision
