#include "engine/path.hpp"

#include <algorithm>
#include <cmath>

namespace bisector {

PathRecorder::PathRecorder(const Terms& terms, const Vector& slack) : tracks_(terms.count()) {
  for (Index term = 0; term < terms.count(); ++term) {
    Track& track = tracks_[term];
    track.start = track.last_distance = terms.distances[term];
    track.slack = slack[term];
    add_knot(track);
  }
}

void PathRecorder::add_knot(Track& track) {
  if (!track.knots.empty() && track.knots.back().first == steps()) return;
  track.knots.emplace_back(steps(), track.start > 0 ? track.last_distance / track.start : 0.0);
  track.knot_time = time_, track.knot_distance = track.last_distance;
  track.least_slope = -kInfinity, track.greatest_slope = kInfinity;
}

void PathRecorder::step(const Terms& terms, Index leaving, double radius, const Vector& distances) {
  Track& gone = tracks_[terms.ids[leaving]];
  add_knot(gone);
  gone.left = true;
  const double time = time_ + radius;
  for (Index term = 0; term < terms.count() && time > time_; ++term) {
    Track& track = tracks_[terms.ids[term]];
    if (track.left) continue;
    double per_time = 1 / (time - track.knot_time),
           slope = (distances[term] - track.knot_distance) * per_time;
    if (slope < track.least_slope || slope > track.greatest_slope) {
      add_knot(track);
      per_time = 1 / (time - time_), slope = (distances[term] - track.knot_distance) * per_time;
    }
    track.least_slope = std::max(track.least_slope, slope - slack_share_ * track.slack * per_time);
    track.greatest_slope = std::min(track.greatest_slope, slope + slack_share_ * track.slack * per_time);
    track.last_distance = distances[term];
  }
  time_ = time;
  path_.order.push_back(terms.ids[leaving]);
  path_.radii.push_back(radius);
}

void PathRecorder::kept(Index step, Vector values) {
  path_.kept_steps.push_back(step);
  path_.kept_values.push_back(std::move(values));
}

Path PathRecorder::finish(double error) {
  path_.error = error;
  path_.knot_first = {0};
  for (const Track& track : tracks_) {
    for (const auto& [step, share] : track.knots) {
      path_.knot_steps.push_back(step);
      path_.knot_shares.push_back(share);
    }
    path_.knot_first.push_back(length(path_.knot_steps));
  }
  return std::move(path_);
}

}  // namespace bisector
