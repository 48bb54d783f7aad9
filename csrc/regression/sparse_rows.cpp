#include "regression/sparse_rows.hpp"

#include <cmath>

#include "linalg/product.hpp"
#include "regression/design.hpp"

namespace bisector {

namespace {

constexpr Index kTileRows = 4096, kPrivateGram = 400, kCachedSums = 1 << 19;

}  // namespace

// A counting sort by row, in tiles of rows that stay in the cache.
SparseRows::SparseRows(const SparseMatrix& x, const Vector& spreads, Indices columns, Matrix spare)
    : rows_(x.rows), columns_(std::move(columns)), starts_(rows_ + 2), storage_(std::move(spare)) {
  const auto for_entries = [&](auto visit) {
    parallel_runs(rows_, std::max(kTileRows, 2 * length(columns_)), [&](Index top, Index count) {
      for (Index place = 0; place < length(columns_); ++place) {
        const Index j = columns_[place];
        if (j < 0) continue;
        const std::int32_t* end = x.row_of + x.starts[j + 1];
        const double scale = 1 / spreads[j];
        for (auto row = std::lower_bound(x.row_of + x.starts[j], end, top); row < end && *row < top + count;
             ++row) {
          visit(Entry{*row, std::int32_t(place), x.values[row - x.row_of] * scale});
        }
      }
    });
  };
  for_entries([&](Entry entry) { ++starts_[entry.row + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  Entry* entries = reserve(starts_.back());
  for_entries([&](Entry entry) { entries[starts_[entry.row + 1]++] = entry; });
}

// Two passes in storage order, with no branch that depends on an entry.
SparseRows::SparseRows(const SparseRows& wider, Indices columns, Matrix spare)
    : rows_(wider.rows_), columns_(std::move(columns)), starts_(rows_ + 2), storage_(std::move(spare)) {
  const Indices places = *wider.places_in(columns_);
  const auto stays = [&](const Entry& entry) { return places[entry.place] >= 0; };
  parallel_runs(rows_, kTileRows, [&](Index top, Index count) {
    for (Index row = top; row < top + count; ++row) {
      starts_[row + 1] = std::count_if(wider.entries(row), wider.entries(row + 1), stays);
    }
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  // Room for more costs nothing until it is used, and makes it a better spare.
  Entry* entries = reserve(storage_.cols() < starts_.back() ? wider.starts_.back() : 0);
  parallel_runs(rows_, kTileRows, [&](Index top, Index count) {
    Entry *next = entries + starts_[top], *end = entries + starts_[top + count];
    for (const Entry* entry = wider.entries(top); next < end; ++entry) {
      *next = {entry->row, std::int32_t(places[entry->place]), entry->value};
      next += stays(*entry);
    }
  });
}

std::optional<Indices> SparseRows::places_in(const Indices& columns) const {
  Indices places(length(columns_), -1);
  auto next = columns_.begin();
  for (Index place = 0; place < length(columns); ++place) {
    if (columns[place] < 0) continue;
    next = std::find(next, columns_.end(), columns[place]);
    if (next == columns_.end()) return std::nullopt;
    places[next++ - columns_.begin()] = place;
  }
  return places;
}

SparseRows::Entry* SparseRows::reserve(Index count) {
  if (storage_.cols() < count) storage_ = fresh_matrix(sizeof(Entry) / sizeof(double), count);
  return reinterpret_cast<Entry*>(storage_.data());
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
  if (starts_.back() <= 4 * rows_) {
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

// A large result is split into stripes of columns that stay in the cache while the rows stream past.
void SparseRows::add_gram(const ConstVectorRef& weights, MatrixRef out) const {
  const Index size = out.rows();
  if (size <= kPrivateGram) {
    out += sum_over_rows(rows_, size, size, [&](Index first, Index count, Matrix& sum) {
      add_pairs(first, count, 0, size, weights.data(), sum);
    });
    return;
  }
  // Each stripe scans every row, which pays only if rows are long. No sum's order depends on the stripes.
  const Index cached = std::min(divide_up(size * size / 2, kCachedSums), 1 + starts_.back() / (4 * rows_));
  const Index stripes = available_threads() * divide_up(cached, available_threads());
  const auto edge = [&](Index stripe) { return Index(size * (1 - std::sqrt(1 - double(stripe) / stripes))); };
  parallel_for(stripes, [&](Index stripe) {
    in_blocks(0, rows_, 1 << 14, [&](Index first, Index count) {
      add_pairs(first, count, edge(stripe), edge(stripe + 1), weights.data(), out);
    });
  });
}

// These rows' part of the Gram matrix's columns from `left` up to `right`.
void SparseRows::add_pairs(Index first, Index count, Index left, Index right, const double* weights,
                           MatrixRef out) const {
  for (Index row = first; row < first + count; ++row) {
    const Entry *a = entries(row), *end = entries(row + 1);
    if (left > 0) a += std::count_if(a, end, [=](const Entry& entry) { return entry.place < left; });
    for (; a < end && a->place < right; ++a) {
      double* column = out.col(a->place).data();
      const double factor = weights[row] * a->value;
      for (const Entry* b = a; b < end; ++b) column[b->place] += factor * b->value;
    }
  }
}

}  // namespace bisector
