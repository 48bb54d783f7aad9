#pragma once

#include "engine/terms.hpp"

namespace bisector {

// A bisector path. Step 0 is the start, and each later step has one term fewer.
struct Path {
  Indices order;  // the terms, as they leave
  std::vector<double> radii;
  // Each term's distance, as a share of its first, is linear in the cumulative radius between its knots.
  // The knots of term t are those from knot_first[t] up to knot_first[t + 1].
  Indices knot_first, knot_steps;
  std::vector<double> knot_shares;
  // The kept coordinates, at these steps.
  Indices kept_steps;
  std::vector<Vector> kept_values;
  double error = 0;  // an estimate of the largest, in standard errors of the starting model
};

// Builds a Path step by step, with only as many knots as its accuracy needs.
class PathRecorder {
 public:
  // Interpolation may miss a term's distance by its `slack`.
  PathRecorder(const Terms& terms, const Vector& slack);

  Index steps() const { return length(path_.order); }
  // From now on, only this share of the slack may be used.
  void limit_slack(double share) { slack_share_ = share; }
  // Records the step at which `terms`' entry `leaving` goes, and the others get to `distances`.
  void step(const Terms& terms, Index leaving, double radius, const Vector& distances);
  void kept(Index step, Vector values);
  Path finish(double error);

 private:
  // The slopes from a term's last knot that pass close enough to all its points since.
  struct Track {
    double start, slack, knot_time, knot_distance, last_distance;
    double least_slope = -kInfinity, greatest_slope = kInfinity;
    bool left = false;
    std::vector<std::pair<Index, double>> knots;
  };

  void add_knot(Track& track);

  Path path_;
  std::vector<Track> tracks_;
  double time_ = 0, slack_share_ = 1;
};

}  // namespace bisector
