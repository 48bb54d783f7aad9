#pragma once

#include "linalg/types.hpp"

namespace bisector::optimal_design {

// Minimises sum(w) - log det(sum(w g g')) over w >= 0, for a fixed list of vectors g. At the minimum the
// weights sum to the number of parameters, and no variance g' M^-1 g exceeds 1, so the simplex constraint
// of the D-optimal design is not needed. The gradient is 1 - variance, and the Hessian (g' M^-1 h)^2.
class WeightSolver {
 public:
  // Holds a reference to `vectors`. The information at `weights` must be well conditioned.
  WeightSolver(const Matrix& vectors, Vector weights, double tolerance);

  // Stops when the projected gradient is within the tolerance, or progress is slow.
  Vector solve();

 private:
  struct Iterate {
    Vector weights, gradient;
    double log_determinant = -kInfinity;
  };

  Iterate evaluate(Vector weights) const;
  bool advance(const Vector& direction);
  Array movable() const;
  double residual() const;
  void run_quasi_newton(Index steps);
  Vector newton_direction() const;

  const Matrix& vectors_;
  const double tolerance_;
  Precision precision_;
  Iterate current_;
};

}  // namespace bisector::optimal_design
