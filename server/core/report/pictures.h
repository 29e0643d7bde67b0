// Pictures that need no script, so that a saved page shows them anywhere.
#pragma once

#include <string_view>

#include "precision/v1/precision.pb.h"
#include "server/core/report/html.h"

namespace precision {

Html Badge(v1::Verdict verdict);

// How much of the tolerance was used, as a bar and a figure.
Html Meter(double used);
// Nothing unless ShowsTolerance.
Html Meter(const v1::PrecisionResult& result);
// False too where the figure would make a failure look fine, as NaNs do not count in it.
bool ShowsTolerance(const v1::PrecisionResult& result);

// These give nothing where there is nothing to draw.
Html HeatMapFigure(const v1::PrecisionResult& result);
Html AxisFigure(const v1::Diagnosis::Axis& counts, int axis);
Html HistogramFigure(std::string_view caption,
                     const google::protobuf::RepeatedPtrField<v1::Bucket>& buckets);

}  // namespace precision
