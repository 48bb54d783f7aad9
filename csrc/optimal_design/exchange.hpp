#pragma once

#include "linalg/types.hpp"

namespace bisector::optimal_design {

// One run at each of as many rows of `points` as it has columns. Each is the farthest from the span of those
// before it, with its squared distance multiplied by its preference.
Vector saturated_start(const ConstMatrixRef& points, const ConstVectorRef& preferences);

// Fedorov's exchange search over the rows of `points`. `counts` is a nonsingular design: it is filled
// up to `runs` greedily, and then runs move, one at a time, while that raises the determinant.
Vector exchange_runs(const ConstMatrixRef& points, Vector counts, Index runs);

}  // namespace bisector::optimal_design
