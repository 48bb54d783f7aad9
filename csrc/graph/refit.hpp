#pragma once

#include "graph/gaussian_graph.hpp"

namespace bisector {

// The MLE of the graph with these coordinates, which begin with the whole diagonal, to `tolerance` standard
// errors. Empty if there is none, or none that rounding leaves meaningful.
std::optional<Vector> fit_graph(const GaussianGraph& model, const Indices& free, double tolerance);

}  // namespace bisector
