#pragma once

#include "engine/path.hpp"
#include "linalg/cholesky.hpp"

namespace bisector {

// Normal regression, whose metric is constant up to a factor, so that every step has a closed form.
// Coordinates are in path order: the kept ones, then the terms'.
struct NormalRegression {
  ConstMatrixRef gram;     // X'X plus any penalty, whole
  const Cholesky& factor;  // of the gram
  Vector cross;            // X'y
  double count;            // n
  bool known_variance;
};

struct NormalPath {
  Path path;  // in the natural parameters beta / variance, apart from the kept values, which are in beta
  std::vector<double> variances;
};

// The path from the MLE. It is exact; the tolerance only sets how compactly it is stored.
NormalPath trace_normal(const NormalRegression& problem, const Vector& beta, double variance,
                        const Indices& sizes, double tolerance);

// The estimate, and its variance, on the curve from a step of the path, at a radius short of the next step's.
std::pair<Vector, double> trace_normal_part(const NormalRegression& problem, const Vector& beta,
                                            double variance, const Indices& sizes, double radius);

}  // namespace bisector
