#pragma once

// A design matrix, however it is stored. Its column 0 is all ones.

#include <memory>
#include <optional>

#include "linalg/types.hpp"

namespace bisector {

// Some columns of a design. The products cover the rows from `first` on, as many as their argument has.
class Columns {
 public:
  virtual ~Columns() = default;

  virtual Index size() const = 0;
  // out = X * coefficients
  virtual void times(Index first, const ConstMatrixRef& coefficients, MatrixRef out,
                     Precision precision) const = 0;
  // out += X' * values
  virtual void add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out,
                                    Precision precision) const = 0;
  // The lower triangle of X' diag(weights) X, over all rows. No weight is negative.
  virtual Matrix gram(const ConstVectorRef& weights, Precision precision) const = 0;
};

class Design {
 public:
  virtual ~Design() = default;

  virtual Index rows() const = 0;
  virtual Index cols() const = 0;
  // Column 0, if it is among them, comes first. The design must outlive the result.
  virtual std::unique_ptr<Columns> select(const Indices& columns) const = 0;

  // Optional, where columns fill different rows: roughly the diagonal of X' diag(weights) X.
  virtual std::optional<Vector> rough_squares(const Indices& /*columns*/,
                                              const ConstVectorRef& /*weights*/) const {
    return std::nullopt;
  }

  // Optional, as a pair. In order, the rows in which these columns store nothing, if there may be many.
  virtual Indices blank_rows(const Indices& /*columns*/) const { return {}; }
  // A design that stands alone, of rows that include all but blank ones. Only these columns stay valid.
  virtual std::shared_ptr<const Design> part(const Indices& /*rows*/, const Indices& /*columns*/) const {
    return nullptr;
  }
};

// Splits rows into equal slices for the threads, each of which needs an accumulator of the given size.
Index rows_per_slice(Index rows, Index accumulator_size);

// Adds up task(first, count, sum) over slices of rows, in an order that no thread count changes.
template <class Task>
Matrix sum_over_rows(Index rows, Index sum_rows, Index sum_cols, Task task) {
  const Index run = rows_per_slice(rows, sum_rows * sum_cols);
  std::vector<Matrix> sums(std::max<Index>(1, divide_up(rows, run)), Matrix::Zero(sum_rows, sum_cols));
  parallel_runs(rows, run, [&](Index first, Index count) { task(first, count, sums[first / run]); });
  for (Index i = 1; i < length(sums); ++i) sums[0] += sums[i];
  return std::move(sums[0]);
}

// Calls visit(first, count) on blocks of a slice that are small enough to stay in the cache.
template <class Visit>
void in_blocks(Index first, Index count, Index block, Visit visit) {
  block = 48 * divide_up(count, 48 * divide_up(count, block));
  for (Index start = first; start < first + count; start += block) {
    visit(start, std::min(block, first + count - start));
    checkpoint();
  }
}

// X * coefficients and X' * values, over all rows.
Matrix times(const Design& design, const Indices& columns, const ConstMatrixRef& coefficients,
             Precision precision = Precision::kDouble);
Matrix transposed_times(const Design& design, const Indices& columns, const ConstMatrixRef& values,
                        Precision precision = Precision::kDouble);

}  // namespace bisector
