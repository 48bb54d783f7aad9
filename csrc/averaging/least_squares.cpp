#include "averaging/least_squares.hpp"

#include <cmath>
#include <stdexcept>

#include "linalg/product.hpp"

namespace bisector::averaging {

namespace {

// The state is the weighted residuals, and then their sum. That is 0, unless centring was put off.
class OnRows : public LeastSquares {
 public:
  OnRows(Index count, Index cols, const Vector& centres, const Vector& spreads, Rows rows)
      : weights_(std::move(rows.weights)),
        inverse_weights_(weights_.cwiseInverse()),
        scales_(spreads.cwiseInverse()),
        centres_(centres),
        total_(weights_.sum()),
        intercept_(rows.intercept) {
    if (weights_.size() != count || rows.weighted_response.size() != count || centres.size() != cols ||
        spreads.size() != cols) {
      throw std::invalid_argument("the parts of a least-squares problem do not fit together");
    }
    origin.setZero(count + 1), diagonal.resize(cols), means.setZero(cols);
    origin.head(count) = rows.weighted_response;
  }

  Squares squares(const Vector& state, const Vector&) const override {
    const Index n = weights_.size();
    const auto residuals = state.head(n).array();
    const auto weights = inverse_weights_.array();
    const auto fitted = origin.head(n).array() - residuals;
    const double shift = square(state[n]) / total_;
    return {(fitted.square() * weights).sum() - shift, (fitted * residuals * weights).sum() + shift,
            (residuals.square() * weights).sum() - shift};
  }

 protected:
  // From the column's weighted sum and sum of squares about its centre.
  void settle(Index j, double sum, double squares) {
    const double shift = intercept_ ? sum / total_ : 0;
    centres_[j] += shift, means[j] = shift * scales_[j];
    diagonal[j] = std::max(0.0, squares - shift * sum) * square(scales_[j]);
  }

  const Vector weights_, inverse_weights_, scales_;
  Vector centres_;
  const double total_;
  const bool intercept_;
};

class OnDense : public OnRows {
 public:
  OnDense(const DenseColumns& x, const Vector& centres, const Vector& spreads, Rows rows)
      : OnRows(x.rows, x.cols, centres, spreads, std::move(rows)), x_(x) {
    parallel_runs(x.cols, 1 + (1 << 18) / x.rows, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        double sums[2];
        x.kernels->sums(x.rows, at(j), centres_[j], weights_.data(), sums);
        settle(j, sums[0], sums[1]);
      }
    });
  }

  double slope(Index j, const Vector& state) const override {
    const char* next = at(std::min(j + 1 + 2048 / (x_.rows * x_.kernels->value_bytes), x_.cols - 1));
    return scales_[j] * x_.kernels->dot(x_.rows, at(j), centres_[j], state.data(), next);
  }

  void move(Index j, double amount, Vector& state) const override {
    x_.kernels->add(x_.rows, at(j), centres_[j], -amount * scales_[j], weights_.data(), state.data());
  }

  Matrix gram(const Indices& columns) const override {
    const Vector roots = weights_.cwiseSqrt();
    Matrix result = Matrix::Zero(length(columns), length(columns)), block;
    constexpr Index kBlockRows = 1024;
    for (Index first = 0; first < x_.rows; first += kBlockRows) {
      block.setZero(std::min(kBlockRows, x_.rows - first), length(columns));
      for (Index i = 0; i < length(columns); ++i) {
        const Index j = columns[i];
        x_.kernels->add(block.rows(), at(j) + first * x_.kernels->value_bytes, centres_[j], scales_[j],
                        roots.data() + first, block.col(i).data());
      }
      add_outer(transposed(view(block)), result);
    }
    mirror_lower(result);
    return result;
  }

  Index affordable_block(Index slopes) const override { return Index(std::sqrt(slopes)); }

 private:
  const char* at(Index column) const { return x_.data + column * x_.stride; }

  const DenseColumns x_;
};

// A move leaves out the column's centre, which would touch every row. No slope depends on that shift.
class OnSparse : public OnRows {
 public:
  OnSparse(const SparseMatrix& x, const Vector& centres, const Vector& spreads, Rows rows)
      : OnRows(x.rows, x.cols, centres, spreads, std::move(rows)), x_(x) {
    parallel_runs(x.cols, 4096, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        double sum = 0, squares = 0, blank = total_;
        for (Index i = x.starts[j]; i < x.starts[j + 1]; ++i) {
          const double weight = weights_[x.row_of[i]], value = x.values[i] - centres_[j];
          sum += weight * value, squares += weight * value * value, blank -= weight;
        }
        if (x.starts[j + 1] - x.starts[j] == x.rows) blank = 0;
        settle(j, sum - blank * centres_[j], squares + blank * square(centres_[j]));
      }
    });
  }

  double slope(Index j, const Vector& state) const override {
    double sum = -centres_[j] * state[x_.rows];
    for (Index i = x_.starts[j]; i < x_.starts[j + 1]; ++i) sum += x_.values[i] * state[x_.row_of[i]];
    return scales_[j] * sum;
  }

  void move(Index j, double amount, Vector& state) const override {
    amount *= scales_[j];
    for (Index i = x_.starts[j]; i < x_.starts[j + 1]; ++i)
      state[x_.row_of[i]] -= amount * x_.values[i] * weights_[x_.row_of[i]];
    state[x_.rows] -= amount * centres_[j] * total_;
  }

  Matrix gram(const Indices& columns) const override {
    Matrix result(length(columns), length(columns));
    Vector state = Vector::Zero(origin.size());
    for (Index a = 0; a < length(columns); ++a) {
      const Index j = columns[a];
      move(j, -1, state);
      for (Index b = a; b < length(columns); ++b) result(a, b) = result(b, a) = slope(columns[b], state);
      for (Index i = x_.starts[j]; i < x_.starts[j + 1]; ++i) state[x_.row_of[i]] = 0;
      state[x_.rows] = 0;
    }
    return result;
  }

  Index affordable_block(Index slopes) const override { return Index(std::sqrt(slopes) / 4); }

 private:
  const SparseMatrix x_;
};

// The state is every column's slope.
class OnSums : public LeastSquares {
 public:
  OnSums(const ConstMatrixRef& gram, Vector cross, double total, Vector column_means)
      : gram_(gram), ones_(Vector::Ones(cross.size())), total_(total) {
    if (gram.rows() != cross.size() || gram.cols() != cross.size() || column_means.size() != cross.size())
      throw std::invalid_argument("the sums do not fit together");
    origin = std::move(cross), diagonal = gram.diagonal().cwiseMax(0), means = std::move(column_means);
  }

  double slope(Index j, const Vector& state) const override { return state[j]; }

  void move(Index j, double amount, Vector& state) const override {
    add_(state.size(), gram_.col(j).data(), 0, -amount, ones_.data(), state.data());
  }

  Matrix gram(const Indices& columns) const override { return gram_(columns, columns); }

  Squares squares(const Vector& state, const Vector& theta) const override {
    const double fitted = theta.dot(origin - state), cross = theta.dot(state);
    return {fitted, cross, total_ - fitted - 2 * cross};
  }

  Index affordable_block(Index slopes) const override { return Index(12 * std::cbrt(slopes)); }

 private:
  const ConstMatrixRef gram_;
  const Vector ones_;
  const double total_;
  const decltype(ColumnKernels::add) add_ = kernels().doubles.add;
};

}  // namespace

std::shared_ptr<LeastSquares> on_rows(const DenseColumns& x, const Vector& centres, const Vector& spreads,
                                      Rows rows) {
  return std::make_shared<OnDense>(x, centres, spreads, std::move(rows));
}

std::shared_ptr<LeastSquares> on_rows(const SparseMatrix& x, const Vector& centres, const Vector& spreads,
                                      Rows rows) {
  return std::make_shared<OnSparse>(x, centres, spreads, std::move(rows));
}

std::shared_ptr<LeastSquares> on_sums(const ConstMatrixRef& gram, Vector cross, double total, Vector means) {
  return std::make_shared<OnSums>(gram, std::move(cross), total, std::move(means));
}

}  // namespace bisector::averaging
