#pragma once

#include <cstdint>
#include <list>
#include <mutex>

#include "regression/design.hpp"

namespace bisector {

// Compressed columns, each with its rows in ascending order. The arrays belong to the caller.
struct SparseMatrix {
  Index rows, cols;
  const Index* starts;
  const std::int32_t* row_of;
  const double* values;
};

// Ones, and then the columns (x - centre) / spread of a sparse matrix. Centres are subtracted from results,
// not from entries, which would cancel in a column that is far from zero. So the columns that are mostly
// filled come from a dense design: its column i + 1 stands in for column `replaced[i]` of the matrix.
class SparseDesign : public Design {
 public:
  SparseDesign(const SparseMatrix& x, const Vector& centres, const Vector& spreads,
               std::shared_ptr<const Design> dense, const Indices& replaced);

  Index rows() const override { return x_.rows; }
  Index cols() const override { return 1 + x_.cols; }
  std::unique_ptr<Columns> select(const Indices& columns) const override;
  Indices blank_rows(const Indices& columns) const override;
  std::shared_ptr<const Design> part(const Indices& rows, const Indices& columns) const override;

 private:
  struct Selection;
  class SparseColumns;

  std::shared_ptr<Selection> gather(const Indices& columns, Matrix spare) const;

  SparseMatrix x_;
  Vector centres_, spreads_;
  std::shared_ptr<const Design> dense_;
  Indices in_dense_;  // per column of this design, its number in the dense one, or -1
  // Gathering costs several products, and a fit asks for the same few selections again and again.
  mutable std::list<std::shared_ptr<Selection>> recent_;
  mutable std::mutex mutex_;
};

// Each column's weighted mean and variance, as the two columns of the result.
Matrix column_moments(const SparseMatrix& x, const ConstVectorRef& weights);

}  // namespace bisector
