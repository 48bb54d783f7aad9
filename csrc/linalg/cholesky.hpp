#pragma once

#include "linalg/types.hpp"

namespace bisector {

// The Cholesky factorisation of a symmetric matrix A, held as the lower triangular W with A^-1 = W'W, so
// that building it and using it are all matrix products.
//
// A column whose pivot is at most `tolerance` times its diagonal entry depends on the earlier ones. It is
// listed and left out: its entries in every solution are 0.
class Cholesky {
 public:
  Cholesky() = default;
  // Reads the lower triangle. The precision is that of the products here and in `inverse`.
  explicit Cholesky(Matrix symmetric, double tolerance = 1e-14, Precision precision = Precision::kDouble);

  bool is_definite() const { return dependent_.empty(); }
  const Indices& dependent() const { return dependent_; }
  // The largest variance inflation factor, max A_ii (A^-1)_ii, by which rounding errors in A grow. It is
  // infinite if a column is dependent.
  double inflation() const;
  // The same for the worst combination of columns, from below. It is at most the size times the inflation.
  double combined_inflation() const;
  // Of the independent columns.
  double log_determinant() const;

  const Vector& diagonal() const { return diagonal_; }  // of A
  const Matrix& inverse_factor() const { return inverse_factor_; }
  Matrix solve(const ConstMatrixRef& right) const;
  Matrix inverse() const;
  // Hands over the storage, for `recycle`.
  Matrix release() && { return std::move(inverse_factor_); }

 private:
  Matrix inverse_factor_;
  Indices dependent_;
  Vector diagonal_;
  Precision precision_ = Precision::kDouble;
};

}  // namespace bisector
