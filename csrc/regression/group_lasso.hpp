#pragma once

#include "linalg/types.hpp"

namespace bisector {

// Minimises gradient'd + d' information d / 2 + sum of thresholds[g] * |start_g + d_g| over moves d, by
// block coordinate descent, and returns start + d. It is accurate enough to screen with, and no more.
Vector group_lasso(const ConstMatrixRef& information, Vector gradient, Vector start, const Indices& sizes,
                   const Vector& thresholds);

}  // namespace bisector
