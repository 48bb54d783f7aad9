#include "regression/dense_matrix.hpp"

#include <stdexcept>

namespace bisector {

View DenseMatrix::convert(Index first, Index count, Vector& buffer) const {
  Axis rows = layout.rows;
  const Axis& cols = layout.cols;
  rows.size = count;
  if (rows.pick) rows.pick += first;
  const char* start = rows.pick ? bytes : bytes + first * rows.stride;
  const bool by_column = std::abs(rows.stride) <= std::abs(cols.stride);
  const Axis &along = by_column ? rows : cols, &across = by_column ? cols : rows;
  if (buffer.size() < count * cols.size) buffer.resize(count * cols.size);
  parallel_runs(across.size, 1 + (1 << 17) / (1 + along.size), [&](Index first_line, Index lines) {
    for (Index i = first_line; i < first_line + lines; ++i) {
      reader(start + (across.pick ? across.pick[i] : i) * across.stride, along,
             buffer.data() + i * along.size);
    }
  });
  return {buffer.data(),
          {count, by_column ? 1 : cols.size, nullptr, nullptr, nullptr},
          {cols.size, by_column ? count : 1, nullptr, cols.shift, cols.scale}};
}

namespace {

auto row_of(const View& x, Index i) {
  return Eigen::Map<const Array, 0, Eigen::InnerStride<>>(x.data + i * x.rows.stride, x.cols.size,
                                                          Eigen::InnerStride<>(x.cols.stride));
}

void add_moments(const View& x, const ConstVectorRef& weights, const Array& origin, Matrix& sum) {
  for (Index j = 0; j < x.cols.size && x.rows.stride == 1; ++j) {
    const auto column = Eigen::Map<const Array>(x.data + j * x.cols.stride, x.rows.size) - origin[j];
    sum(j, 0) += (column * weights.array()).sum();
    sum(j, 1) += (column.square() * weights.array()).sum();
  }
  for (Index i = 0; i < x.rows.size && x.rows.stride != 1; ++i) {
    const auto centred = row_of(x, i) - origin;
    sum.col(0).array() += weights[i] * centred;
    sum.col(1).array() += weights[i] * centred.square();
  }
}

}  // namespace

Matrix column_moments(const DenseMatrix& x, const ConstVectorRef& weights) {
  const Index rows = x.layout.rows.size;
  if (rows == 0 || weights.size() != rows) throw std::invalid_argument("each row needs one weight");
  // Sums are taken about the heaviest row, so that a large mean does not swamp the variance.
  Index heaviest = 0;
  weights.maxCoeff(&heaviest);
  Array origin;
  x.visit_rows(heaviest, 1, 1, [&](const View& row, Index, Index) { origin = row_of(row, 0); });
  Matrix moments = sum_over_rows(rows, origin.size(), 2, [&](Index slice, Index slice_rows, Matrix& sum) {
    in_blocks(slice, slice_rows, 2048, [&](Index start, Index size) {
      x.visit_rows(start, size, 240, [&](const View& block, Index first, Index count) {
        add_moments(block, weights.segment(first, count), origin, sum);
      });
    });
  });
  moments /= weights.sum();
  moments.col(1) -= moments.col(0).cwiseAbs2();
  moments.col(0).array() += origin;
  return moments;
}

}  // namespace bisector
