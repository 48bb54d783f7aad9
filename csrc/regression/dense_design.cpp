#include "regression/dense_design.hpp"

#include <stdexcept>

#include "linalg/product.hpp"

namespace bisector {

namespace {

// Up to this size each thread has a Gram matrix of its own; beyond it they share the work on one.
constexpr Index kPrivateGram = 400;

class DenseColumns : public Columns {
 public:
  DenseColumns(const View& x, const Vector& centres, const Vector& scales, const Indices& columns)
      : ones_(!columns.empty() && columns[0] == 0), x_(x) {
    for (Index i = ones_; i < length(columns); ++i) {
      if (columns[i] < 1 || columns[i] > x.cols.size)
        throw std::out_of_range("no such column, or ones not first");
      picked_.push_back(columns[i] - 1);
    }
    centres_ = centres(picked_), scales_ = scales(picked_);
    const auto gap = [](Index a, Index b) { return b != a + 1; };
    if (!picked_.empty() && std::adjacent_find(picked_.begin(), picked_.end(), gap) == picked_.end()) {
      x_ = column_range(x, picked_[0], length(picked_));
    } else {
      x_ = pick_columns(x, picked_);
    }
    x_.cols.shift = centres_.data(), x_.cols.scale = scales_.data();
  }

  Index size() const override { return ones_ + x_.cols.size; }

  void times(Index first, const ConstMatrixRef& coefficients, MatrixRef out,
             Precision precision) const override {
    if (ones_) out.rowwise() = coefficients.row(0);
    multiply(row_range(x_, first, out.rows()), view(coefficients.bottomRows(x_.cols.size)), out,
             {1.0, ones_ == 1, precision});
  }

  void add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out,
                            Precision precision) const override {
    if (ones_) out.row(0) += values.colwise().sum();
    multiply_add(transposed(row_range(x_, first, values.rows())), view(values), out.bottomRows(x_.cols.size),
                 1.0, precision);
  }

  Matrix gram(const ConstVectorRef& weights, Precision precision) const override {
    const Index rows = x_.rows.size, inner = x_.cols.size;
    const auto add_rows = [&](Index slice, Index slice_rows, Matrix& sum) {
      in_blocks(slice, slice_rows, 1000, [&](Index first, Index count) {
        if (ones_) add_transposed_times(first, weights.segment(first, count), sum.col(0), precision);
        const Vector roots = weights.segment(first, count).cwiseSqrt();
        View weighted = row_range(x_, first, count);
        weighted.rows.scale = roots.data();
        add_outer(transposed(weighted), sum.bottomRightCorner(inner, inner), 1.0, precision);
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
  View x_;
  Indices picked_;
  Vector centres_, scales_;
};

}  // namespace

DenseDesign::DenseDesign(const View& x, Vector centres, const Vector& spreads)
    : x_(x), centres_(std::move(centres)), scales_(spreads.cwiseInverse()) {
  if (centres_.size() != x.cols.size || scales_.size() != x.cols.size) {
    throw std::invalid_argument("each column needs one centre and one spread");
  }
}

std::unique_ptr<Columns> DenseDesign::select(const Indices& columns) const {
  return std::make_unique<DenseColumns>(x_, centres_, scales_, columns);
}

Matrix column_moments(const View& x, const ConstVectorRef& weights) {
  using Strided = Eigen::Map<const Array, 0, Eigen::InnerStride<>>;
  using Contiguous = Eigen::Map<const Array>;
  const Index cols = x.cols.size;
  const auto row = [&](Index i) {
    return Strided(x.data + i * x.rows.stride, cols, Eigen::InnerStride<>(x.cols.stride));
  };
  // Sums are taken about the heaviest row, so that a large mean does not swamp the variance.
  Index heaviest = 0;
  weights.maxCoeff(&heaviest);
  const Array origin = row(heaviest);
  Matrix moments = sum_over_rows(x.rows.size, cols, 2, [&](Index slice, Index rows, Matrix& sum) {
    Array centred;
    in_blocks(slice, rows, 2048, [&](Index first, Index count) {
      for (Index j = 0; j < cols && x.rows.stride == 1; ++j) {
        const auto column = Contiguous(x.data + first + j * x.cols.stride, count) - origin[j];
        sum(j, 0) += (column * weights.segment(first, count).array()).sum();
        sum(j, 1) += (column.square() * weights.segment(first, count).array()).sum();
      }
      for (Index i = first; i < first + count && x.rows.stride != 1; ++i) {
        centred = row(i) - origin;
        sum.col(0).array() += weights[i] * centred;
        sum.col(1).array() += weights[i] * centred.square();
      }
    });
  });
  moments /= weights.sum();
  moments.col(1) -= moments.col(0).cwiseAbs2();
  moments.col(0).array() += origin;
  return moments;
}

}  // namespace bisector
