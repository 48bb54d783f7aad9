#pragma once

// Many small steps between two stations. They are predicted in the metric of the first station, and then
// taken again with the speeds interpolated between the two.

#include "engine/station.hpp"

namespace bisector {

struct Block {
  Indices leaving;  // in order, as entries of the first station's terms
  std::vector<double> radii;
  Matrix distances;                  // terms by steps, after each step
  Vector first_speeds, last_speeds;  // last: at the end, or when the term left
  Vector drift;                      // the relative change of each speed that is due to the metric's, by then
  Indices remaining;

  Index steps() const { return length(leaving); }
  double radius() const { return std::accumulate(radii.begin(), radii.end(), 0.0); }
  double largest_radius() const { return *std::max_element(radii.begin(), radii.end()); }
  double squared_radii() const { return std::inner_product(radii.begin(), radii.end(), radii.begin(), 0.0); }
  Vector last_distances() const { return distances.rightCols<1>(); }
};

struct BlockLimits {
  double radius, squared_radii;  // both summed over the steps
};

// As many steps as the limits allow, which may be none. Holds only the last step's distances.
Block predict_block(const Station& start, const BlockLimits& limits);

// `end` has all of the start's terms, and lies where `predicted` ends. `bends` are as in measure_bends.
Block correct_block(const Station& start, const Station& end, const Block& predicted, const Vector& bends,
                    Matrix& remaining_covariance);

}  // namespace bisector
