#pragma once

#include <optional>

#include "regression/sparse_matrix.hpp"

namespace bisector {

// Some columns of a sparse matrix, scaled but not centred, and stored again by row.
class SparseRows {
 public:
  // `columns` has the matrix's column for each place, or -1 to leave that place empty. The memory of `spare`
  // is used if it suffices, because fresh memory costs as much as the gathering does.
  SparseRows(const SparseMatrix& x, const Vector& spreads, Indices columns, Matrix spare);
  // Several times faster, from rows that hold these columns and not many more.
  SparseRows(const SparseRows& wider, Indices columns, Matrix spare);
  SparseRows(const SparseRows&) = delete;
  SparseRows& operator=(const SparseRows&) = delete;

  bool holds(const Indices& columns) const { return places_in(columns).has_value(); }  // in their order
  const Indices& columns() const { return columns_; }
  Matrix release() { return std::move(storage_); }

  // As in Columns, but all three add to `out`.
  void add_times(Index first, const ConstMatrixRef& coefficients, MatrixRef out) const;
  void add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out) const;
  void add_gram(const ConstVectorRef& weights, MatrixRef out) const;

 private:
  // Where each of these places lies among those columns, or -1.
  std::optional<std::vector<std::int32_t>> places_in(const Indices& columns) const;
  void reserve(Index room);
  void number_short_rows();
  void scatter(Index first, Index count, bool transposed, const ConstMatrixRef& in, MatrixRef out) const;
  void add_pairs(Index first, Index count, Index left, Index right, const double* weights,
                 MatrixRef out) const;

  Index rows_;
  Indices columns_, starts_;
  Matrix storage_;  // of the next two arrays; a matrix for its huge pages
  // The entries, by row and then by place.
  double* values_ = nullptr;
  std::int32_t* places_ = nullptr;
  // Empty unless rows are so short that one loop over all entries beats a loop for each row.
  std::vector<std::int32_t> row_of_;
};

}  // namespace bisector
