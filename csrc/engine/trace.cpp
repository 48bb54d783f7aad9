#include "engine/trace.hpp"

#include <cmath>

#include "engine/conditioning.hpp"
#include "engine/elimination.hpp"
#include "engine/error_policy.hpp"
#include "engine/kept_steps.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

// One pass down the path. The policy says how far each move may go.
class Walker {
 public:
  Walker(const Model& model, Station start, bool kept_at_every_step, double tolerance)
      : model_(&model),
        kept_at_every_step_(kept_at_every_step),
        station_(std::move(start)),
        speeds_(Elimination(station_.covariance, station_.terms).speeds()),
        policy_(station_, speeds_, tolerance),
        recorder_(station_.terms, conditioning::knot_slack(tolerance, station_.inflation) * speeds_) {}

  Path walk() {
    const Recycling recycling;
    const Index total = station_.terms.count();
    recorder_.kept(0, station_.theta(station_.kept));
    if (total > 0) observe_pace(station_.moves_for(-speeds_), 1);
    while (recorder_.steps() < total) {
      if (length(station_.active) <= next_narrowing_) narrow_model();
      if (!take_block()) take_exact_step();
      report_progress(recorder_.steps(), total);
    }
    return recorder_.finish(policy_.error());
  }

 private:
  // Each narrowing copies the design, so it waits until a third of the coordinates have left.
  void narrow_model() {
    next_narrowing_ = 2 * length(station_.active) / 3;
    Vector used = station_.theta;
    used(station_.active).setOnes();
    std::shared_ptr<const Model> narrowed = model_->narrowed(nonzero(used));
    if (!narrowed) return;
    station_.point = narrowed->at(station_.theta);
    narrowed_ = std::move(narrowed), model_ = narrowed_.get();
  }

  Station station_at(Vector theta, Terms terms, double allowed) const {
    return {*model_,
            std::move(theta),
            std::move(terms),
            station_.kept,
            policy_.station_accuracy(allowed),
            station_.inflation};
  }

  Vector settled(const Vector& from, const Vector& to) const {
    return settle(*model_, from, to, station_.kept, 0.1 * policy_.kept_accuracy());
  }

  void observe_pace(const Vector& move, double radius) {
    if (const auto share = policy_.observe_pace(*model_, station_, move, radius))
      recorder_.limit_slack(*share);
  }

  // Returns false if the next step must be taken alone. The policy learns from each block that it rejects.
  bool take_block() {
    for (int attempt = 0; attempt < 8; ++attempt) {
      const double allowed = policy_.allowance(speeds_);
      const PredictedBlock predicted = predict_block(station_, policy_.block_limits(allowed));
      if (predicted.steps() < 2) return false;
      if (try_block(predicted, allowed)) return true;
    }
    return false;
  }

  bool try_block(const PredictedBlock& predicted, double allowed) {
    std::optional<Array> bends;
    if (policy_.needs_bends(predicted, allowed)) {
      bends = measure_bends(station_, predicted.largest_radius(), allowed);
      if (!policy_.accepts_bends(*bends, predicted, allowed)) return false;
    }
    Terms moved = station_.terms;
    moved.distances = predicted.last_distances();
    Vector theta = settled(station_.theta, station_.theta_at(moved.distances));
    observe_pace((theta - station_.theta)(station_.active), predicted.radius());
    if (policy_.allowance(speeds_) < 0.6 * allowed) return false;  // before the costly part
    Station end = station_at(std::move(theta), moved, allowed);
    ErrorLedger ledger = policy_.next_ledger();
    CorrectedBlock block = correct_block(station_, end, predicted, bends, ledger);
    if (!policy_.accepts_block(station_, block, predicted.radius(), bends.has_value(), speeds_)) return false;
    policy_.commit(std::move(ledger), *model_, station_, block.remaining);
    finish_block(std::move(block), std::move(end));
    return true;
  }

  // The end station was built a little off the path. That hardly changes its metric, so only theta moves.
  void finish_block(CorrectedBlock block, Station end) {
    Vector theta = end.theta_at(block.last_distances());
    Matrix kept;
    if (kept_at_every_step_) {
      kept = settle_block(*model_, station_, end, block, policy_.kept_accuracy());
      theta(end.kept) = kept.rightCols<1>();
    } else {
      theta = settled(end.theta, theta);
    }
    for (Index step = 0; step < block.steps(); ++step) {
      recorder_.step(station_.terms, block.leaving[step], block.radii[step], block.distances.col(step));
      if (step + 1 < block.steps() && kept_at_every_step_) recorder_.kept(recorder_.steps(), kept.col(step));
    }
    recorder_.kept(recorder_.steps(), theta(end.kept));
    end.theta = std::move(theta);
    end.point = model_->at(end.theta);
    end.terms.distances = block.last_distances();
    recycle(std::move(station_.covariance)), recycle(std::move(end.covariance));
    end.restrict_to(block.remaining, std::move(block.covariance));
    speeds_ = block.speeds;
    station_ = std::move(end);
  }

  void take_exact_step() {
    const double allowed = policy_.allowance(speeds_);
    const ExactStep step = exact_step(*model_, station_, policy_.step_accuracy(station_, allowed));
    const auto [leaving, radius] = step.nearest;
    Vector theta = settled(station_.theta, station_.theta_at(step.distances));
    recorder_.step(station_.terms, leaving, radius, step.distances);
    recorder_.kept(recorder_.steps(), theta(station_.kept));

    Elimination frozen(station_.covariance, station_.terms);
    frozen.drop(leaving, speeds_);
    const Indices remaining = frozen.remaining();
    observe_pace((theta - station_.theta)(station_.active), radius);
    ErrorLedger ledger = policy_.next_ledger();
    ledger.stretch(step.speeds.array() / speeds_.array());
    ledger.step(step.errors, Array::Zero(step.errors.size()), leaving, step.speeds,
                step.speeds.array() * frozen.speeds().array() / speeds_.array());
    policy_.commit(std::move(ledger), *model_, station_, remaining);
    if (remaining.empty()) return;
    policy_.observe_step(station_, step, speeds_);
    Terms terms = station_.terms;
    terms.distances = step.distances;
    station_ = station_at(std::move(theta), terms.subset(remaining), allowed);
    speeds_ = Elimination(station_.covariance, station_.terms).speeds();
    const Array ratios = speeds_.array() / frozen.speeds()(remaining).array();
    policy_.observe_drift(station_, ratios / ratios.mean() - 1, radius);
  }

  const Model* model_;
  std::shared_ptr<const Model> narrowed_;  // owns model_, once that is not the caller's
  Index next_narrowing_ = std::numeric_limits<Index>::max();
  const bool kept_at_every_step_;
  Station station_;
  Vector speeds_;
  ErrorPolicy policy_;
  PathRecorder recorder_;
};

template <class MakeStart>
Path walk_to_tolerance(const Model& model, const TraceOptions& options, MakeStart start) {
  // Errors grow when a term's standard error collapses before it leaves. That shows only afterwards.
  for (double tolerance = options.tolerance;;) {
    Path path = Walker(model, start(), options.kept_at_every_step, tolerance).walk();
    const auto finer = ErrorPolicy::finer(tolerance, path.error, options.tolerance);
    if (!finer) return path;
    tolerance = *finer;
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
  fit.information_accuracy = start_accuracy(options.tolerance);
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
  const double accuracy = start_accuracy(options.tolerance);
  return walk_to_tolerance(model, options, [&, &kept = kept, &terms = terms] {
    return Station(model, maximum, terms, kept, accuracy, 1);
  });
}

Vector trace_part(const Model& model, const Vector& theta, const Indices& free, const Indices& sizes,
                  double radius, double tolerance) {
  const auto [kept, terms] = split_free(theta, free, sizes);
  const double allowed = lone_step_accuracy(tolerance);
  const Station station(model, theta, terms, kept, allowed, 1);
  const ExactStep step = exact_step(model, station, allowed, radius);
  return settle(model, theta, station.theta_at(step.distances), kept, allowed);
}

}  // namespace bisector
