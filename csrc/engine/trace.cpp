#include "engine/trace.hpp"

#include <cmath>

#include "engine/elimination.hpp"
#include "engine/error_ledger.hpp"
#include "engine/exact_step.hpp"
#include "engine/kept_steps.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

// Shares of the tolerance.
constexpr double kLocalShare = 0.33, kExactShare = 0.2, kKeptShare = 0.2, kRoundingShare = 0.1;
// Bends cost two informations to measure. Among this many steps they count for so little that a bound will
// do: a term's own bend alone makes it drift at twice that rate.
constexpr Index kStepsWithoutBends = 20;
constexpr double kFirstBend = 0.02, kFirstDriftRate = 0.012, kLongestBlock = 1.0;
// The kept coordinates' error comes from that of the one term that leaves, which is seldom the largest.
constexpr double kLeavingShare = 0.7;
// The true error has been seen to come close to the estimate.
constexpr double kTrustedShare = 0.8;
// Up to this speed of the kept coordinates, the knots' slack costs them a tenth of the tolerance at most.
constexpr double kHarmlessPace = 3;
constexpr double kLeastTolerance = 1e-10;

// Whether theta is the natural parameter of an exponential family, whose divergence's Hessian is the
// information. Only then does a bend show as drift: with gamma's log link, the information never changes.
bool is_natural(const Station& station) {
  const Vector nudge = Vector::Constant(1, 1e-3 * std::sqrt(station.covariance(0, 0)));
  return !station.point->curvature({station.active[0]}, nudge);
}

// One pass down the path, at one local tolerance.
class Walker {
 public:
  Walker(const Model& model, Station start, const TraceOptions& options, double tolerance)
      : model_(&model),
        options_(options),
        tolerance_(tolerance),
        total_(start.terms.count()),
        station_(std::move(start)),
        speeds_(Elimination(station_.covariance, station_.terms).speeds()),
        kept_errors_(station_.covariance.diagonal().head(length(station_.kept)).cwiseSqrt()),
        drift_shows_bends_(total_ == 0 || is_natural(station_)),
        ledger_(speeds_),
        recorder_(station_.terms, knot_slack(tolerance, station_.inflation) * speeds_) {}

  Path walk() {
    const Recycling recycling;
    recorder_.kept(0, station_.theta(station_.kept));
    if (total_ > 0) observe_pace(station_.moves_for(-speeds_), 1);
    while (recorder_.steps() < total_) {
      if (length(station_.active) <= next_narrowing_) narrow_model();
      if (!take_block()) take_exact_step();
      report_progress(recorder_.steps(), total_);
    }
    return recorder_.finish(ledger_.estimate());
  }

 private:
  // Early steps are the costly ones, so they get most of the tolerance.
  double allowance() const {
    const double share = std::max(double(station_.terms.count()) / total_, 0.02);
    const double magnification = std::max(ledger_.magnification(speeds_), kLeavingShare * kept_speed_);
    return kLocalShare * tolerance_ * std::sqrt(share) / magnification;
  }

  void narrow_model() {
    next_narrowing_ = 2 * length(station_.active) / 3;
    Vector used = station_.theta;
    used(station_.active).setOnes();
    std::shared_ptr<const Model> narrowed = model_->narrowed(nonzero(used));
    if (!narrowed) return;
    station_.point = narrowed->at(station_.theta);
    narrowed_ = std::move(narrowed), model_ = narrowed_.get();
  }

  Station station_at(Vector theta, Terms terms, double accuracy) const {
    return {*model_, std::move(theta), std::move(terms), station_.kept, accuracy, station_.inflation};
  }

  Vector settled(const Vector& distances) const {
    return settle(*model_, station_.theta, station_.theta_at(distances), station_.kept,
                  0.1 * kKeptShare * tolerance_);
  }

  // Returns false if the next step must be taken alone.
  bool take_block() {
    const double longest = kLongestBlock * std::clamp(10 * tolerance_, 1.0, 3.0);  // longer if only roughly
    for (int attempt = 0; attempt < 8; ++attempt) {
      const double allowed = allowance();
      const double radius = std::min(longest, std::sqrt(0.7 * allowed / (kDriftError * drift_rate_)));
      const PredictedBlock predicted =
          predict_block(station_, {radius, 0.6 * allowed / (kStaleBend * bend_)});
      if (predicted.steps() < 2) return false;
      if (try_block(predicted, allowed)) return true;
    }
    return false;
  }

  bool try_block(const PredictedBlock& predicted, double allowed) {
    const double squared_radii = predicted.squared_radii();
    std::optional<Array> bends;
    if (!drift_shows_bends_ || predicted.steps() < kStepsWithoutBends ||
        std::max(bend_, drift_rate_) * squared_radii > 0.4 * allowed) {
      bends = measure_bends(station_, predicted.largest_radius(), allowed);
      bend_ = std::clamp(bends->abs().maxCoeff(), 1e-3, 1e6);
      if (!bends->allFinite() || kStaleBend * bend_ * squared_radii > allowed) return false;
    }
    Terms moved = station_.terms;
    moved.distances = predicted.last_distances();
    Vector theta = settled(moved.distances);
    observe_pace((theta - station_.theta)(station_.active), predicted.radius());
    if (allowance() < 0.6 * allowed) return false;  // before the costly part
    Station end = station_at(std::move(theta), moved, kRoundingShare * allowed / kLongestBlock);
    ErrorLedger ledger = ledger_;
    ledger.begin_run(kept_speed_);
    CorrectedBlock block = correct_block(station_, end, predicted, bends, ledger);
    observe_drift(block.drift, predicted.radius());
    if (!bends) bend_ = drift_rate_;
    // Where the drift has proved the larger, it bounds the bends here too.
    if (drift_rate_ > 2 * bend_) drift_shows_bends_ = true;
    if (!(block.errors.maxCoeff() <= 1.5 * allowance())) return false;
    ledger_ = std::move(ledger);
    pass_errors_on();
    finish_block(std::move(block), std::move(end));
    return true;
  }

  // The end station was built a little off the path. That hardly changes its metric, so only theta moves.
  void finish_block(CorrectedBlock block, Station end) {
    Vector theta = end.theta_at(block.last_distances());
    Matrix kept;
    if (options_.kept_at_every_step) {
      kept = settle_block(*model_, station_, end, block, kKeptShare * tolerance_);
      theta(end.kept) = kept.rightCols<1>();
    } else {
      theta = settle(*model_, end.theta, theta, end.kept, 0.1 * kKeptShare * tolerance_);
    }
    for (Index step = 0; step < block.steps(); ++step) {
      recorder_.step(station_.terms, block.leaving[step], block.radii[step], block.distances.col(step));
      if (step + 1 < block.steps() && options_.kept_at_every_step)
        recorder_.kept(recorder_.steps(), kept.col(step));
    }
    recorder_.kept(recorder_.steps(), theta(end.kept));
    end.theta = std::move(theta);
    end.point = model_->at(end.theta);
    end.terms.distances = block.last_distances();
    recycle(std::move(station_.covariance)), recycle(std::move(end.covariance));
    end.restrict_to(block.remaining, std::move(block.covariance));
    ledger_.restrict_to(block.remaining);
    speeds_ = block.speeds;
    station_ = std::move(end);
  }

  void take_exact_step() {
    const double allowed = allowance();
    // Near twins are solved apart, and the difference of their errors counts in far smaller units.
    const double twins = std::min(1.0, 30 / std::sqrt(station_.inflation));
    const ExactStep step = exact_step(*model_, station_, kExactShare * allowed * twins);
    const auto [leaving, radius] = step.nearest;
    Vector theta = settled(step.distances);
    recorder_.step(station_.terms, leaving, radius, step.distances);
    recorder_.kept(recorder_.steps(), theta(station_.kept));

    Elimination frozen(station_.covariance, station_.terms);
    frozen.drop(leaving, speeds_);
    observe_pace((theta - station_.theta)(station_.active), radius);
    ledger_.begin_run(kept_speed_);
    ledger_.stretch(step.speeds.array() / speeds_.array());
    ledger_.step(step.errors, Array::Zero(step.errors.size()), leaving, step.speeds,
                 step.speeds.array() * frozen.speeds().array() / speeds_.array());
    pass_errors_on();
    const Indices remaining = frozen.remaining();
    if (remaining.empty()) return;
    if (radius > 0.01) {
      const Array moved = (station_.terms.distances - step.distances).array() / speeds_.array();
      bend_ = std::max((1 - moved / radius).abs().maxCoeff() / radius, 1e-3);
    }
    Terms terms = station_.terms;
    terms.distances = step.distances;
    station_ =
        station_at(std::move(theta), terms.subset(remaining), kRoundingShare * allowed / kLongestBlock);
    speeds_ = Elimination(station_.covariance, station_.terms).speeds();
    ledger_.restrict_to(remaining);
    const Array ratios = speeds_.array() / frozen.speeds()(remaining).array();
    observe_drift(ratios / ratios.mean() - 1, radius);
  }

  // A change over almost no radius is mostly rounding.
  bool is_telling(double radius) const { return radius > 1e3 * station_.rounding + 1e-7; }

  void observe_drift(const Array& drift, double radius) {
    if (is_telling(radius)) drift_rate_ = std::max(drift.abs().maxCoeff() / radius, 1e-4);
  }

  // How far a move of the active coordinates takes whatever follows the terms, in standard errors.
  double following_change(const Vector& move) const {
    const double kept_change = (move.head(kept_errors_.size()).array().abs() / kept_errors_).maxCoeff();
    return std::max(kept_change, model_->reported_change(station_.active, move));
  }

  // An intercept, or a table's cell, adds up the errors of many terms.
  void pass_errors_on() {
    if (station_.kept.empty()) return;
    const Matrix moves = station_.moves_for(ledger_.worst_of_run());
    double sum = 0;
    for (Index copy = 0; copy < moves.cols(); ++copy) sum += square(following_change(moves.col(copy)));
    ledger_.include(std::sqrt(sum / moves.cols()));
  }

  void observe_pace(const Vector& move, double radius) {
    if (station_.kept.empty() || !is_telling(radius) || radius < tolerance_) return;
    kept_speed_ = following_change(move) / radius;
    // What the terms miss between their knots is passed on to whatever is solved from them. At a step whose
    // kept coordinates are recorded, those do not make up for it.
    const double unaided =
        model_->reported_change(station_.terms.coordinates, move.tail(length(station_.terms.coordinates)));
    recorder_.limit_slack(kHarmlessPace / std::max({kHarmlessPace, kept_speed_, unaided / radius}));
    // Until it has been measured, the drift is guessed from how fast the kept coordinates move.
    if (recorder_.steps() == 0) drift_rate_ = std::max(drift_rate_, kFirstDriftRate * kept_speed_ / 4);
  }

  const Model* model_;
  std::shared_ptr<const Model> narrowed_;  // owns model_, once that is not the caller's
  Index next_narrowing_ = std::numeric_limits<Index>::max();
  const TraceOptions options_;
  const double tolerance_;
  const Index total_;
  Station station_;
  Vector speeds_;
  const Array kept_errors_;  // standard errors at the start
  bool drift_shows_bends_;
  ErrorLedger ledger_;
  PathRecorder recorder_;
  double drift_rate_ = kFirstDriftRate, bend_ = kFirstBend, kept_speed_ = 0;
};

template <class MakeStart>
Path walk_to_tolerance(const Model& model, const TraceOptions& options, MakeStart start) {
  // Errors grow when a term's standard error collapses before it leaves. That shows only afterwards.
  for (double tolerance = options.tolerance;;) {
    Path path = Walker(model, start(), options, tolerance).walk();
    if (path.error <= kTrustedShare * options.tolerance ||
        tolerance <= std::max(kLeastTolerance, 1e-4 * options.tolerance)) {
      return path;
    }
    tolerance = std::max(kLeastTolerance, tolerance * std::max(1e-3, 0.4 * options.tolerance / path.error));
  }
}

}  // namespace

std::pair<Indices, Terms> split_free(const Vector& theta, const Indices& free, const Indices& sizes) {
  const Index kept = length(free) - std::accumulate(sizes.begin(), sizes.end(), Index(0));
  if (kept < 0 || kept > length(free)) throw std::invalid_argument("the terms' sizes do not add up");
  return {{free.begin(), free.begin() + kept}, Terms(theta, {free.begin() + kept, free.end()}, sizes)};
}

FitOptions start_options(const TraceOptions& options, Index kept) {
  FitOptions fit;
  fit.tolerance = std::min(0.1 * options.tolerance, 1e-4);
  fit.information_accuracy = kRoundingShare * kLocalShare * options.tolerance;
  fit.leading = kept;
  return fit;
}

Path trace(const Model& model, const Fit& start, const Indices& sizes, const TraceOptions& options) {
  const auto [kept, terms] = split_free(start.theta, start.free, sizes);
  if (!start.exists || start.information.leading_columns.cols() != length(kept)) {
    throw std::invalid_argument("the start was not fitted with start_options");
  }
  return walk_to_tolerance(model, options,
                           [&, &kept = kept, &terms = terms] { return Station(model, start, terms, kept); });
}

Path trace(const Model& model, const Vector& maximum, const Indices& free, const Indices& sizes,
           const TraceOptions& options) {
  const auto [kept, terms] = split_free(maximum, free, sizes);
  const double accuracy = start_options(options, 0).information_accuracy;
  return walk_to_tolerance(model, options, [&, &kept = kept, &terms = terms] {
    return Station(model, maximum, terms, kept, accuracy, 1);
  });
}

Vector trace_part(const Model& model, const Vector& theta, const Indices& free, const Indices& sizes,
                  double radius, double tolerance) {
  const auto [kept, terms] = split_free(theta, free, sizes);
  const double allowed = kExactShare * kLocalShare * tolerance;
  const Station station(model, theta, terms, kept, allowed, 1);
  const ExactStep step = exact_step(model, station, allowed, radius);
  return settle(model, theta, station.theta_at(step.distances), kept, allowed);
}

}  // namespace bisector
