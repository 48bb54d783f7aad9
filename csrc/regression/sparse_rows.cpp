#include "regression/sparse_rows.hpp"

#include <cmath>

#include "linalg/product.hpp"
#include "regression/design.hpp"

namespace bisector {

namespace {

constexpr Index kTileRows = 4096, kShortRow = 4, kPrivateGram = 400, kCachedSums = 640000;

// Calls visit(first, count, sums) on runs of columns, with zeros of a fixed size that is at least the count.
template <class Visit>
void in_register_widths(Index columns, Visit visit) {
  constexpr int kWidest = 12;
  for (Index first = 0; first < columns; first += kWidest) {
    const Index count = std::min<Index>(kWidest, columns - first);
    if (count == 1) {
      visit(first, std::integral_constant<Index, 1>(), Eigen::Matrix<double, 1, 1>::Zero().eval());
    } else if (count <= 4) {
      visit(first, count, Eigen::Vector4d::Zero().eval());
    } else {
      visit(first, count, Eigen::Matrix<double, kWidest, 1>::Zero().eval());
    }
  }
}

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
          visit(*row, place, x.values[row - x.row_of] * scale);
        }
      }
    });
  };
  for_entries([&](Index row, Index, double) { ++starts_[row + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  reserve(starts_.back());
  for_entries([&](Index row, Index place, double value) {
    const Index entry = starts_[row + 1]++;
    places_[entry] = std::int32_t(place), values_[entry] = value;
  });
  number_short_rows();
}

// Two passes in storage order, with no branch that depends on an entry.
SparseRows::SparseRows(const SparseRows& wider, Indices columns, Matrix spare)
    : rows_(wider.rows_), columns_(std::move(columns)), starts_(rows_ + 2), storage_(std::move(spare)) {
  const std::vector<std::int32_t> places = *wider.places_in(columns_);
  parallel_runs(rows_, kTileRows, [&](Index top, Index count) {
    const Index first = wider.starts_[top];
    std::vector<std::uint32_t> before(wider.starts_[top + count] - first +
                                      1);  // differences survive overflow
    std::uint32_t total = 0;
    for (Index i = 1; i < length(before); ++i) before[i] = total += places[wider.places_[first + i - 1]] >= 0;
    for (Index row = top; row < top + count; ++row) {
      starts_[row + 1] = before[wider.starts_[row + 1] - first] - before[wider.starts_[row] - first];
    }
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  reserve(wider.starts_.back());
  parallel_runs(rows_, kTileRows, [&](Index top, Index count) {
    for (Index from = wider.starts_[top], to = starts_[top], end = starts_[top + count]; to < end; ++from) {
      const std::int32_t place = places[wider.places_[from]];
      places_[to] = place, values_[to] = wider.values_[from];
      to += place >= 0;
    }
  });
  number_short_rows();
}

std::optional<std::vector<std::int32_t>> SparseRows::places_in(const Indices& columns) const {
  std::vector<std::int32_t> places(length(columns_), -1);
  auto next = columns_.begin();
  for (Index place = 0; place < length(columns); ++place) {
    if (columns[place] < 0) continue;
    next = std::find(next, columns_.end(), columns[place]);
    if (next == columns_.end()) return std::nullopt;
    places[next++ - columns_.begin()] = std::int32_t(place);
  }
  return places;
}

// A column of the storage holds two entries. Extra room costs nothing until a later owner uses it.
void SparseRows::reserve(Index room) {
  if (2 * storage_.cols() < starts_.back()) storage_ = fresh_matrix(3, divide_up(room, 2));
  values_ = storage_.data();
  places_ = reinterpret_cast<std::int32_t*>(values_ + 2 * storage_.cols());
}

void SparseRows::number_short_rows() {
  if (starts_.back() > kShortRow * rows_) return;
  row_of_.resize(starts_.back() + 1);
  for (Index row = 1; row < rows_; ++row) ++row_of_[starts_[row]];
  std::partial_sum(row_of_.begin(), row_of_.end(), row_of_.begin());
}

void SparseRows::scatter(Index first, Index count, bool transposed, const ConstMatrixRef& in,
                         MatrixRef out) const {
  const std::int32_t *sources = transposed ? row_of_.data() : places_,
                     *targets = transposed ? places_ : row_of_.data();
  const Index source_shift = transposed ? first : 0, target_shift = transposed ? 0 : first;
  const auto add_columns = [&](Index k, auto width) {
    const double* source = in.col(k).data();
    double* target = out.col(k).data();
    const Index in_stride = in.outerStride(), out_stride = out.outerStride();
    for (Index entry = starts_[first], end = starts_[first + count]; entry < end; ++entry) {
      const Index from = sources[entry] - source_shift, to = targets[entry] - target_shift;
      const double value = values_[entry];
      for (Index j = 0; j < width; ++j) target[to + j * out_stride] += value * source[from + j * in_stride];
    }
  };
  Index k = 0;  // a few columns at once keep one sum from waiting for the last
  for (; k + 4 <= out.cols(); k += 4) add_columns(k, std::integral_constant<Index, 4>());
  for (; k < out.cols(); ++k) add_columns(k, std::integral_constant<Index, 1>());
}

void SparseRows::add_times(Index first, const ConstMatrixRef& coefficients, MatrixRef out) const {
  if (!row_of_.empty()) return scatter(first, out.rows(), false, coefficients, out);
  in_register_widths(out.cols(), [&](Index left, auto count, const auto& zeros) {
    auto factors = zeros.replicate(1, coefficients.rows()).eval();
    factors.topRows(Index(count)) = coefficients.middleCols(left, Index(count)).transpose();
    for (Index i = 0; i < out.rows(); ++i) {
      auto sums = zeros;
      for (Index entry = starts_[first + i], end = starts_[first + i + 1]; entry < end; ++entry) {
        sums += values_[entry] * factors.col(places_[entry]);
      }
      for (Index j = 0; j < count; ++j) out(i, left + j) += sums[j];
    }
  });
}

void SparseRows::add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out) const {
  if (!row_of_.empty()) return scatter(first, values.rows(), true, values, out);
  in_register_widths(out.cols(), [&](Index left, auto count, const auto& zeros) {
    auto sums = zeros.replicate(1, out.rows()).eval();
    for (Index i = 0; i < values.rows(); ++i) {
      auto factors = zeros;
      for (Index j = 0; j < count; ++j) factors[j] = values(i, left + j);
      for (Index entry = starts_[first + i], end = starts_[first + i + 1]; entry < end; ++entry) {
        sums.col(places_[entry]) += values_[entry] * factors;
      }
    }
    out.middleCols(left, Index(count)) += sums.topRows(Index(count)).transpose();
  });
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
  const Index cached =
      std::min(divide_up(size * size / 2, kCachedSums), 1 + starts_.back() / (kShortRow * rows_));
  const Index stripes = available_threads() * divide_up(cached, available_threads());
  // A power of 0.5 would give equal areas, but short columns cost more for each sum.
  const auto edge = [&](Index stripe) {
    return Index(size * (1 - std::pow(1 - double(stripe) / stripes, 0.6)));
  };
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
    Index a = starts_[row];
    const Index end = starts_[row + 1];
    if (left > 0)
      a += std::count_if(places_ + a, places_ + end,
                         [l = std::int32_t(left)](std::int32_t place) { return place < l; });
    for (; a < end && places_[a] < right; ++a) {
      double* column = out.col(places_[a]).data();
      const double factor = weights[row] * values_[a];
      for (Index b = a; b < end; ++b) column[places_[b]] += factor * values_[b];
    }
  }
}

}  // namespace bisector
