#include "graph/refit.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include "engine/minimise.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

// A variable that its neighbours explain to within this share of its variance is a function of them.
constexpr double kLeastResidual = 1e-7;
// Matrix products do about this many operations in the time that a sweep takes for one.
constexpr double kProductSpeed = 10;
constexpr Index kRowsAtOnce = 16;  // writing a single row would miss the cache at every entry
constexpr Index kFewNeighbours = 4;

// Completes the covariance outside the graph by regressing each node on its neighbours in turn (Hastie,
// Tibshirani and Friedman, The Elements of Statistical Learning, algorithm 17.1). It needs no information.
class Completion {
 public:
  Completion(const GaussianGraph& model, const Indices& free)
      : model_(model),
        neighbours_(model.nodes()),
        coordinates_(model.nodes()),
        covariance_(model.sample()),
        theta_(Vector::Zero(model.size())) {
    for (Index i = model.nodes(); i < length(free); ++i) {
      const Index a = model.pairs().rows[free[i]], b = model.pairs().cols[free[i]];
      neighbours_[a].push_back(b), neighbours_[b].push_back(a);
      coordinates_[a].push_back(free[i]), coordinates_[b].push_back(free[i]);
    }
  }

  const Vector& theta() const { return theta_; }

  double sweep_cost() const {
    double cost = 0;
    for (const Indices& list : neighbours_)
      cost += std::pow(length(list), 3) / 3 + 2.0 * (length(list) + 4) * model_.nodes();
    return cost;
  }

  // Returns how far theta moved, in the standard errors of uncorrelated data with unit variances;
  // NaN if a regression was singular or exact.
  double sweep() {
    const Vector before = theta_;
    for (Index first = 0; first < model_.nodes(); first += kRowsAtOnce) {
      checkpoint();
      const Index end = std::min(first + kRowsAtOnce, model_.nodes());
      for (Index node = first; node < end; ++node) {
        for (Index other : neighbours_[node]) mirror(first, node, other);
        if (!regress(node)) return std::nan("");
        for (Index other = first; other < node; ++other) mirror(node, node + 1, other);
      }
      for (Index other = 0; other < model_.nodes(); ++other) mirror(first, end, other);
    }
    return std::sqrt(model_.count()) * (theta_ - before).norm();
  }

 private:
  // Copies the new columns from `first` up to `end` to their rows, within one other column.
  void mirror(Index first, Index end, Index column) {
    for (Index row = first; row < end; ++row) covariance_(row, column) = covariance_(column, row);
  }

  // Renews the node's column, but not its row.
  bool regress(Index node) {
    const Indices& list = neighbours_[node];
    const double variance = model_.sample()(node, node);
    Matrix gram(length(list), length(list));
    Vector cross(length(list));
    for (Index j = 0; j < length(list); ++j) {
      cross[j] = model_.sample()(list[j], node);
      for (Index i = j; i < length(list); ++i) gram(i, j) = covariance_(list[i], list[j]);
    }
    const Eigen::LLT<MatrixRef> factor(gram);
    const Vector slopes = factor.solve(cross);
    const double residual = variance - slopes.dot(cross);
    if (factor.info() != Eigen::Success || !(residual > kLeastResidual * variance)) return false;
    auto column = covariance_.col(node);
    column.setZero();
    if (length(list) > kFewNeighbours) {
      kernels().add_product(pick_columns(view(covariance_), list), slopes.data(), column.data());
    } else {
      for (Index j = 0; j < length(list); ++j) column += slopes[j] * covariance_.col(list[j]);
    }
    column[node] = variance;
    theta_[node] = 1 / residual;
    for (Index j = 0; j < length(list); ++j) theta_[coordinates_[node][j]] = -slopes[j] / residual;
    return true;
  }

  const GaussianGraph& model_;
  std::vector<Indices> neighbours_, coordinates_;
  Matrix covariance_;
  Vector theta_;
};

std::optional<Vector> fit_by_newton(const GaussianGraph& model, Vector start, const Indices& free,
                                    double tolerance) {
  const Vector variances = model.sample().diagonal();
  if (!model.at(start)) {
    start.setZero();
    start.head(model.nodes()) = variances.cwiseInverse();
  }
  FitOptions options;
  options.tolerance = tolerance, options.certify = false;
  try {
    const Fit fit = minimise(model, std::move(start), free, options);
    const double inflation = fit.theta.head(model.nodes()).cwiseProduct(variances).maxCoeff();
    if (fit.exists && inflation * kLeastResidual < 1) return fit.theta;
  } catch (const ConvergenceError&) {  // the likelihood rises without end
  }
  return std::nullopt;
}

}  // namespace

std::optional<Vector> fit_graph(const GaussianGraph& model, const Indices& free, double tolerance) {
  Completion completion(model, free);
  // Sweeps converge linearly, and slowly where correlations are strong. They get what Newton's method costs.
  const double newton_cost = 4 * std::pow(length(free), 3) / kProductSpeed;
  const double sweeps = std::clamp(newton_cost / completion.sweep_cost(), 30.0, 3000.0);
  double last = kInfinity;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const double moved = completion.sweep(), rate = moved / last;
    if (std::isnan(moved)) return std::nullopt;
    if (sweep > 0 && (moved == 0 || moved <= tolerance * (1 - rate))) return completion.theta();
    if (rate >= 1 && moved < 1e-6) break;  // down to rounding
    last = moved;
  }
  return fit_by_newton(model, completion.theta(), free, tolerance);
}

}  // namespace bisector
