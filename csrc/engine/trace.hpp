#pragma once

#include "engine/minimise.hpp"
#include "engine/path.hpp"

namespace bisector {

struct TraceOptions {
  // The largest error of any estimate, in standard errors of the starting model.
  double tolerance = 1e-3;
  // Otherwise the kept coordinates are given at some steps only, and `settle` gives them at any other.
  bool kept_at_every_step = true;
};

// The options with which to fit the start of a path.
FitOptions start_options(const TraceOptions& options, Index kept);

// The bisector path from a certified fit. Its free coordinates are the kept ones, and then those of terms
// with these sizes. Each step is reported as progress.
Path trace(const Model& model, const Fit& start, const Indices& sizes, const TraceOptions& options = {});

// The same from an MLE that was found by other means, which saves factorising its information.
Path trace(const Model& model, const Vector& maximum, const Indices& free, const Indices& sizes,
           const TraceOptions& options = {});

// The place on the curve from `theta`, itself on a path, at a radius short of the next step's.
Vector trace_part(const Model& model, const Vector& theta, const Indices& free, const Indices& sizes,
                  double radius, double tolerance);

// Splits free coordinates into the kept ones and the terms.
std::pair<Indices, Terms> split_free(const Vector& theta, const Indices& free, const Indices& sizes);

}  // namespace bisector
