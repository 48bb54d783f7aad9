#pragma once

#include <stdexcept>

#include "linalg/cholesky.hpp"
#include "optimal_design/candidates.hpp"

namespace bisector::optimal_design {

struct SingularError : std::invalid_argument {
  SingularError()
      : std::invalid_argument("the information matrix is singular: these points cannot estimate the model") {}
};

// Factorises sum(weight * g g') over the columns g of `vectors`.
Cholesky factor_information(const Matrix& vectors, const Vector& weights,
                            Precision precision = Precision::kDouble);

// Coordinates for g(x) = exp(level(x) / 2) f(x) in which the current information matrix is the identity.
// A point's variance is then its squared length, and nothing overflows, however far apart the levels lie.
//
// The axes come from orthogonalising the candidates in order of falling level. So f(x) is exactly zero
// along every axis of a lower level than its own, where its intensity would magnify the rounding errors.
class Coordinates {
 public:
  // Chooses the start from about `pool_size` candidates. Throws SingularError.
  Coordinates(const Candidates& candidates, Index pool_size);

  // A saturated design, whose information is the identity at first.
  const Indices& start() const { return start_; }
  // Of the matrix that is the identity here, in the coordinates of f.
  double log_determinant() const { return log_determinant_; }

  // Makes this design's information the identity. `vectors` are its points, and are updated.
  void whiten(Matrix& vectors, const Vector& weights);

  // One column per point.
  Matrix vectors(const Indices& points) const;
  // Upper bounds for all candidates; those over 1 are within `slack` of the variance.
  Vector variances(double slack) const;

 private:
  Indices find_axes(const Indices& by_level);
  void choose_start(const Indices& pool);
  void set_whitener(Matrix whitener);
  Matrix graded_vectors(const Indices& points) const;
  double height(Index point) const { return candidates_.levels()[point] - axis_levels_.tail<1>()[0]; }

  const Candidates& candidates_;
  Matrix axes_;  // orthonormal columns
  Vector axis_levels_;
  Matrix whitener_;   // applies to graded vectors
  Matrix transform_;  // applies to f(x), for a point at the level of the last axis
  Indices start_;
  double log_determinant_ = 0;
};

}  // namespace bisector::optimal_design
