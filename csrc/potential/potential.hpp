#pragma once

#include <functional>

#include "engine/model.hpp"

namespace bisector {

// A convex potential and its derivatives at one theta. Outside the domain the value is not finite.
struct PotentialValue {
  double value;
  Vector gradient;
  Matrix hessian;
};

// It is never called from two threads at once.
using Potential = std::function<PotentialValue(const Vector& theta)>;

// The exponential family whose loss is potential(theta) - statistic . theta.
std::shared_ptr<Model> potential_model(Potential potential, Vector statistic);

}  // namespace bisector
