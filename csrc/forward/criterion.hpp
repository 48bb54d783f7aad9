#pragma once

// How strongly a group correlates with the residuals: a norm, over the responses, of the lengths of the
// columns of Q_j'R.

#include "linalg/types.hpp"

namespace bisector::forward {

enum class Norm { kOne, kTwo, kInfinity };

// Of any Eigen expression.
template <class Block>
double strength(Norm norm, const Block& correlations) {
  if (norm == Norm::kTwo) return correlations.norm();
  const auto lengths = correlations.colwise().norm();
  return norm == Norm::kOne ? lengths.sum() : lengths.maxCoeff();
}

// The last tau at which u + tau * w has at most the strength `level`, which u does not exceed. w is not 0.
double crossing(Norm norm, const ConstMatrixRef& u, const ConstMatrixRef& w, double level);

}  // namespace bisector::forward
