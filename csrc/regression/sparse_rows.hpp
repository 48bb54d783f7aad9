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

  bool holds(const Indices& columns) const { return places_in(columns).has_value(); }  // in their order
  const Indices& columns() const { return columns_; }
  Matrix release() { return std::move(storage_); }

  // As in Columns, but all three add to `out`.
  void add_times(Index first, const ConstMatrixRef& coefficients, MatrixRef out) const;
  void add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out) const;
  void add_gram(const ConstVectorRef& weights, MatrixRef out) const;

 private:
  struct Entry {
    std::int32_t row, place;
    double value;
  };

  const Entry* entries(Index row) const {
    return reinterpret_cast<const Entry*>(storage_.data()) + starts_[row];
  }
  // Where each of these places lies among those columns, or -1.
  std::optional<Indices> places_in(const Indices& columns) const;
  Entry* reserve(Index count);
  template <int kWidth>
  void add_row_sums(Index first, const ConstMatrixRef& coefficients, MatrixRef out) const;
  template <class Ends>
  void scatter(Index first, Index count, const ConstMatrixRef& in, MatrixRef out, Ends ends) const;
  void add_pairs(Index first, Index count, Index left, Index right, const double* weights,
                 MatrixRef out) const;

  Index rows_;
  Indices columns_, starts_;
  Matrix storage_;  // of the entries, by row and then by place; a matrix for its huge pages
};

}  // namespace bisector
