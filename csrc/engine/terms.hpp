#pragma once

#include "linalg/types.hpp"

namespace bisector {

// The terms still in the model. A term only ever shrinks along its starting direction, so its state is one
// number: its distance from zero.
struct Terms {
  Indices ids;          // each term's number at the start
  Indices first;        // where each starts in `coordinates`, and where the last one ends
  Indices coordinates;  // of theta
  Vector directions;    // a unit vector per term, laid out like `coordinates`
  Vector distances;

  Terms() = default;
  Terms(const Vector& theta, Indices coordinates, const Indices& sizes);

  Index count() const { return length(ids); }
  Index size(Index term) const { return first[term + 1] - first[term]; }
  auto direction(Index term) const { return directions.segment(first[term], size(term)); }

  // The terms' coordinates when they are at these distances.
  Vector values(const Vector& at) const;
  // The given terms alone, and their places in `coordinates`.
  Terms subset(const Indices& terms) const;
  Indices places(const Indices& terms) const;
};

// The term that leaves next, and the step's radius.
struct Nearest {
  Index term;
  double radius;
};

// `reach` is the radius at which each term gets to zero; infinite for one that has left. Among ties the
// lowest index leaves first.
Nearest nearest(const Vector& reach);

}  // namespace bisector
