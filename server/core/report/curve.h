// A model's error, output by output, on a logarithmic scale.

#pragma once

#include <string>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/report/html.h"

namespace precision {

// The outputs around the first divergence; with none, some that span the model.
std::string CurveLines(const v1::Curve& curve, bool colour);

// For each output of the report's curve, whether NaN or infinity leaves it with no error to draw.
std::vector<bool> NonfiniteLayers(const v1::CheckReport& report);

// Those outputs, and any other that diverges with no error, are crosses in a row above the scale.
Html CurveFigure(const v1::Curve& curve, const std::vector<bool>& nonfinite);

}  // namespace precision
