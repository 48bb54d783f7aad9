#pragma once

#include "forward/groups.hpp"

namespace bisector::forward {

// A point where the path bends, and the step that led to it.
struct Knot {
  double level = 0;  // the strength that the active groups share
  double gain = 0;   // by how much the step lowered the sum of squares
  Indices entered, left;
  Matrix coefficients;  // of the groups that have entered so far, in the order of their first entry
  Index groups = 0;     // how many of those are not zero
  double freedom = 0;   // without the intercepts
};

struct Path {
  std::vector<Knot> knots;
  Indices order;  // the groups, as they first entered
  Index rank = 0;
  bool finished = false;  // whether the last knot is a least-squares fit
};

// Counts each knot's groups and degrees of freedom, and takes its coefficients from Q to X.
void complete(Path& path, const Groups& groups);

}  // namespace bisector::forward
