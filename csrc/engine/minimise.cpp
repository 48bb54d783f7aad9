#include "engine/minimise.hpp"

#include <cmath>
#include <deque>
#include <utility>

#include "engine/conditioning.hpp"

namespace bisector {

namespace {

// Caps, far above what a fit that converges needs. They only end one that does not.
constexpr int kMaxRounds = 300, kMaxHalvings = 60, kAttemptsNearby = 8, kMostRescalings = 10;
constexpr double kGuideAccuracy = 1e-2;  // an information that only steers needs no more
// Of the fall that a step's slope promises. A step that gains less can overshoot far onto a flat tail, where
// the information vanishes and any point looks like the minimum.
constexpr double kLeastGain = 0.1;
// With a Newton decrement this small and steps still long, the loss is sliding down an exponential tail.
constexpr double kEscapeDecrement = 1e-6;

// L-BFGS on moves from one point, preconditioned by a factorised information, with this diagonal.
class Descent {
 public:
  Descent(const Point& point, const Indices& free, const Cholesky& factor, const Vector& diagonal)
      : point_(point),
        free_(free),
        factor_(factor),
        stretch_(factor.diagonal().cwiseQuotient(diagonal).cwiseSqrt()),
        move_(Vector::Zero(length(free))) {
    gradient_ = point.change({Objective::kLoss, {}, Matrix(0, 1), free}).gradients;
    aim();
  }

  // The distance to the minimum in standard errors, as far as it is known.
  double decrement() const { return std::sqrt(std::max(-gradient_.dot(step_), 0.0)); }
  // Updates to an information that was far off can cancel to a decrement of 0, so this does without them.
  bool is_near() const { return gradient_.dot(solve(gradient_)) < 1; }
  const Vector& step() const { return step_; }
  const Vector& move() const { return move_; }

  // Returns false if no step along the direction helps, or if it leads too far from the point.
  bool advance() {
    const double slope = gradient_.dot(step_);
    double share = point_.trusted_share(free_, move_ + step_);
    if (share < 1 && !move_.isZero(0)) return false;
    for (int halving = 0; halving < kMaxHalvings; ++halving) {
      const Vector trial = move_ + share * step_;
      const Changes change = point_.change({Objective::kLoss, free_, trial, free_});
      const double value = change.values[0];
      // Near the minimum the values drown in rounding, but the slopes do not.
      const bool flatter = slope > -1e-4 && std::abs(change.gradients.col(0).dot(step_)) < -0.9 * slope;
      if (std::isfinite(value) && (value <= value_ + kLeastGain * share * slope || flatter)) {
        remember(trial - move_, change.gradients - gradient_);
        move_ = trial, gradient_ = change.gradients, value_ = value;
        aim();
        return true;
      }
      if (slope > -1e-12 && halving >= 3 && std::isfinite(value)) break;
      share *= halving < 2 ? 0.5 : 0.1;
    }
    return false;
  }

 private:
  struct Pair {
    Vector move, turn;
    double curvature;
  };

  Vector solve(const Vector& right) const {
    return stretch_.cwiseProduct(factor_.solve(stretch_.cwiseProduct(right)));
  }

  void remember(const Vector& move, const Vector& turn) {
    const double curvature = move.dot(turn);
    if (!(curvature > 0)) return;
    if (pairs_.empty()) scale_ = std::clamp(curvature / turn.dot(solve(turn)), 0.5, 2.0);
    pairs_.push_front({move, turn, curvature});
  }

  void aim() {
    Vector direction = gradient_;
    std::vector<double> shares;
    for (const Pair& pair : pairs_) {
      shares.push_back(pair.move.dot(direction) / pair.curvature);
      direction -= shares.back() * pair.turn;
    }
    direction = scale_ * solve(direction);
    for (Index i = length(pairs_) - 1; i >= 0; --i) {
      direction += (shares[i] - pairs_[i].turn.dot(direction) / pairs_[i].curvature) * pairs_[i].move;
    }
    step_ = -direction;
  }

  const Point& point_;
  const Indices& free_;
  const Cholesky& factor_;
  const Vector stretch_;
  Vector move_, gradient_, step_;
  double value_ = 0, scale_ = 1;
  std::deque<Pair> pairs_;
};

// Descends until a new information would pay for itself. Returns whether the tolerance was met.
bool descend(Descent& descent, double tolerance, double information_cost) {
  for (int i = 0; i < 3 + 2 * information_cost; ++i) {
    const double before = descent.decrement();
    checkpoint();
    if (!descent.advance()) return false;
    if (descent.decrement() <= tolerance) return descent.is_near();
    if (i >= information_cost && descent.decrement() > 0.7 * before) return false;
  }
  return false;
}

// A sparse column's information depends on its own few rows, so a guide soon goes out of scale. Takes a few
// steps at a time until the diagonal settles, and returns it.
Vector approach(const Model& model, const Cholesky& guide, Fit& fit, std::unique_ptr<Point>& point) {
  Vector last = guide.diagonal();
  for (int round = 0; round < kMostRescalings && !fit.free.empty(); ++round) {
    const std::optional<Vector> diagonal = point->diagonal(fit.free);
    if (!diagonal || !(diagonal->minCoeff() > 0) || !diagonal->allFinite()) break;
    const Array ratios = diagonal->cwiseQuotient(std::exchange(last, *diagonal));
    if (round > 0 && ratios.maxCoeff() < 1.5 * ratios.minCoeff()) break;
    Descent descent(*point, fit.free, guide, last);
    for (int i = 0; i < 2 && descent.advance();) ++i;
    Vector theta = fit.theta;
    theta(fit.free) += descent.move();
    std::unique_ptr<Point> next = model.at(theta);
    if (!next) break;
    fit.theta = std::move(theta), point = std::move(next);
  }
  return last;
}

}  // namespace

FactoredInformation factor_information(const Point& point, const Indices& coordinates, double accuracy,
                                       double inflation, Index leading, double rank_tolerance) {
  Precision precision = conditioning::precision_for(inflation, accuracy);
  for (;; precision = Precision::kDouble) {
    Matrix information = point.information(coordinates, precision);
    FactoredInformation result;
    result.precision = precision;
    result.leading_columns = information.leftCols(leading);
    result.leading_columns.topRows(leading) =
        information.topLeftCorner(leading, leading).selfadjointView<Eigen::Lower>();
    const bool rough = precision == Precision::kSingle &&
                       conditioning::may_factor_in_single(length(coordinates), inflation, accuracy);
    result.factor = Cholesky(std::move(information), rank_tolerance, rough ? precision : Precision::kDouble);
    result.inflation = result.factor.inflation();
    result.rounding =
        (rough ? conditioning::kFactorRounding : 1) * rounding_unit(precision) * result.inflation;
    if (precision == Precision::kDouble) return result;
    if (result.rounding <= accuracy &&
        conditioning::is_sound_in_single(result.factor, result.inflation, length(coordinates)))
      return result;
  }
}

Fit minimise(const Model& model, Vector start, const Indices& free, const FitOptions& options) {
  Fit fit;
  fit.theta = std::move(start), fit.free = free, fit.escape = Vector::Zero(length(free));
  double inflation = options.guide ? options.guide->inflation() : 1, last_decrement = kInfinity;
  bool nearly_there = false;
  for (int round = 0; round < kMaxRounds; ++round) {
    std::unique_ptr<Point> point = model.at(fit.theta);
    if (!point) throw ConvergenceError("the fit starts outside the model's domain, or overflows");
    const bool guided = round == 0 && options.guide;
    const double accuracy = nearly_there ? options.information_accuracy : kGuideAccuracy;
    if (!guided) {
      fit.information = {};
      fit.information = factor_information(*point, free, accuracy, inflation, options.leading);
      inflation = fit.information.inflation;
      fit.exists = !conditioning::is_singular(inflation);
      if (!fit.exists) return fit;
    }
    const Cholesky& factor = guided ? *options.guide : fit.information.factor;
    const Vector diagonal = guided ? approach(model, factor, fit, point) : factor.diagonal();
    Descent descent(*point, free, factor, diagonal);
    const double decrement = descent.decrement();
    const bool at_rounding_level = decrement < 1e-4 && decrement > 0.5 * last_decrement;
    if (!guided && (decrement <= options.tolerance || at_rounding_level)) {
      if (options.certify && point->largest_shift(free, descent.step()) >= 0.5) {
        fit.escape = descent.step();
        // Under large weights, rounding ends the slide before the decrement is that small.
        fit.exists = decrement > kEscapeDecrement && round + 1 < kMaxRounds;
        if (!fit.exists) return fit;
      } else if (!options.certify || nearly_there ||
                 fit.information.rounding <= options.information_accuracy) {
        fit.theta(free) += descent.step();
        return fit;
      }
    }
    const double target = std::min(options.tolerance, decrement) / 4;
    const bool met = descend(descent, target, model.information_cost(length(free)));
    nearly_there = met || descent.decrement() < 1e-4;
    last_decrement = guided ? kInfinity : decrement;
    fit.escape = descent.move();
    fit.theta(free) += descent.move();
    if (met && !options.certify) return fit;
  }
  throw ConvergenceError("the maximum likelihood fit did not converge in 300 Newton iterations");
}

Vector settle(const Model& model, Vector from, const Vector& to, const Indices& kept, double tolerance) {
  if (kept.empty()) return to;
  FitOptions options;
  options.tolerance = tolerance, options.certify = false;
  Vector gap = to - from;  // its kept part is only a first guess
  double share = 1;
  for (int attempt = 0; attempt < 10 * kMaxHalvings; ++attempt) {
    Vector trial = share == 1 ? to : Vector(from + share * gap);
    trial(kept) = from(kept) + share * gap(kept);
    if (const auto inside = attempt == kAttemptsNearby ? model.inside(to, kept) : std::nullopt) {
      const Fit fit = minimise(model, *inside, kept, options);
      if (fit.exists) return fit.theta;
    }
    try {
      const Fit fit = minimise(model, trial, kept, options);
      if (fit.exists && share == 1) return fit.theta;
      if (fit.exists) {
        gap = to - fit.theta;
        gap(kept) = (fit.theta - from)(kept)*std::min(1.0, (1 - share) / share);
        from = fit.theta, share = 1;
        continue;
      }
    } catch (const ConvergenceError&) {  // too far in one go: go part of the way first
    }
    share /= 2;
  }
  throw ConvergenceError("the kept coordinates could not be solved for");
}

}  // namespace bisector
