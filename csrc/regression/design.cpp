#include "regression/design.hpp"

#include "linalg/product.hpp"

namespace bisector {

Index rows_per_slice(Index rows, Index accumulator_size) {
  constexpr Index kAllAccumulators = 1 << 20, kLeastRows = 512;
  const Index wanted = std::clamp<Index>(kAllAccumulators / std::max<Index>(accumulator_size, 1), 4, 64);
  Index slices = 1;
  while (2 * slices <= wanted && rows / (2 * slices) >= kLeastRows * (slices < 8 ? 1 : 4)) slices *= 2;
  return std::max<Index>(48, 48 * divide_up(rows, 48 * slices));
}

Matrix times(const Design& design, const Indices& columns, const ConstMatrixRef& coefficients,
             Precision precision) {
  const std::unique_ptr<Columns> selected = design.select(columns);
  Matrix result = large_matrix(design.rows(), coefficients.cols());
  parallel_runs(design.rows(), rows_per_slice(design.rows(), 1), [&](Index slice, Index rows) {
    in_blocks(slice, rows, coefficients.cols() == 1 ? 2048 : 480, [&](Index first, Index count) {
      selected->times(first, coefficients, result.middleRows(first, count), precision);
    });
  });
  return result;
}

Matrix transposed_times(const Design& design, const Indices& columns, const ConstMatrixRef& values,
                        Precision precision) {
  const std::unique_ptr<Columns> selected = design.select(columns);
  return sum_over_rows(
      design.rows(), length(columns), values.cols(), [&](Index first, Index count, Matrix& sum) {
        selected->add_transposed_times(first, values.middleRows(first, count), sum, precision);
      });
}

}  // namespace bisector
