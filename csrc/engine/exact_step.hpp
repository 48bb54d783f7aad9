#pragma once

#include "engine/station.hpp"

namespace bisector {

struct ExactStep {
  Nearest nearest;
  Vector distances;  // after the step; 0 for the term that leaves, unless the step was cut short
  Vector speeds;     // at the end of the step
  Vector errors;     // of the distances
};

// One step by its definition, to `tolerance` in radius: every term is m-projected, and moved until its
// divergence equals the least that takes a term to zero. The step stops short at `largest_radius`.
ExactStep exact_step(const Model& model, const Station& station, double tolerance,
                     double largest_radius = kInfinity);

// How each term's curve bends: at radius r it has moved by speed * r / (1 + bend * r), to second order.
// Measured from the divergence at the given radius, and infinite if that is outside the domain.
Vector measure_bends(const Station& station, double radius, double tolerance);

}  // namespace bisector
