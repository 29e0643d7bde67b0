// A model's error, output by output, on a logarithmic scale.

#pragma once

#include <string>

#include "precision/v1/precision.pb.h"
#include "server/core/report/html.h"

namespace precision {

// The outputs around the first divergence; with none, some that span the model.
std::string CurveLines(const v1::Curve& curve, bool colour);

Html CurveFigure(const v1::Curve& curve);

}  // namespace precision
