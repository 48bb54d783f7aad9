#pragma once

#include <list>
#include <mutex>

#include "regression/design.hpp"
#include "regression/sparse_rows.hpp"

namespace bisector {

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
  std::optional<Vector> rough_squares(const Indices& columns, const ConstVectorRef& weights) const override;
  Indices blank_rows(const Indices& columns) const override;
  std::shared_ptr<const Design> part(const Indices& rows, const Indices& columns) const override;

 private:
  class SparseColumns;

  std::shared_ptr<const SparseRows> by_row(const Indices& columns) const;

  SparseMatrix x_;
  Vector centres_, spreads_;
  std::shared_ptr<const Design> dense_;
  Indices in_dense_;  // per column of this design, its number in the dense one, or -1
  // Gathering costs several products, and a fit asks for the same few selections again and again.
  mutable std::list<std::shared_ptr<SparseRows>> recent_;
  mutable std::mutex mutex_;
};

}  // namespace bisector
