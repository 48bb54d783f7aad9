#include "linalg/cholesky.hpp"

#include <cmath>
#include <utility>

#include "linalg/product.hpp"

namespace bisector {

namespace {

constexpr Index kSmallBlock = 24;

ProductOptions shaped(Shape left, Shape right, Precision precision = Precision::kDouble, double alpha = 1.0) {
  return {alpha, false, precision, left, right};
}

// Gaussian elimination on [A | I], in place. Row j of the result is built in the contiguous column j above
// the diagonal, and moved across at the end.
void invert_small_factor(MatrixRef a, const double* least_pivot) {
  const Index n = a.rows();
  for (Index j = 0; j < n; ++j) a.col(j).head(j).setZero();
  for (Index j = 0; j < n; ++j) {
    double* const pivot = &a(0, j);
    if (!(pivot[j] > least_pivot[j]) || !std::isfinite(pivot[j])) {
      a.col(j).setZero();
      continue;
    }
    const double scale = 1 / std::sqrt(pivot[j]);
    pivot[j] = 1;
    a.col(j) *= scale;
    for (Index k = j + 1; k < n; ++k) {
      double* const column = &a(0, k);
      const double factor = pivot[k];
      for (Index i = 0; i <= j; ++i) column[i] -= factor * pivot[i];
      for (Index i = k; i < n; ++i) column[i] -= factor * pivot[i];
    }
  }
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < j; ++i) a(j, i) = std::exchange(a(i, j), 0.0);
  }
}

// The block above the diagonal serves as workspace, and ends as zeros.
void invert_factor(MatrixRef a, const double* least_pivot, Precision precision) {
  const Index n = a.rows();
  if (n <= kSmallBlock) return invert_small_factor(a, least_pivot);
  const Index head = kSmallBlock * divide_up(n / 2, kSmallBlock), tail = n - head;
  auto first = a.topLeftCorner(head, head), second = a.bottomRightCorner(tail, tail);
  auto below = a.bottomLeftCorner(tail, head), above = a.topRightCorner(head, tail);

  invert_factor(first, least_pivot, precision);
  multiply(view(first), transposed(view(below)), above, shaped(Shape::kLower, Shape::kFull, precision));
  add_outer(transposed(view(above)), second, -1.0, precision);
  invert_factor(second, least_pivot + head, precision);
  Matrix solved = large_matrix(tail, head);
  multiply(transposed(view(above)), view(first), solved, shaped(Shape::kFull, Shape::kLower, precision));
  multiply(view(second), view(solved), below, shaped(Shape::kLower, Shape::kFull, precision, -1.0));
  above.setZero();
  recycle(std::move(solved));
}

}  // namespace

Cholesky::Cholesky(Matrix symmetric, double tolerance, Precision precision)
    : inverse_factor_(std::move(symmetric)), precision_(precision) {
  diagonal_ = inverse_factor_.diagonal();
  const Vector least = tolerance * diagonal_.cwiseAbs();
  invert_factor(inverse_factor_, least.data(), precision);
  for (Index j = 0; j < diagonal_.size(); ++j) {
    if (inverse_factor_(j, j) == 0) dependent_.push_back(j);
  }
}

double Cholesky::inflation() const {
  if (!is_definite()) return kInfinity;
  const Index n = diagonal_.size();
  Vector factors(n);
  parallel_runs(n, 256, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j)
      factors[j] = diagonal_[j] * inverse_factor_.col(j).tail(n - j).squaredNorm();
  });
  return std::accumulate(factors.begin(), factors.end(), 1.0,
                         [](double a, double b) { return std::max(a, b); });
}

// By the power method, on the inverse of A scaled to a unit diagonal.
double Cholesky::combined_inflation() const {
  const Vector roots = diagonal_.cwiseSqrt();
  Vector x = Array::LinSpaced(roots.size(), 1, roots.size()).square().sin();
  for (int i = 0; i < 2; ++i) x = roots.cwiseProduct(solve(roots.cwiseProduct(x.normalized())));
  return x.norm();
}

double Cholesky::log_determinant() const {
  const Array roots = inverse_factor_.diagonal();
  return -2 * (roots > 0).select(roots, 1.0).log().sum();
}

Matrix Cholesky::solve(const ConstMatrixRef& right) const {
  Matrix half(right.rows(), right.cols()), result(right.rows(), right.cols());
  multiply(view(inverse_factor_), view(right), half, shaped(Shape::kLower, Shape::kFull));
  multiply(transposed(view(inverse_factor_)), view(half), result, shaped(Shape::kUpper, Shape::kFull));
  return result;
}

Matrix Cholesky::inverse() const {
  Matrix result = large_matrix(inverse_factor_.rows(), inverse_factor_.rows());
  ProductOptions options = shaped(Shape::kUpper, Shape::kLower, precision_);
  options.lower_only = true;
  multiply(transposed(view(inverse_factor_)), view(inverse_factor_), result, options);
  mirror_lower(result);
  return result;
}

}  // namespace bisector
