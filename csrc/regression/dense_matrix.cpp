#include "regression/dense_matrix.hpp"

#include <stdexcept>

namespace bisector {

DenseMatrix DenseMatrix::some_columns(Index first, Index most) const {
  DenseMatrix part = *this;
  Axis& cols = part.layout.cols;
  cols.size = std::min(most, cols.size - first);
  if (cols.pick) cols.pick += first;
  if (!cols.pick && reader) part.bytes += first * cols.stride;
  if (cols.shift) cols.shift += first;
  if (cols.scale) cols.scale += first;
  return part;
}

View DenseMatrix::convert(Index first, Index count, Vector& buffer) const {
  Axis rows = layout.rows;
  const Axis& cols = layout.cols;
  rows.size = count;
  if (rows.pick) rows.pick += first;
  const char* start = rows.pick ? bytes : bytes + first * rows.stride;
  const bool by_column = is_by_column();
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

void add_moments(const View& x, const ConstVectorRef& weights, const ConstVectorRef& origin, MatrixRef sum) {
  for (Index j = 0; j < x.cols.size && x.rows.stride == 1; ++j) {
    const auto column = Eigen::Map<const Array>(x.data + j * x.cols.stride, x.rows.size) - origin[j];
    sum(j, 0) += (column * weights.array()).sum();
    sum(j, 1) += (column.square() * weights.array()).sum();
  }
  for (Index i = 0; i < x.rows.size && x.rows.stride != 1; ++i) {
    const auto centred = row_of(x, i) - origin.array();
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
      x.visit_tiles(start, size, [&](const View& tile, Index first, Index count, Index column) {
        const Index width = tile.cols.size;
        add_moments(tile, weights.segment(first, count), origin.segment(column, width),
                    sum.middleRows(column, width));
      });
    });
  });
  moments /= weights.sum();
  moments.col(1) -= moments.col(0).cwiseAbs2();
  moments.col(0).array() += origin;
  return moments;
}

Vector fourth_powers(const DenseMatrix& x, const ConstVectorRef& weights, const Array& centres,
                     const Array& spreads) {
  const Index rows = x.layout.rows.size, cols = x.layout.cols.size;
  if (weights.size() != rows || centres.size() != cols || spreads.size() != cols)
    throw std::invalid_argument("each row needs a weight, and each column a centre and a spread");
  const Array scales = spreads.inverse();
  return sum_over_rows(rows, cols, 1, [&](Index slice, Index slice_rows, Matrix& sum) {
    x.visit_tiles(slice, slice_rows, [&](const View& tile, Index first, Index count, Index column) {
      const Index width = tile.cols.size;
      for (Index j = column; j < column + width && tile.rows.stride == 1; ++j) {
        const Eigen::Map<const Array> values(tile.data + (j - column) * tile.cols.stride, count);
        sum(j) +=
            (((values - centres[j]) * scales[j]).square().square() * weights.segment(first, count).array())
                .sum();
      }
      for (Index i = 0; i < count && tile.rows.stride != 1; ++i) {
        const auto values =
            (row_of(tile, i) - centres.segment(column, width)) * scales.segment(column, width);
        sum.col(0).segment(column, width).array() += weights[first + i] * values.square().square();
      }
    });
  });
}

}  // namespace bisector
