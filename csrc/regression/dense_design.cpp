#include "regression/dense_design.hpp"

#include <stdexcept>

#include "linalg/product.hpp"

namespace bisector {

namespace {

// Up to this size each thread has a Gram matrix of its own; beyond it they share the work on one.
constexpr Index kPrivateGram = 400;

class DenseColumns : public Columns {
 public:
  DenseColumns(const DenseMatrix& x, const Vector& centres, const Vector& scales, const Indices& columns)
      : ones_(!columns.empty() && columns[0] == 0), x_(x) {
    for (Index i = ones_; i < length(columns); ++i) {
      if (columns[i] < 1 || columns[i] > x.layout.cols.size)
        throw std::out_of_range("no such column, or ones not first");
      picked_.push_back(columns[i] - 1);
    }
    centres_ = centres(picked_), scales_ = scales(picked_);
    const auto gap = [](Index a, Index b) { return b != a + 1; };
    const bool adjacent =
        !picked_.empty() && std::adjacent_find(picked_.begin(), picked_.end(), gap) == picked_.end();
    x_.layout.cols = {length(picked_), x.layout.cols.stride, adjacent ? nullptr : picked_.data(),
                      centres_.data(), scales_.data()};
    if (adjacent && x.reader) x_.bytes += picked_[0] * x.layout.cols.stride;
    if (adjacent && !x.reader) x_.layout.data += picked_[0] * x.layout.cols.stride;
  }

  Index size() const override { return ones_ + length(picked_); }

  void times(Index first, const ConstMatrixRef& coefficients, MatrixRef out,
             Precision precision) const override {
    if (ones_) out.rowwise() = coefficients.row(0);
    x_.visit_tiles(first, out.rows(), [&](const View& tile, Index start, Index count, Index column) {
      multiply(tile, view(coefficients.middleRows(ones_ + column, tile.cols.size)),
               out.middleRows(start - first, count), {1.0, ones_ + column > 0, precision});
    });
  }

  void add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out,
                            Precision precision) const override {
    if (ones_) out.row(0) += values.colwise().sum();
    x_.visit_tiles(first, values.rows(), [&](const View& tile, Index start, Index count, Index column) {
      multiply_add(transposed(tile), view(values.middleRows(start - first, count)),
                   out.middleRows(ones_ + column, tile.cols.size), 1.0, precision);
    });
  }

  Matrix gram(const ConstVectorRef& weights, Precision precision) const override {
    const Index rows = x_.layout.rows.size, inner = length(picked_);
    const auto add_rows = [&](Index slice, Index slice_rows, Matrix& sum) {
      in_blocks(slice, slice_rows, 1000, [&](Index start, Index size) {
        x_.visit_rows(start, size, size, [&](View block, Index first, Index count) {
          if (ones_) {
            sum(0, 0) += weights.segment(first, count).sum();
            multiply_add(transposed(block), view(weights.segment(first, count)), sum.col(0).tail(inner), 1.0,
                         precision);
          }
          const Vector roots = weights.segment(first, count).cwiseSqrt();
          block.rows.scale = roots.data();
          add_outer(transposed(block), sum.bottomRightCorner(inner, inner), 1.0, precision);
        });
      });
    };
    if (size() <= kPrivateGram) return sum_over_rows(rows, size(), size(), add_rows);
    Matrix sum = large_matrix(size(), size());
    parallel_runs(size(), 64, [&](Index first, Index count) { sum.middleCols(first, count).setZero(); });
    add_rows(0, rows, sum);
    return sum;
  }

 private:
  const Index ones_;
  DenseMatrix x_;
  Indices picked_;
  Vector centres_, scales_;
};

}  // namespace

DenseDesign::DenseDesign(const DenseMatrix& x, Vector centres, const Vector& spreads)
    : x_(x), centres_(std::move(centres)), scales_(spreads.cwiseInverse()) {
  if (centres_.size() != cols() - 1 || scales_.size() != cols() - 1) {
    throw std::invalid_argument("each column needs one centre and one spread");
  }
}

std::unique_ptr<Columns> DenseDesign::select(const Indices& columns) const {
  return std::make_unique<DenseColumns>(x_, centres_, scales_, columns);
}

}  // namespace bisector
