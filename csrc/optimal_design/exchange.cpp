#include "optimal_design/exchange.hpp"

#include "linalg/product.hpp"
#include "optimal_design/coordinates.hpp"

namespace bisector::optimal_design {

namespace {

constexpr double kLeastGain = 1e-9;
constexpr int kPasses = 50;

// An exact design, with its inverse information and variances kept current by updates of rank one.
class ExactDesign {
 public:
  ExactDesign(const ConstMatrixRef& points, Vector& counts) : points_(points), counts_(counts) {
    const Indices used = nonzero(counts);
    const Cholesky information = factor_information(points(used, Eigen::all).transpose(), counts(used));
    if (!information.is_definite()) throw SingularError();
    inverse_ = information.inverse();
    variances_ = Array::Zero(points.rows());
    const Matrix whitened = product(view(points), transposed(view(information.inverse_factor())));
    for (const auto column : whitened.colwise()) variances_ += column.array().square();
  }

  void add_best_run() {
    Index best;
    variances_.maxCoeff(&best);
    change(best, 1);
  }

  bool move_run(Index from) {
    const Array covariances = covariances_with(solved(from));
    const Array ratios = (1 + variances_) * (1 - variances_[from]) + covariances.square();
    if (!(ratios.maxCoeff() > 1 + kLeastGain)) return false;
    Index to;
    ratios.maxCoeff(&to);
    change(to, 1);
    change(from, -1);
    return true;
  }

 private:
  Vector solved(Index point) const { return product(view(inverse_), transposed(view(points_.row(point)))); }

  Array covariances_with(const Vector& solved) const { return product(view(points_), view(solved)); }

  void change(Index point, double runs) {
    checkpoint();
    const Vector column = solved(point);
    const Array covariances = covariances_with(column);
    const double factor = runs / (1 + runs * covariances[point]);
    inverse_.noalias() -= factor * column * column.transpose();
    variances_ -= factor * covariances.square();
    counts_[point] += runs;
  }

  const ConstMatrixRef& points_;
  Vector& counts_;
  Matrix inverse_;
  Array variances_;
};

}  // namespace

Vector saturated_start(const ConstMatrixRef& points, const ConstVectorRef& preferences) {
  Vector counts = Vector::Zero(points.rows());
  Array distances = Array::Zero(points.rows());
  for (const auto column : points.colwise()) distances += column.array().square();
  Matrix outside = Matrix::Identity(points.cols(), points.cols());  // projects off the span
  for (Index run = 0; run < points.cols(); ++run) {
    Index best;
    (distances * preferences.array()).maxCoeff(&best);
    const Vector direction = (outside * (outside * points.row(best).transpose())).normalized();
    outside.noalias() -= direction * direction.transpose();
    distances -= product(view(points), view(direction)).array().square();
    counts[best] = 1, distances[best] = 0;
  }
  return counts;
}

Vector exchange_runs(const ConstMatrixRef& points, Vector counts, Index runs) {
  for (int pass = 0; pass < kPasses; ++pass) {
    ExactDesign design(points, counts);
    for (Index total = counts.sum(); total < runs; ++total) design.add_best_run();
    bool moved = false;
    for (Index point = 0; point < counts.size(); ++point) {
      if (counts[point] > 0) moved |= design.move_run(point);
    }
    if (!moved) break;
  }
  return counts;
}

}  // namespace bisector::optimal_design
