#pragma once

#include "regression/dense_matrix.hpp"

namespace bisector {

// Ones, and then the columns (x - centre) / spread of a dense matrix, which is read where it lies.
class DenseDesign : public Design {
 public:
  // The matrix must outlive the design.
  DenseDesign(const DenseMatrix& x, Vector centres, const Vector& spreads);

  Index rows() const override { return x_.layout.rows.size; }
  Index cols() const override { return 1 + x_.layout.cols.size; }
  std::unique_ptr<Columns> select(const Indices& columns) const override;

 private:
  DenseMatrix x_;
  Vector centres_, scales_;
};

}  // namespace bisector
