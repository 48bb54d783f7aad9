#include "engine/block.hpp"

#include <cmath>
#include <utility>

#include "engine/conditioning.hpp"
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

// A drop is mostly serial, so a few threads do better with one elimination each than by sharing both.
void drop_from_both(Elimination& early, Elimination& late, Index term, const Vector& reach) {
  constexpr Index kFewThreads = 3, kManyTerms = 500;
  if (available_threads() > kFewThreads || reach.size() < kManyTerms)
    return early.drop(term, reach), late.drop(term, reach);
  parallel_for(2, [&](Index i) { (i == 0 ? early : late).drop(term, reach); });
}

// How far the block strays from a straight line at constant speed, as a share of its length in the model's
// metric. Drift is interpolated as if it did not. Near twins of one sign, for instance, move very far at
// first.
double deviation_from_line(const Station& start, const PredictedBlock& block) {
  const Vector chord = block.last_distances() - start.terms.distances;
  const double whole = block.radius();
  Matrix changes = chord;
  for (auto way = block.waypoints.rbegin(); way != block.waypoints.rend() && changes.cols() < 4; ++way) {
    if (way->first > 0.7 * whole) continue;
    changes.conservativeResize(Eigen::NoChange, changes.cols() + 1);
    changes.rightCols<1>() = way->second - start.terms.distances - way->first / whole * chord;
  }
  if (changes.cols() == 1) return 0;
  // The kept coordinates undo much of the terms' move. Held still, they would make any block look long and
  // straight.
  const Matrix moves =
      start.moves_for(changes * (0.01 / whole));  // well inside the domain, and well above rounding
  const Precision precision =
      conditioning::is_collinear(start.inflation) ? Precision::kDouble : Precision::kSingle;
  const Vector values =
      start.point->change({Objective::kDivergence, start.active, moves, {}, precision}).values;
  const double ratio = std::sqrt(std::max(0.0, values.tail(values.size() - 1).maxCoeff()) / values[0]);
  return ratio < 1 ? ratio : 1;
}

}  // namespace

PredictedBlock predict_block(const Station& start, const BlockLimits& limits) {
  PredictedBlock block;
  Elimination elimination(start.covariance, start.terms);
  Vector distances = start.terms.distances;
  for (double radius = 0, squared_radii = 0; block.steps() < start.terms.count(); checkpoint()) {
    const Vector reach = elimination.reach(distances);
    const Nearest step = nearest(reach);
    radius += step.radius, squared_radii += square(step.radius);
    if (radius > limits.radius || squared_radii > limits.squared_radii) break;
    take_step(block, distances, step.radius * elimination.speeds(), step);
    elimination.drop(step.term, reach);
    if (radius > (block.waypoints.empty() ? 0 : 1.6 * block.waypoints.back().first))
      block.waypoints.emplace_back(radius, distances);
  }
  block.distances = distances;
  return block;
}

CorrectedBlock correct_block(const Station& start, const Station& end, const PredictedBlock& predicted,
                             const std::optional<Array>& measured, ErrorLedger& ledger) {
  const Index count = start.terms.count();
  const double whole = std::max(predicted.radius(), 1e-12);
  const Array bends = measured.value_or(Array::Zero(count));
  // In units of kDriftError. A term that leaves also has a kink of its own.
  const double bent = 7 * deviation_from_line(start, predicted);
  Array exposure = Array::Constant(count, std::max(bent, 0.4));
  exposure(predicted.leaving) = std::max(bent, 1.0);

  CorrectedBlock block;
  block.distances = large_matrix(count, predicted.steps());
  Array from_drift = Array::Zero(count), from_bends = Array::Zero(count);
  Elimination early(start.covariance, start.terms), late(end.covariance, start.terms);
  Vector distances = start.terms.distances;
  Array present = Array::Ones(count), speeds = early.speeds();
  const Array first_speeds = speeds;
  for (double radius = 0; block.steps() < predicted.steps(); checkpoint()) {
    const Array straight = distances.array() / speeds + early.barrier().array();
    // Only near terms matter, and for them the series holds. This must be the exact inverse of the move
    // below: any gap between a term that leaves and its near twin counts in the twin's far smaller units
    // afterwards.
    const Vector reach = straight / (1 - (bends * straight.min(1e9)).max(-0.5).min(0.5));
    const auto [term, r] = nearest(reach);
    take_step(block, distances, speeds * r / (1 + bends * r), {term, r});
    block.distances.col(block.steps() - 1) = distances;

    block.drift = late.speeds().array() / early.speeds().array();
    block.drift = block.drift * (present.sum() / (present * block.drift).sum()) - 1;
    const Array drift_errors = present * r * kDriftError * exposure * block.drift;
    // A bend belongs to the direction of the term's m-projection, which turns as other terms leave. The
    // cosine of that turn is the share of the speed that is left.
    const Array stale = (square(kStaleBend) + 1 - (early.speeds().array() / first_speeds).square()).sqrt();
    const Array bend_errors =
        present * r * r * (measured ? Array(stale * bends) : Array(block.drift / whole));
    from_drift += drift_errors, from_bends += bend_errors;

    drop_from_both(early, late, term, reach);
    present[term] = 0, radius += r;
    const double share = std::min(1.0, radius / whole);
    const Array before = std::exchange(speeds, (1 - share) * early.speeds() + share * late.speeds());
    if (measured) ledger.stretch((1 + bends * r).square().inverse());
    ledger.step(drift_errors * before, bend_errors * before, term, before, speeds);
  }
  const double from_rounding = start.rounding * block.radius();
  ledger.add_rounding(from_rounding);
  block.errors = (from_drift.square() + from_bends.square() + square(from_rounding)).sqrt();
  block.drift *= exposure.max(exposure.sqrt());
  block.remaining = late.remaining();
  block.speeds = late.speeds()(block.remaining);
  block.covariance = late.remaining_covariance(end.precision);  // as much rounding again is harmless
  return block;
}

}  // namespace bisector
