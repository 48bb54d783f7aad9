#include "engine/exact_step.hpp"

#include <cmath>

#include "engine/conditioning.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

constexpr int kMaxIterations = 400;
constexpr Index kBatch = 240;  // trial points at once, which bounds the memory
// Below this radius a divergence is lost in rounding, but its gradient is not.
constexpr double kTinyRadius = 1e-3;

// One term's search along its curve of m-projections, for the place where the radius has a given value.
// It iterates in the station's metric, which all terms share, and in its own once that proves too far off.
class Search {
 public:
  Search(const Station& station, Index term)
      : station_(&station),
        term_(term),
        size_(station.terms.size(term)),
        distance_(station.terms.distances[term]),
        shared_(station.covariance, station, term),
        first_speed_(shared_.speed()),
        move_(Vector::Zero(length(station.active))),
        correction_(move_),
        rate_(1 / first_speed_) {}

  double reach() const { return radius_ + rate_ * (distance_ - gone_); }
  double speed() const { return 1 / rate_; }
  double gone_at(double radius) const {
    return std::clamp(gone_ + (radius - radius_) / rate_, 0.0, distance_);
  }
  const Vector& trial() const { return trial_; }

  // Of gone_at(radius), as a radius.
  double error(double radius) const {
    const double gap = std::abs(radius - radius_);
    if (radius_ == 0) return square(gap) * 10;
    if (!projected_ || backtracking_) return kInfinity;
    const double bend = std::max(std::abs(rate_ * gone_ - radius_), std::abs(gone_ / first_speed_ - radius_));
    const double residual = decrement_ / std::sqrt(size_) / radius_;
    return radius_ * square(residual) / 2 + gap * square(residual) + gap * residual * 0.3 +
           square(gap / radius_) * std::max(bend, radius_ > 1 ? 0 : 0.01 * square(radius_));
  }

  bool is_done(double radius, double tolerance) const {
    const double now = error(radius);
    const bool at_rounding_level = evaluations_ > 12 && now < 1e-7 * evaluations_ * std::max(1.0, radius);
    return now <= tolerance || at_rounding_level;
  }

  void propose(double radius) {
    if (backtracking_) {
      trial_ = (trial_ + move_) / 2, trial_gone_ = (trial_gone_ + moved_by_) / 2;
      return;
    }
    trial_gone_ = projected_ ? gone_at(radius) : moved_by_;
    // From above, Newton's method on the convex divergence cannot cycle; on its root it is faster.
    if (evaluations_ > 6 && projected_ && radius_ > radius) {
      trial_gone_ = gone_ + (trial_gone_ - gone_) * (radius + radius_) / (2 * radius_);
    }
    if (evaluations_ > 0) trial_gone_ = std::max(trial_gone_, moved_by_ / 8);
    trial_ = move_ + correction_ + (trial_gone_ - moved_by_) * (own_metric_ ? tangent_ : shared_.tangent());
    const double rounding = 1e-9 + 1e-6 * value_;
    ceiling_ = rounding + (projected_ ? 4 * std::max(value_, size_ * square(radius) / 2) : value_);
    // That much room lets an overshooting correction cycle, so a long search may rise only with its term.
    if (projected_ && evaluations_ > 12) {
      const double rise = rate_ * size_ * radius_ * std::max(0.0, trial_gone_ - moved_by_);
      ceiling_ = std::min(ceiling_, rounding + 1.01 * value_ + 4 * rise);
    }
  }

  void observe(const Model& model, double value, const ConstVectorRef& gradient,
               const ConstVectorRef& natural_gradient) {
    const double linear_radius = trial_gone_ / first_speed_;
    if (++evaluations_ == 1 && linear_radius < kTinyRadius && std::isfinite(value)) {
      value = size_ * square(linear_radius) / 6 + gradient.dot(trial_) / 3;  // exact for a cubic
    }
    backtracking_ = !(value <= ceiling_) || !gradient.allFinite();
    if (backtracking_) return;
    auto [correction, slope] = shared_.correct(natural_gradient);
    const double shared_decrement = std::sqrt(std::max(0.0, -gradient.dot(correction)));
    const bool slow = evaluations_ > 2 && shared_decrement > 0.3 * decrement_ && shared_decrement > 1e-7;
    // A convex divergence has slope * gone >= value. On a flat tail the shared metric sees nothing to gain.
    const bool flat =
        linear_radius > 1 && std::max(slope * trial_gone_, square(shared_decrement)) < 0.5 * value;
    if (own_metric_ || slow || flat || evaluations_ > 8) use_own_metric(model, gradient, correction, slope);
    move_ = trial_, moved_by_ = trial_gone_, value_ = value, correction_ = std::move(correction);
    decrement_ = std::sqrt(std::max(0.0, -gradient.dot(correction_)));
    // A correction that promises to take the divergence below 0 would overshoot.
    if (square(decrement_) > 2 * value && value > 0) correction_ *= 2 * value / square(decrement_);
    projected_ = square(decrement_) < 0.5 * value && (slope > 0 || square(decrement_) < 1e-6 * value);
    if (!projected_) return;
    gone_ = moved_by_;
    radius_ = std::sqrt((2 * value - square(decrement_)) / size_);
    rate_ = slope > 0 ? slope / (size_ * radius_) : radius_ / gone_;
  }

 private:
  // Its lower triangle; nothing outside the domain.
  std::optional<Matrix> hessian_at_trial(const Model& model) const {
    if (auto curvature = station_->point->curvature(station_->active, trial_)) return curvature;
    Vector theta = station_->theta;
    theta(station_->active) += trial_;
    const std::unique_ptr<Point> point = model.at(theta);
    if (!point) return std::nullopt;
    return point->information(station_->active, Precision::kDouble);
  }

  // Only the coordinates outside the term are solved for. Far along the curve, the whole Hessian can be
  // singular where their block of it is not, as when a table's empty cells have all but vanished.
  void use_own_metric(const Model& model, const ConstVectorRef& gradient, Vector& correction, double& slope) {
    std::optional<Matrix> hessian = hessian_at_trial(model);
    if (!hessian) return;
    mirror_lower(*hessian);
    const Index first = length(station_->kept) + station_->terms.first[term_];
    Indices others = range(0, hessian->rows() - size_);
    for (Index i = first; i < length(others); ++i) others[i] += size_;
    const Cholesky factor((*hessian)(others, others));
    if (!factor.is_definite()) return;
    const Vector direction = station_->terms.direction(term_);
    const Vector pull = hessian->middleCols(first, size_) * direction;
    correction = tangent_ = Vector::Zero(hessian->rows());
    correction(others) = -factor.solve(Vector(gradient(others)));
    tangent_(others) = factor.solve(Vector(pull(others)));
    tangent_.segment(first, size_) = -direction;
    slope = gradient.dot(tangent_);
    own_metric_ = true;
  }

  const Station* station_;
  Index term_, size_;
  double distance_;
  Projector shared_;
  double first_speed_;
  // The last accepted trial, which moved the term by `moved_by_`.
  Vector move_, correction_, tangent_;
  double moved_by_ = 0, value_ = 0, decrement_ = 0;
  // The last place on the curve that is known, and the radius's derivative there.
  double gone_ = 0, radius_ = 0, rate_;
  Vector trial_;
  double trial_gone_ = 0, ceiling_ = 0;
  int evaluations_ = 0;
  bool projected_ = true, backtracking_ = false, own_metric_ = false;
};

void iterate(const Model& model, const Station& station, const std::vector<Search*>& open, double radius,
             Precision precision) {
  for (Index first = 0; first < length(open); first += kBatch) {
    const Index count = std::min(kBatch, length(open) - first);
    Matrix moves(length(station.active), count);
    for (Index i = 0; i < count; ++i) {
      open[first + i]->propose(radius);
      moves.col(i) = open[first + i]->trial();
    }
    const Changes changes =
        station.point->change({Objective::kDivergence, station.active, moves, station.active, precision});
    const Matrix natural = product(view(station.covariance), view(changes.gradients));
    parallel_runs(count, 4, [&](Index start, Index run) {
      for (Index i = start; i < start + run; ++i) {
        open[first + i]->observe(model, changes.values[i], changes.gradients.col(i), natural.col(i));
      }
    });
  }
}

}  // namespace

ExactStep exact_step(const Model& model, const Station& station, double tolerance, double largest_radius) {
  const Index count = station.terms.count();
  std::vector<Search> searches;
  for (Index term = 0; term < count; ++term) searches.emplace_back(station, term);
  ExactStep step{{}, Vector(count), Vector(count), Vector(count)};
  Vector reach(count);
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    for (Index term = 0; term < count; ++term) reach[term] = searches[term].reach();
    step.nearest = nearest(reach.cwiseMax(0.0));
    const double radius = std::min(step.nearest.radius, largest_radius);
    std::vector<Search*> open;
    for (Search& search : searches) {
      if (!search.is_done(radius, tolerance)) open.push_back(&search);
    }
    if (!open.empty()) {
      checkpoint();
      iterate(model, station, open, radius,
              conditioning::precision_for_radius(station.inflation, radius, tolerance));
      continue;
    }
    for (Index term = 0; term < count; ++term) {
      step.distances[term] = station.terms.distances[term] - searches[term].gone_at(radius);
      step.speeds[term] = searches[term].speed();
      step.errors[term] = step.speeds[term] * searches[term].error(radius);
    }
    if (step.nearest.radius <= largest_radius) step.distances[step.nearest.term] = 0;
    return step;
  }
  throw ConvergenceError("the m-projections of a step did not converge in 400 iterations");
}

Vector measure_bends(const Station& station, double radius, double tolerance) {
  radius = std::max(radius, 10 * kTinyRadius);
  const Terms& terms = station.terms;
  Vector bends(terms.count());
  for (Index first = 0; first < terms.count(); first += kBatch) {
    Matrix moves(length(station.active), std::min(kBatch, terms.count() - first));
    for (Index i = 0; i < moves.cols(); ++i) {
      const Projector projector(station.covariance, station, first + i);
      moves.col(i) = radius * projector.speed() * projector.tangent();
    }
    const Precision precision = conditioning::precision_for_radius(station.inflation, 1, tolerance);
    const Vector values =
        station.point->change({Objective::kDivergence, station.active, moves, {}, precision}).values;
    for (Index i = 0; i < moves.cols(); ++i) {
      const double bend = 1 / radius - std::sqrt(terms.size(first + i) / (2 * values[i]));
      bends[first + i] = std::isfinite(bend) && std::isfinite(values[i]) ? bend : kInfinity;
    }
  }
  return bends;
}

}  // namespace bisector
