#pragma once

// Many small steps between two stations. They are predicted in the metric of the first station, and then
// taken again with the speeds interpolated between the two.

#include "engine/error_ledger.hpp"
#include "engine/station.hpp"

namespace bisector {

struct Block {
  Indices leaving;  // in order, as entries of the first station's terms
  std::vector<double> radii;
  Matrix distances;  // terms by steps, after each step

  Index steps() const { return length(leaving); }
  double radius() const { return std::accumulate(radii.begin(), radii.end(), 0.0); }
  double largest_radius() const { return *std::max_element(radii.begin(), radii.end()); }
  double squared_radii() const { return std::inner_product(radii.begin(), radii.end(), radii.begin(), 0.0); }
  Vector last_distances() const { return distances.rightCols<1>(); }
};

struct BlockLimits {
  double radius, squared_radii;  // both summed over the steps
};

struct PredictedBlock : Block {
  std::vector<std::pair<double, Vector>> waypoints;  // the distances at a few cumulative radii
};

// As many steps as the limits allow, which may be none. `distances` holds only the last step's.
PredictedBlock predict_block(const Station& start, const BlockLimits& limits);

struct CorrectedBlock : Block {
  Indices remaining;
  Matrix covariance;  // at the end, of what remains
  Vector speeds;      // at the end
  // Per term: the relative change of speed that is due to the metric's, as far as it causes error (what all
  // terms share only relabels the radius); and the error that the block adds, as a radius.
  Array drift, errors;
};

// `end` has all of the start's terms, and lies where `predicted` ends. `bends` are as in measure_bends;
// without them, the drift stands in for their size. The steps are entered in the ledger.
CorrectedBlock correct_block(const Station& start, const Station& end, const PredictedBlock& predicted,
                             const std::optional<Array>& bends, ErrorLedger& ledger);

// A block's error per unit of drift times radius: the worst for a term whose own leaving is the only kink.
constexpr double kDriftError = 1.0 / 8;
// The share of a bend's effect that is missed because it is measured only at the start of a block.
constexpr double kStaleBend = 0.25;

}  // namespace bisector
