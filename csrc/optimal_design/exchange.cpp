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
  ExactDesign(const Matrix& vectors, Vector& counts) : vectors_(vectors), counts_(counts) {
    const Cholesky information = factor_information(vectors, counts);
    if (!information.is_definite()) throw SingularError();
    inverse_ = information.inverse();
    variances_ = product(view(information.inverse_factor()), view(vectors)).colwise().squaredNorm();
  }

  void add_best_run() {
    Index best;
    variances_.maxCoeff(&best);
    change(best, 1);
  }

  bool move_run(Index from) {
    const Array covariances = covariances_with(solved(from));
    Index to;
    const double ratio = ((1 + variances_) * (1 - variances_[from]) + covariances.square()).maxCoeff(&to);
    if (!(ratio > 1 + kLeastGain)) return false;
    change(to, 1);
    change(from, -1);
    return true;
  }

 private:
  Vector solved(Index point) const { return product(view(inverse_), view(vectors_.col(point))); }

  Array covariances_with(const Vector& solved) const {
    return product(transposed(view(vectors_)), view(solved));
  }

  void change(Index point, double runs) {
    checkpoint();
    const Vector column = solved(point);
    const Array covariances = covariances_with(column);
    const double factor = runs / (1 + runs * covariances[point]);
    inverse_.noalias() -= factor * column * column.transpose();
    variances_ -= factor * covariances.square();
    counts_[point] += runs;
  }

  const Matrix& vectors_;
  Vector& counts_;
  Matrix inverse_;
  Array variances_;
};

}  // namespace

Vector exchange_runs(const Matrix& vectors, Vector counts, Index runs) {
  for (int pass = 0; pass < kPasses; ++pass) {
    ExactDesign design(vectors, counts);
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
