#include "optimal_design/solver.hpp"

#include <cmath>

#include "optimal_design/coordinates.hpp"
#include "optimal_design/weights.hpp"

namespace bisector::optimal_design {

namespace {

constexpr Index kPatience = 30;  // rounds without progress
constexpr double kFarGap = 4;

// The points whose weights are being optimised. Those sum to the number of parameters.
struct WorkingSet {
  Indices points;
  Vector weights;
  Matrix vectors;
};

void drop_unused(WorkingSet& set) {
  Index kept = 0;
  for (Index i = 0; i < length(set.points); ++i) {
    if (set.weights[i] <= 0) continue;
    set.points[kept] = set.points[i];
    set.weights[kept++] = set.weights[i];
  }
  set.points.resize(kept);
  set.weights.conservativeResize(kept);
}

// Adds the points of greatest variance, with no weight yet.
void add_violators(WorkingSet& set, Vector variances, Index most) {
  variances(set.points).setZero();
  Indices entering;
  for (Index x = 0; x < variances.size(); ++x) {
    if (variances[x] > 1) entering.push_back(x);
  }
  const auto end = entering.begin() + std::min(length(entering), most);
  std::nth_element(entering.begin(), end, entering.end(),
                   [&](Index a, Index b) { return std::pair(variances[a], b) > std::pair(variances[b], a); });
  std::sort(entering.begin(), end);
  set.points.insert(set.points.end(), entering.begin(), end);
  set.weights.conservativeResizeLike(Vector::Zero(length(set.points)));
}

// Far from the optimum, Newton's method only doubles a weight per step. Multiplicative steps need no
// line search there. The cap on a new point's information keeps the matrix fit to be factorised.
void take_multiplicative_steps(WorkingSet& set, Coordinates& coordinates) {
  const double share = double(set.vectors.rows()) / set.vectors.cols();
  for (int step = 0; step < 4; ++step) {
    const Array variances = set.vectors.colwise().squaredNorm();
    const Array weights = set.weights;
    set.weights = (weights > 0).select(weights * variances.min(1e6), (1e6 / variances).min(share));
    coordinates.whiten(set.vectors, set.weights);
  }
}

// In hundredths of a decimal digit of the efficiency.
Index digits(double gap) { return Index(-100 * std::log10(std::clamp(gap, 1e-16, 1.0))); }

}  // namespace

Solution solve(const Candidates& candidates, double efficiency) {
  const Index p = candidates.parameters();
  const double target = 1 / efficiency - 1;
  Coordinates coordinates(candidates, 2 * p + 64);
  WorkingSet set{coordinates.start(), Vector::Ones(p), coordinates.vectors(coordinates.start())};
  double least_gap = kInfinity, best_log_determinant = -kInfinity;
  for (Index idle = 0;; ++idle) {
    set.weights *= p / set.weights.sum();
    coordinates.whiten(set.vectors, set.weights);
    Vector variances = coordinates.variances(target / 8);
    const double gap = variances.maxCoeff() - 1;
    if (gap < 0.9 * least_gap || coordinates.log_determinant() > best_log_determinant + 1e-9 * p) idle = 0;
    least_gap = std::min(least_gap, gap);
    best_log_determinant = std::max(best_log_determinant, coordinates.log_determinant());
    drop_unused(set);
    if (gap <= target || idle == kPatience) {
      report_progress(digits(target), digits(target));
      const double bound = std::min(1.0, 1 / coordinates.variances(0).maxCoeff());
      return {set.points, set.weights / p, coordinates.log_determinant() - p * std::log(p), bound};
    }
    report_progress(std::min(digits(least_gap), digits(target) - 1), digits(target));

    add_violators(set, std::move(variances), 2 * p + length(set.points) / 2);
    set.vectors = coordinates.vectors(set.points);
    if (gap > kFarGap) {
      take_multiplicative_steps(set, coordinates);
    } else {
      // More accuracy would be wasted on a working set that is about to change.
      const double tolerance = std::max(0.2 * std::min(gap, 1.0), 0.7 * target);
      set.weights = WeightSolver(set.vectors, set.weights, tolerance).solve();
    }
  }
}

Whitened whiten(const Candidates& candidates, const Vector& weights) {
  Coordinates coordinates(candidates, std::min<Index>(weights.size(), 64 * candidates.parameters()));
  Matrix vectors = coordinates.vectors(range(0, weights.size()));
  // The second pass removes what the first one's rounding left.
  for (int pass = 0; pass < 2; ++pass) coordinates.whiten(vectors, weights);
  return {std::move(vectors), coordinates.log_determinant()};
}

}  // namespace bisector::optimal_design
