#include "engine/block.hpp"

#include "engine/elimination.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

void take_step(Block& block, Vector& distances, const Vector& moves, Nearest step) {
  distances = (distances - moves).cwiseMax(0.0);
  distances[step.term] = 0;
  block.leaving.push_back(step.term);
  block.radii.push_back(step.radius);
}

}  // namespace

Block predict_block(const Station& start, const BlockLimits& limits) {
  Block block;
  Elimination elimination(start.covariance, start.terms);
  Vector distances = start.terms.distances;
  block.first_speeds = elimination.speeds();
  for (double radius = 0, squared_radii = 0; block.steps() < start.terms.count(); checkpoint()) {
    const Vector reach = elimination.reach(distances);
    const Nearest step = nearest(reach);
    radius += step.radius, squared_radii += square(step.radius);
    if (radius > limits.radius || squared_radii > limits.squared_radii) break;
    take_step(block, distances, step.radius * elimination.speeds(), step);
    elimination.drop(step.term, reach);
  }
  block.distances = distances;
  return block;
}

Block correct_block(const Station& start, const Station& end, const Block& predicted, const Vector& bends,
                    Matrix& remaining_covariance) {
  Block block;
  Elimination early(start.covariance, start.terms), late(end.covariance, start.terms);
  Vector distances = start.terms.distances;
  block.first_speeds = early.speeds();
  block.distances = large_matrix(distances.size(), predicted.steps());
  const double whole = predicted.radius();
  for (double radius = 0; block.steps() < predicted.steps(); checkpoint()) {
    const double share = whole > 0 ? std::min(1.0, radius / whole) : 0.0;
    const Array speeds = (1 - share) * early.speeds() + share * late.speeds();
    const Array straight = early.reach(distances).array() * (early.speeds().array() / speeds);
    // Only near terms matter, and for them the series holds.
    const Vector reach = straight * (1 + (bends.array() * straight.min(1e9)).max(-0.5).min(0.5));
    const Nearest step = nearest(reach);
    take_step(block, distances, speeds * step.radius / (1 + bends.array() * step.radius), step);
    block.distances.col(block.steps() - 1) = distances;
    radius += step.radius;
    early.drop(step.term, reach);
    late.drop(step.term, reach);
  }
  block.last_speeds = late.speeds();
  block.drift = (late.speeds().array() / early.speeds().array()).log();
  block.remaining = late.remaining();
  remaining_covariance = late.remaining_covariance();
  return block;
}

}  // namespace bisector
