#pragma once

// Every rule by which nearly collinear coordinates change what the engine does. `inflation` is the largest
// variance inflation factor, as in Cholesky: rounding errors in an information grow by about that much.

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.hpp"

namespace bisector {

// How a matrix of products rounds, as a relative error of the standard errors per unit of inflation.
constexpr double rounding_unit(Precision precision) { return precision == Precision::kSingle ? 1e-7 : 2e-16; }

namespace conditioning {

// After nearly collinear columns a singular information can have pivots of pure rounding, but not this.
inline bool is_singular(double inflation) { return !(inflation < 1e15); }

// From here, a kept coordinate that does not follow the terms is too far off to start a fit from, and single
// precision no longer tells a straight move from a curved one. Sooner would cost a solve for nothing.
inline bool is_collinear(double inflation) { return inflation > 1e6; }

// Single precision is about twice as fast, and is taken if `rounding` times its unit is within the accuracy.
inline Precision precision_for(double rounding, double accuracy) {
  return rounding_unit(Precision::kSingle) * rounding <= accuracy ? Precision::kSingle : Precision::kDouble;
}

// Of a divergence at this radius, as a radius. It sees the columns, and not their squares.
inline Precision precision_for_radius(double inflation, double radius, double tolerance) {
  return precision_for(4 * std::sqrt(inflation) * radius, tolerance);
}

// A factorisation in single precision multiplies the rounding by up to about this.
constexpr double kFactorRounding = 10;

// It pays only for a large matrix, and needs room for the inflation to be larger than it was nearby.
inline bool may_factor_in_single(Index size, double inflation, double accuracy) {
  return size >= 500 && precision_for(kFactorRounding * inflation, accuracy / 1.25) == Precision::kSingle;
}

// Indicators round alike, so their errors add up along a combination, though no one column looks collinear.
// In single precision, a singular matrix of them has shown a combined inflation of only 3e5.
inline bool is_sound_in_single(const Cholesky& factor, double inflation, Index size) {
  constexpr double kMostCombined = 1e4;
  return inflation * size <= kMostCombined || factor.combined_inflation() <= kMostCombined;
}

// Near twins are solved apart, and the difference of their errors counts in far smaller units. Below an
// inflation of 900 that does not show, and finer steps would only be slower.
inline double share_for_twins(double inflation) { return std::min(1.0, 30 / std::sqrt(inflation)); }

// How many standard errors a term may stray from the line between its knots: more would save knots, and use
// up the tolerance. Those of nearly collinear terms are so inflated that a fixed share would spoil the fit.
inline double knot_slack(double tolerance, double inflation) {
  return tolerance * std::min(0.03, 1 / std::sqrt(inflation));
}

}  // namespace conditioning

}  // namespace bisector
