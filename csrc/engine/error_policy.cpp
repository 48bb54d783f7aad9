#include "engine/error_policy.hpp"

#include <cmath>

#include "engine/conditioning.hpp"

namespace bisector {

namespace {

// Shares of the tolerance. Larger ones give longer blocks and cheaper solves, and more passes that must be
// repeated. The local share is one block's; an exact step and rounding get shares of that.
constexpr double kLocalShare = 0.33, kExactShare = 0.2, kKeptShare = 0.2, kRoundingShare = 0.1;
// Bends cost two informations to measure. Among this many steps they count for so little that a bound will
// do: a term's own bend alone makes it drift at twice that rate.
constexpr Index kStepsWithoutBends = 20;
// Guesses for the first block, as for a logistic fit of normal columns. Too low wastes one information on a
// block that is rejected, and too high one on a block that is short.
constexpr double kFirstBend = 0.02, kFirstDriftRate = 0.012;
// As a radius. A longer block would save informations, but its speeds are no longer linear between its ends.
constexpr double kLongestBlock = 1.0;
// The kept coordinates' error comes from that of the one term that leaves, which is seldom the largest.
constexpr double kLeavingShare = 0.7;
// The true error has been seen to come close to the estimate. A lower share would repeat more passes.
constexpr double kTrustedShare = 0.8;
// Up to this speed of the kept coordinates, the knots' slack costs them a tenth of the tolerance at most.
constexpr double kHarmlessPace = 3;
// Below this, a finer pass finds only rounding.
constexpr double kLeastTolerance = 1e-10;

// Whether theta is the natural parameter of an exponential family, whose divergence's Hessian is the
// information. Only then does a bend show as drift: with gamma's log link, the information never changes.
bool is_natural(const Station& station) {
  const Vector nudge = Vector::Constant(1, 1e-3 * std::sqrt(station.covariance(0, 0)));
  return !station.point->curvature({station.active[0]}, nudge);
}

// A change over almost no radius is mostly rounding.
bool is_telling(const Station& station, double radius) { return radius > 1e3 * station.rounding + 1e-7; }

}  // namespace

ErrorPolicy::ErrorPolicy(const Station& start, const Vector& speeds, double tolerance)
    : tolerance_(tolerance),
      total_(start.terms.count()),
      kept_errors_(start.covariance.diagonal().head(length(start.kept)).cwiseSqrt()),
      ledger_(speeds),
      drift_shows_bends_(total_ == 0 || is_natural(start)),
      drift_rate_(kFirstDriftRate),
      bend_(kFirstBend) {}

// Early steps are the costly ones, so they get most of the tolerance.
double ErrorPolicy::allowance(const Vector& speeds) const {
  const double share = std::max(double(speeds.size()) / total_, 0.02);
  const double magnification = std::max(ledger_.magnification(speeds), kLeavingShare * kept_speed_);
  return kLocalShare * tolerance_ * std::sqrt(share) / magnification;
}

double ErrorPolicy::station_accuracy(double allowed) const {
  return kRoundingShare * allowed / kLongestBlock;
}

double ErrorPolicy::step_accuracy(const Station& station, double allowed) const {
  return kExactShare * allowed * conditioning::share_for_twins(station.inflation);
}

double ErrorPolicy::kept_accuracy() const { return kKeptShare * tolerance_; }

// Aimed at about two thirds of the allowance, since a block that is rejected has cost an information.
BlockLimits ErrorPolicy::block_limits(double allowed) const {
  const double longest = kLongestBlock * std::clamp(10 * tolerance_, 1.0, 3.0);  // longer if only roughly
  return {std::min(longest, std::sqrt(0.7 * allowed / (kDriftError * drift_rate_))),
          0.6 * allowed / (kStaleBend * bend_)};
}

bool ErrorPolicy::needs_bends(const PredictedBlock& block, double allowed) const {
  return !drift_shows_bends_ || block.steps() < kStepsWithoutBends ||
         std::max(bend_, drift_rate_) * block.squared_radii() > 0.4 * allowed;
}

bool ErrorPolicy::accepts_bends(const Array& bends, const PredictedBlock& block, double allowed) {
  bend_ = std::clamp(bends.abs().maxCoeff(), 1e-3, 1e6);
  return bends.allFinite() && !(kStaleBend * bend_ * block.squared_radii() > allowed);
}

// A block that is a little over is kept, since the ledger counts what it really adds.
bool ErrorPolicy::accepts_block(const Station& start, const CorrectedBlock& block, double radius,
                                bool measured_bends, const Vector& speeds) {
  observe_drift(start, block.drift, radius);
  if (!measured_bends) bend_ = drift_rate_;
  // Where the drift has proved the larger, it bounds the bends here too.
  if (drift_rate_ > 2 * bend_) drift_shows_bends_ = true;
  return block.errors.maxCoeff() <= 1.5 * allowance(speeds);
}

void ErrorPolicy::observe_step(const Station& start, const ExactStep& step, const Vector& speeds) {
  const double radius = step.nearest.radius;
  if (radius <= 0.01) return;  // too short to show a bend
  const Array moved = (start.terms.distances - step.distances).array() / speeds.array();
  bend_ = std::max((1 - moved / radius).abs().maxCoeff() / radius, 1e-3);
}

void ErrorPolicy::observe_drift(const Station& station, const Array& drift, double radius) {
  if (is_telling(station, radius)) drift_rate_ = std::max(drift.abs().maxCoeff() / radius, 1e-4);
}

std::optional<double> ErrorPolicy::observe_pace(const Model& model, const Station& station,
                                                const Vector& move, double radius) {
  if (station.kept.empty() || !is_telling(station, radius) || radius < tolerance_) return std::nullopt;
  kept_speed_ = following_change(model, station, move) / radius;
  // Until it has been measured, the drift is guessed from how fast the kept coordinates move.
  if (at_start_) drift_rate_ = std::max(drift_rate_, kFirstDriftRate * kept_speed_ / 4);
  // What the terms miss between their knots is passed on to whatever is solved from them. At a step whose
  // kept coordinates are recorded, those do not make up for it.
  const Indices& coordinates = station.terms.coordinates;
  const double unaided = model.reported_change(coordinates, move.tail(length(coordinates)));
  return kHarmlessPace / std::max({kHarmlessPace, kept_speed_, unaided / radius});
}

// How far a move of the active coordinates takes whatever follows the terms, in standard errors.
double ErrorPolicy::following_change(const Model& model, const Station& station, const Vector& move) const {
  const double kept_change = (move.head(kept_errors_.size()).array().abs() / kept_errors_).maxCoeff();
  return std::max(kept_change, model.reported_change(station.active, move));
}

ErrorLedger ErrorPolicy::next_ledger() const {
  ErrorLedger ledger = ledger_;
  ledger.begin_run(kept_speed_);
  return ledger;
}

// An intercept, or a table's cell, adds up the errors of many terms.
void ErrorPolicy::commit(ErrorLedger ledger, const Model& model, const Station& start,
                         const Indices& remaining) {
  ledger_ = std::move(ledger), at_start_ = false;
  if (!start.kept.empty()) {
    const Matrix moves = start.moves_for(ledger_.worst_of_run());
    double sum = 0;
    for (Index copy = 0; copy < moves.cols(); ++copy)
      sum += square(following_change(model, start, moves.col(copy)));
    ledger_.include(std::sqrt(sum / moves.cols()));
  }
  ledger_.restrict_to(remaining);
}

std::optional<double> ErrorPolicy::finer(double tolerance, double error, double wanted) {
  if (error <= kTrustedShare * wanted || tolerance <= std::max(kLeastTolerance, 1e-4 * wanted))
    return std::nullopt;
  return std::max(kLeastTolerance, tolerance * std::max(1e-3, 0.4 * wanted / error));
}

double start_accuracy(double tolerance) { return kRoundingShare * kLocalShare * tolerance; }

double lone_step_accuracy(double tolerance) { return kExactShare * kLocalShare * tolerance; }

}  // namespace bisector
