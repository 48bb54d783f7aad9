#pragma once

#include "kernels/kernels.hpp"
#include "regression/design.hpp"

namespace bisector {

// Ones, and then the columns (x - centre) / spread of a dense matrix, which is read where it lies.
class DenseDesign : public Design {
 public:
  // The matrix must outlive the design.
  DenseDesign(const View& x, Vector centres, const Vector& spreads);

  Index rows() const override { return x_.rows.size; }
  Index cols() const override { return 1 + x_.cols.size; }
  std::unique_ptr<Columns> select(const Indices& columns) const override;

 private:
  View x_;
  Vector centres_, scales_;
};

// Each column's weighted mean and variance, as the two columns of the result. A constant column's variance
// is exactly 0, and a value that is not finite makes its column's moments so.
Matrix column_moments(const View& x, const ConstVectorRef& weights);

}  // namespace bisector
