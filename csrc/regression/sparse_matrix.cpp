#include "regression/sparse_matrix.hpp"

#include <stdexcept>

namespace bisector {

double squares_about(const SparseMatrix& x, Index j, double centre, const ConstVectorRef& weights,
                     double total) {
  double filled = 0, squares = 0;
  for (Index i = x.starts[j]; i < x.starts[j + 1]; ++i) {
    filled += weights[x.row_of[i]], squares += weights[x.row_of[i]] * square(x.values[i] - centre);
  }
  return squares + (total - filled) * square(centre);
}

Matrix column_moments(const SparseMatrix& x, const ConstVectorRef& weights) {
  if (weights.size() != x.rows) throw std::invalid_argument("each row needs one weight");
  const double total = weights.sum();
  Matrix moments(x.cols, 2);
  parallel_runs(x.cols, 1 + x.cols / 32, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      double sum = 0;
      for (Index i = x.starts[j]; i < x.starts[j + 1]; ++i) sum += weights[x.row_of[i]] * x.values[i];
      moments.row(j) << sum / total, squares_about(x, j, sum / total, weights, total) / total;
    }
  });
  return moments;
}

}  // namespace bisector
