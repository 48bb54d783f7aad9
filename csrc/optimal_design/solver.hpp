#pragma once

#include "optimal_design/candidates.hpp"

namespace bisector::optimal_design {

struct Solution {
  Indices points;
  Vector weights;  // positive, with sum 1
  double log_determinant;
  double efficiency_bound;  // of Kiefer and Wolfowitz, over all candidates
};

// The D-optimal approximate design. Its bound falls short of `efficiency` only if progress has ended.
Solution solve(const Candidates& candidates, double efficiency);

struct Whitened {
  Matrix vectors;  // one column per candidate, in coordinates where the information is the identity
  double log_determinant;
};

// For the design with these weights, one per candidate. Throws SingularError.
Whitened whiten(const Candidates& candidates, const Vector& weights);

}  // namespace bisector::optimal_design
