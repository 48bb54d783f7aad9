#pragma once

// Least angle regression with groups and several responses (MRRGV). LARS, the lasso, forward stagewise,
// group LARS and MRSR are its cases.

#include "forward/active_set.hpp"
#include "forward/criterion.hpp"
#include "forward/knots.hpp"

namespace bisector::forward {

struct Options {
  Method method;
  Norm norm;
  Index most_rank;  // an upper bound on the rank of X
  Index most_steps;
  bool independent;  // whether the columns are known to be, so that none may be refused
};

// `cross` is X'Y.
Path trace(Groups& groups, Matrix cross, const Options& options);

}  // namespace bisector::forward
