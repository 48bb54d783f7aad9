#include "regression/sparse_rows.hpp"

#include "linalg/product.hpp"
#include "regression/design.hpp"

namespace bisector {

namespace {

constexpr Index kTileRows = 4096, kPrivateGram = 400, kLookAhead = 6, kGramTile = 16384;

}  // namespace

template <class Visit>
void SparseRows::visit_tile(Index top, Index count, Visit visit) const {
  for (Index place : filled_) {
    const Index j = columns_[place];
    const std::int32_t* end = x_.row_of + x_.starts[j + 1];
    for (auto row = std::lower_bound(x_.row_of + x_.starts[j], end, top); row < end && *row < top + count;
         ++row) {
      visit(Entry{*row, std::int32_t(place), x_.values[row - x_.row_of] * scales_[place]});
    }
  }
}

// A counting sort by row, in tiles of rows that stay in the cache.
SparseRows::SparseRows(const SparseMatrix& x, const Vector& spreads, Indices columns, Matrix spare)
    : x_(x),
      columns_(std::move(columns)),
      scales_(length(columns_)),
      starts_(x.rows + 2),
      storage_(std::move(spare)) {
  for (Index place = 0; place < length(columns_); ++place) {
    if (columns_[place] >= 0) filled_.push_back(place), scales_[place] = 1 / spreads[columns_[place]];
  }
  const auto for_entries = [&](auto visit) {
    parallel_runs(x.rows, std::max(kTileRows, 2 * length(filled_)),
                  [&](Index top, Index count) { visit_tile(top, count, visit); });
  };
  for_entries([&](Entry entry) { ++starts_[entry.row + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  if (storage_.cols() < starts_.back())
    storage_ = large_matrix(sizeof(Entry) / sizeof(double), starts_.back());
  Entry* entries = reinterpret_cast<Entry*>(storage_.data());
  for_entries([&](Entry entry) { entries[starts_[entry.row + 1]++] = entry; });
}

// Each row's sums stay in registers.
template <int kWidth>
void SparseRows::add_row_sums(Index first, const ConstMatrixRef& coefficients, MatrixRef out) const {
  using Sums = Eigen::Matrix<double, kWidth, 1>;
  Eigen::Matrix<double, kWidth, Eigen::Dynamic> factors(kWidth, coefficients.rows());
  factors.topRows(out.cols()) = coefficients.transpose();
  factors.bottomRows(kWidth - out.cols()).setZero();
  for (Index i = 0; i < out.rows(); ++i) {
    Sums sums = Sums::Zero();
    std::for_each(entries(first + i), entries(first + i + 1),
                  [&](const Entry& entry) { sums += entry.value * factors.col(entry.place); });
    for (Index j = 0; j < (kWidth == 1 ? 1 : out.cols()); ++j) out(i, j) += sums[j];
  }
}

// out.row(to) += value * in.row(from) for these rows' entries, where ends(entry) is (from, to).
template <class Ends>
void SparseRows::scatter(Index first, Index count, const ConstMatrixRef& in, MatrixRef out, Ends ends) const {
  const auto add_columns = [&](Index k, auto width) {
    const double* source = in.col(k).data();
    double* target = out.col(k).data();
    const Index in_stride = in.outerStride(), out_stride = out.outerStride();
    std::for_each(entries(first), entries(first + count), [&](Entry entry) {
      const auto [from, to] = ends(entry);
      for (Index j = 0; j < width; ++j)
        target[to + j * out_stride] += entry.value * source[from + j * in_stride];
    });
  };
  Index k = 0;  // a few columns at once keep one sum from waiting for the last
  for (; k + 4 <= out.cols(); k += 4) add_columns(k, std::integral_constant<Index, 4>());
  for (; k < out.cols(); ++k) add_columns(k, std::integral_constant<Index, 1>());
}

void SparseRows::add_times(Index first, const ConstMatrixRef& coefficients, MatrixRef out) const {
  constexpr Index kWidest = 12;
  if (starts_.back() <= 4 * x_.rows) {
    return scatter(first, out.rows(), coefficients, out,
                   [=](Entry e) { return std::pair(e.place, e.row - first); });
  }
  for (Index k = 0; k < out.cols(); k += kWidest) {
    const Index width = std::min(kWidest, out.cols() - k);
    const auto add = width == 1   ? &SparseRows::add_row_sums<1>
                     : width <= 4 ? &SparseRows::add_row_sums<4>
                                  : &SparseRows::add_row_sums<kWidest>;
    (this->*add)(first, coefficients.middleCols(k, width), out.middleCols(k, width));
  }
}

void SparseRows::add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out) const {
  scatter(first, values.rows(), values, out, [=](Entry e) { return std::pair(e.row - first, e.place); });
}

// A large result does not fit in the cache. So a tile of rows stays there, and serves each column in turn.
void SparseRows::add_gram(const ConstVectorRef& weights, MatrixRef out) const {
  if (out.rows() <= kPrivateGram) {
    out = gram_by_rows(weights);
    return;
  }
  Indices next;
  for (Index place : filled_) next.push_back(x_.starts[columns_[place]]);
  for (Index top = 0; top < x_.rows; top += kGramTile) {
    parallel_runs(length(filled_), 32, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        add_to_column(filled_[i], next[i], top + kGramTile, weights.data(), out.col(filled_[i]).data());
      }
    });
  }
}

Matrix SparseRows::gram_by_rows(const ConstVectorRef& weights) const {
  const Index size = length(columns_);
  return sum_over_rows(x_.rows, size, size, [&](Index slice, Index rows, Matrix& sum) {
    for (Index row = slice; row < slice + rows; ++row) {
      const Entry* end = entries(row + 1);
      for (const Entry* a = entries(row); a < end; ++a) {
        double* column = sum.col(a->place).data();
        const double factor = weights[row] * a->value;
        for (const Entry* b = a; b < end; ++b) column[b->place] += factor * b->value;
      }
    }
  });
}

// Takes the column's entries from `next` on, up to a row.
void SparseRows::add_to_column(Index place, Index& next, Index end_row, const double* weights,
                               double* column) const {
  const Index last = x_.starts[columns_[place] + 1] - 1;
  for (Index i = place; i < length(columns_); i += 8) __builtin_prefetch(column + i, 1, 2);
  for (; next <= last && x_.row_of[next] < end_row; ++next) {
    const Entry* ahead = entries(x_.row_of[std::min(next + kLookAhead, last)] + 1);
    for (Index line = 0; line < 4; ++line) __builtin_prefetch(ahead - 1 - 4 * line, 0, 2);
    const double factor = weights[x_.row_of[next]] * x_.values[next] * scales_[place];
    const Entry* entry = entries(x_.row_of[next] + 1);
    do {
      --entry;
      column[entry->place] += factor * entry->value;
    } while (entry->place != place);
  }
}

}  // namespace bisector
