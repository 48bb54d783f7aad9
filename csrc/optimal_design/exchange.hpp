#pragma once

#include "linalg/types.hpp"

namespace bisector::optimal_design {

// Fedorov's exchange search over the columns of `vectors`. `counts` is a nonsingular design: it is filled
// up to `runs` greedily, and then runs move, one at a time, while that raises the determinant.
Vector exchange_runs(const Matrix& vectors, Vector counts, Index runs);

}  // namespace bisector::optimal_design
