#pragma once

// A weighted least-squares problem, seen one column at a time. Its columns are standardised, and then centred
// again under its own weights, so that the intercept is profiled out.

#include <memory>

#include "kernels/kernels.hpp"
#include "regression/sparse_matrix.hpp"

namespace bisector::averaging {

// Weighted sums of squares and products of the fitted values and the residuals.
struct Squares {
  double fitted, cross, residual;
};

// A `state` is what a problem keeps of the residuals. It is linear in them, and is `origin` at theta = 0.
class LeastSquares {
 public:
  virtual ~LeastSquares() = default;

  // The column's weighted product with the residuals.
  virtual double slope(Index column, const Vector& state) const = 0;
  virtual void move(Index column, double amount, Vector& state) const = 0;
  virtual Matrix gram(const Indices& columns) const = 0;
  virtual Squares squares(const Vector& state, const Vector& theta) const = 0;
  // How many columns' `gram` costs about as much as a slope of each of so many.
  virtual Index affordable_block(Index slopes) const = 0;

  Vector origin, diagonal;
  Vector means;  // that were taken out of the standardised columns
};

// Contiguous columns, which belong to the caller.
struct DenseColumns {
  const char* data;
  Index rows, cols, stride;  // in bytes, from one column to the next
  const ColumnKernels* kernels;
};

// The response comes times its positive weights, and with an intercept it is centred under them.
struct Rows {
  Vector weights, weighted_response;
  bool intercept;
};

std::shared_ptr<LeastSquares> on_rows(const DenseColumns& x, const Vector& centres, const Vector& spreads,
                                      Rows rows);
std::shared_ptr<LeastSquares> on_rows(const SparseMatrix& x, const Vector& centres, const Vector& spreads,
                                      Rows rows);
// From centred sums: X'WX, which belongs to the caller, X'Wy and y'Wy.
std::shared_ptr<LeastSquares> on_sums(const ConstMatrixRef& gram, Vector cross, double total, Vector means);

}  // namespace bisector::averaging
