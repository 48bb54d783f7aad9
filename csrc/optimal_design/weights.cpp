#include "optimal_design/weights.hpp"

#include <cmath>
#include <deque>

#include "linalg/product.hpp"
#include "optimal_design/coordinates.hpp"

namespace bisector::optimal_design {

namespace {

constexpr double kSinglePrecisionTolerance = 2e-5;
constexpr Index kAlwaysNewton = 96, kNeverNewton = 3000;  // numbers of points
constexpr Index kMemory = 8, kNewtonSteps = 12, kHalvings = 20;

struct Secant {
  Vector step, change;  // of the weights, and of the gradient
};

// The two-loop recursion of L-BFGS, on the weights where `movable` is 1.
Vector quasi_newton_direction(const std::deque<Secant>& history, const Vector& gradient,
                              const Array& movable) {
  Vector direction = -gradient.array() * movable;
  if (history.empty()) return direction / std::max(4.0, direction.cwiseAbs().maxCoeff());
  Array inverse_curvature(length(history)), share(length(history));
  double scale = 0;
  for (Index i = length(history) - 1; i >= 0; --i) {
    const auto& [step, change] = history[i];
    const double curvature = (step.array() * change.array() * movable).sum();
    inverse_curvature[i] = curvature > 0 ? 1 / curvature : 0;
    if (scale == 0 && curvature > 0) scale = curvature / (change.array().square() * movable).sum();
    share[i] = inverse_curvature[i] * step.dot(direction);
    direction.array() -= share[i] * change.array() * movable;
  }
  direction *= scale;
  for (Index i = 0; i < length(history); ++i) {
    const auto& [step, change] = history[i];
    direction.array() += (share[i] - inverse_curvature[i] * change.dot(direction)) * step.array() * movable;
  }
  return direction;
}

// Descends a quadratic model, given its inverse Hessian. Each weight that reaches 0 on the way stays there.
Vector descend_to_face(const Matrix& inverse, const Vector& gradient, const Vector& start) {
  Vector weights = start, remaining = -product(view(inverse), view(gradient));
  // On the current face the inverse Hessian is inverse - downdates * downdates'.
  Matrix downdates(start.size(), 0);
  Array is_free = Array::Ones(start.size());
  for (;;) {
    checkpoint();
    Index blocked;
    const double reach =
        (remaining.array() < 0).select(-weights.array() / remaining.array(), kInfinity).minCoeff(&blocked);
    if (!(reach < 1)) return weights + remaining - start;
    weights = (weights + reach * remaining).cwiseMax(0);
    remaining *= 1 - reach;
    Vector column = inverse.col(blocked);
    multiply_add(view(downdates), transposed(view(downdates.row(blocked))), column, -1.0);
    if (column[blocked] > 0) {
      remaining -= remaining[blocked] / column[blocked] * column;
      downdates.conservativeResize(Eigen::NoChange, downdates.cols() + 1);
      downdates.rightCols<1>() = column / std::sqrt(column[blocked]);
    }
    weights[blocked] = is_free[blocked] = 0;
    remaining.array() *= is_free;
  }
}

}  // namespace

WeightSolver::WeightSolver(const Matrix& vectors, Vector weights, double tolerance)
    : vectors_(vectors),
      tolerance_(tolerance),
      precision_(tolerance > kSinglePrecisionTolerance && vectors.cols() > kAlwaysNewton
                     ? Precision::kSingle
                     : Precision::kDouble),
      current_(evaluate(std::move(weights))) {}

// Quasi-Newton steps are cheap, and enough unless points nearly coincide, as on a fine grid. They get
// about the time of a few Newton steps.
Vector WeightSolver::solve() {
  const Index points = vectors_.cols();
  if (points > kAlwaysNewton) run_quasi_newton(30 + 2 * square(double(points) / vectors_.rows()));
  if (residual() <= tolerance_ || movable().sum() > kNeverNewton) return current_.weights;
  precision_ = Precision::kDouble;
  current_ = evaluate(current_.weights);
  for (Index step = 0; step < kNewtonSteps && residual() > tolerance_; ++step) {
    if (!advance(newton_direction())) break;
  }
  return current_.weights;
}

WeightSolver::Iterate WeightSolver::evaluate(Vector weights) const {
  const Cholesky information = factor_information(vectors_, weights, precision_);
  Iterate result{std::move(weights), Vector::Zero(vectors_.cols())};
  if (!information.is_definite()) return result;
  result.log_determinant = information.log_determinant();
  parallel_runs(vectors_.cols(), 384, [&](Index first, Index count) {
    Matrix whitened(vectors_.rows(), count);
    multiply(view(information.inverse_factor()), view(vectors_.middleCols(first, count)), whitened,
             {1.0, false, precision_, Shape::kLower});
    result.gradient.segment(first, count) = 1 - whitened.colwise().squaredNorm().array();
  });
  return result;
}

// Near the minimum the objective's changes drown in rounding, so the gradients have to vouch for a step.
bool WeightSolver::advance(const Vector& direction) {
  const double noise = (precision_ == Precision::kSingle ? 1e-6 : 1e-14) * vectors_.rows();
  for (Index halving = 0; halving < kHalvings; ++halving) {
    checkpoint();
    Iterate next = evaluate((current_.weights + std::ldexp(1.0, -halving) * direction).cwiseMax(0));
    const Vector step = next.weights - current_.weights;
    const double rise = step.sum() - (next.log_determinant - current_.log_determinant);
    if (rise < -noise || (rise < noise && step.dot(next.gradient + current_.gradient) < 0)) {
      current_ = std::move(next);
      return true;
    }
  }
  return false;
}

Array WeightSolver::movable() const {
  return (current_.weights.array() > 0 || current_.gradient.array() < 0).cast<double>();
}

double WeightSolver::residual() const { return (current_.gradient.array() * movable()).abs().maxCoeff(); }

void WeightSolver::run_quasi_newton(Index steps) {
  std::deque<Secant> history;
  for (Index step = 0; step < steps && residual() > tolerance_; ++step) {
    const Iterate last = current_;
    if (advance(quasi_newton_direction(history, last.gradient, movable()))) {
      history.push_back({current_.weights - last.weights, current_.gradient - last.gradient});
      if (length(history) > kMemory) history.pop_front();
    } else {
      if (history.empty()) return;
      history.clear();
    }
  }
}

Vector WeightSolver::newton_direction() const {
  const Array is_movable = movable();
  Indices free;
  for (Index i = 0; i < is_movable.size(); ++i) {
    if (is_movable[i] > 0) free.push_back(i);
  }
  const Cholesky information = factor_information(vectors_, current_.weights);
  const Matrix whitened = product(view(information.inverse_factor()), pick_columns(view(vectors_), free));
  Matrix hessian = product(transposed(view(whitened)), view(whitened));
  hessian = hessian.cwiseAbs2();
  // The Hessian is singular wherever the optimal weights are not unique.
  hessian.diagonal() *= 1 + std::clamp(1e-2 * residual(), 1e-10, 1e-3);
  Vector direction = Vector::Zero(vectors_.cols());
  direction(free) = descend_to_face(Cholesky(std::move(hessian)).inverse(), current_.gradient(free),
                                    current_.weights(free));
  return direction;
}

}  // namespace bisector::optimal_design
