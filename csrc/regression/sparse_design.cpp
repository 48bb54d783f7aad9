#include "regression/sparse_design.hpp"

#include <optional>
#include <stdexcept>

#include "linalg/product.hpp"
#include "regression/dense_design.hpp"

namespace bisector {

namespace {

constexpr Index kRemembered = 3, kTileRows = 4096, kPrivateGram = 400, kLookAhead = 6;
constexpr Index kGramTile = 16384;

struct Entry {
  std::int32_t row, place;
  double value;
};

}  // namespace

// The scaled entries of some columns, by row and then by place in the selection.
struct SparseDesign::Selection {
  Indices columns;
  Indices dense_columns{0}, dense_places;  // the ones always lead the dense columns, selected or not
  Indices sparse_places;
  Vector shifts;  // per place, the scaled centre that is still to be subtracted
  Indices starts;
  Matrix storage;  // of the entries, for its huge pages

  const Entry* entries(Index row) const {
    return reinterpret_cast<const Entry*>(storage.data()) + starts[row];
  }
};

class SparseDesign::SparseColumns : public Columns {
 public:
  SparseColumns(const SparseDesign& design, std::shared_ptr<const Selection> selection)
      : design_(design),
        owner_(std::move(selection)),
        chosen_(*owner_),
        dense_(design.dense_->select(chosen_.dense_columns)),
        unselected_(dense_->size() - length(chosen_.dense_places)) {}

  Index size() const override { return length(chosen_.columns); }

  void times(Index first, const ConstMatrixRef& coefficients, MatrixRef out,
             Precision precision) const override {
    Matrix dense = Matrix::Zero(dense_->size(), out.cols());
    dense.bottomRows(dense_->size() - unselected_) = coefficients(chosen_.dense_places, Eigen::all);
    dense.row(0) -= chosen_.shifts.transpose().lazyProduct(coefficients);
    dense_->times(first, dense, out, precision);
    if (chosen_.starts.empty()) return;
    if (out.cols() == 1 && chosen_.starts.back() > 4 * design_.rows()) {
      for (Index i = 0; i < out.rows(); ++i) out(i, 0) += row_times(first + i, coefficients.data());
      return;
    }
    scatter(first, out.rows(), coefficients, out, [=](Entry e) { return std::pair(e.place, e.row - first); });
  }

  void add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out,
                            Precision precision) const override {
    if (size() == 0) return;
    Matrix dense = Matrix::Zero(dense_->size(), out.cols());
    dense_->add_transposed_times(first, values, dense, precision);
    out(chosen_.dense_places, Eigen::all) += dense.bottomRows(dense_->size() - unselected_);
    out -= chosen_.shifts.lazyProduct(dense.row(0));
    add_sparse_products(first, values, out);
  }

  // With U the uncentred columns and s the shifts: U'WU - s t' - t s', where t = U'w - s sum(w) / 2.
  Matrix gram(const ConstVectorRef& weights, Precision) const override {
    Matrix result = size() <= kPrivateGram ? gram_by_rows(weights) : gram_by_columns(weights);
    Matrix cross = against_dense(weights);
    const Matrix dense = dense_->gram(weights, Precision::kDouble).selfadjointView<Eigen::Lower>();
    cross(chosen_.dense_places, Eigen::all) = dense.bottomRows(dense_->size() - unselected_);
    for (Index i = 0; i < length(chosen_.dense_places); ++i) {
      result.col(chosen_.dense_places[i]) = cross.col(i + unselected_);
      result.row(chosen_.dense_places[i]) = cross.col(i + unselected_);
    }
    const Vector &shifts = chosen_.shifts, totals = cross.col(0) - shifts * (dense(0, 0) / 2);
    parallel_runs(size(), 128, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        result.col(j).tail(size() - j) -= (shifts * totals[j] + totals * shifts[j]).tail(size() - j);
      }
    });
    return result;
  }

 private:
  double row_times(Index row, const double* factors) const {
    double sum = 0;
    for (const Entry *e = chosen_.entries(row), *end = chosen_.entries(row + 1); e < end; ++e) {
      sum += e->value * factors[e->place];
    }
    return sum;
  }

  // out.row(to) += value * in.row(from) for these rows' entries, where ends(entry) is (from, to).
  template <class Ends>
  void scatter(Index first, Index count, const ConstMatrixRef& in, MatrixRef out, Ends ends) const {
    const auto add_columns = [&](Index k, auto width) {
      const double* source = in.col(k).data();
      double* target = out.col(k).data();
      const Index in_stride = in.outerStride(), out_stride = out.outerStride();
      std::for_each(chosen_.entries(first), chosen_.entries(first + count), [&](Entry entry) {
        const auto [from, to] = ends(entry);
        for (Index j = 0; j < width; ++j)
          target[to + j * out_stride] += entry.value * source[from + j * in_stride];
      });
    };
    Index k = 0;  // a few columns at once keep one sum from waiting for the last
    for (; k + 4 <= out.cols(); k += 4) add_columns(k, std::integral_constant<Index, 4>());
    for (; k < out.cols(); ++k) add_columns(k, std::integral_constant<Index, 1>());
  }

  void add_sparse_products(Index first, const ConstMatrixRef& values, MatrixRef out) const {
    if (chosen_.starts.empty()) return;
    scatter(first, values.rows(), values, out, [=](Entry e) { return std::pair(e.row - first, e.place); });
  }

  Matrix against_dense(const ConstVectorRef& weights) const {
    const Index width = dense_->size();
    if (chosen_.starts.empty()) return Matrix::Zero(size(), width);
    const Matrix identity = Matrix::Identity(width, width);
    return sum_over_rows(weights.size(), size(), width, [&](Index slice, Index rows, Matrix& sum) {
      Matrix block;
      in_blocks(slice, rows, 480, [&](Index first, Index count) {
        block.resize(count, width);
        dense_->times(first, identity, block, Precision::kDouble);
        block.array().colwise() *= weights.segment(first, count).array();
        add_sparse_products(first, block, sum);
      });
    });
  }

  Matrix gram_by_rows(const ConstVectorRef& weights) const {
    return sum_over_rows(weights.size(), size(), size(), [&](Index slice, Index rows, Matrix& sum) {
      for (Index row = slice; row < slice + rows && !chosen_.starts.empty(); ++row) {
        const Entry* end = chosen_.entries(row + 1);
        for (const Entry* a = chosen_.entries(row); a < end; ++a) {
          double* column = sum.col(a->place).data();
          const double factor = weights[row] * a->value;
          for (const Entry* b = a; b < end; ++b) column[b->place] += factor * b->value;
        }
      }
    });
  }

  // A large result does not fit in the cache. So a tile of rows stays there, and serves each column in turn.
  Matrix gram_by_columns(const ConstVectorRef& weights) const {
    Matrix result = large_matrix(size(), size());
    parallel_runs(size(), 64, [&](Index first, Index count) { result.middleCols(first, count).setZero(); });
    const Indices& places = chosen_.sparse_places;
    Indices next;
    for (Index place : places) next.push_back(design_.x_.starts[chosen_.columns[place] - 1]);
    for (Index top = 0; top < weights.size(); top += kGramTile) {
      parallel_runs(length(places), 32, [&](Index first, Index count) {
        for (Index i = first; i < first + count; ++i) {
          add_to_column(places[i], next[i], top + kGramTile, weights.data(), result.col(places[i]).data());
        }
      });
    }
    return result;
  }

  // Takes the column's entries from `next` on, up to a row.
  void add_to_column(Index place, Index& next, Index end_row, const double* weights, double* column) const {
    const SparseMatrix& x = design_.x_;
    const Index j = chosen_.columns[place] - 1, last = x.starts[j + 1] - 1;
    const double scale = 1 / design_.spreads_[j];
    for (Index i = place; i < size(); i += 8) __builtin_prefetch(column + i, 1, 2);
    for (; next <= last && x.row_of[next] < end_row; ++next) {
      const Entry* ahead = chosen_.entries(x.row_of[std::min(next + kLookAhead, last)] + 1);
      for (Index line = 0; line < 4; ++line) __builtin_prefetch(ahead - 1 - 4 * line, 0, 2);
      const double factor = weights[x.row_of[next]] * x.values[next] * scale;
      const Entry* entry = chosen_.entries(x.row_of[next] + 1);
      do {
        --entry;
        column[entry->place] += factor * entry->value;
      } while (entry->place != place);
    }
  }

  const SparseDesign& design_;
  const std::shared_ptr<const Selection> owner_;
  const Selection& chosen_;
  const std::unique_ptr<Columns> dense_;
  const Index unselected_;  // 1 if the ones are not among the columns
};

SparseDesign::SparseDesign(const SparseMatrix& x, const Vector& centres, const Vector& spreads,
                           std::shared_ptr<const Design> dense, const Indices& replaced)
    : x_(x), centres_(centres), spreads_(spreads), dense_(std::move(dense)), in_dense_(cols(), -1) {
  if (centres.size() != x.cols || spreads.size() != x.cols || dense_->rows() != x.rows ||
      dense_->cols() != 1 + length(replaced)) {
    throw std::invalid_argument("the parts of a sparse design do not fit together");
  }
  in_dense_[0] = 0;
  for (Index i = 0; i < length(replaced); ++i) in_dense_.at(replaced[i] + 1) = i + 1;
}

std::shared_ptr<SparseDesign::Selection> SparseDesign::gather(const Indices& columns, Matrix spare) const {
  auto chosen = std::make_shared<Selection>();
  chosen->columns = columns, chosen->shifts = Vector::Zero(length(columns));
  for (Index place = 0; place < length(columns); ++place) {
    const Index column = columns[place], dense = in_dense_.at(column);
    if (column == 0 && place > 0) throw std::out_of_range("the ones must come first");
    (dense < 0 ? chosen->sparse_places : chosen->dense_places).push_back(place);
    if (dense > 0) chosen->dense_columns.push_back(dense);
    if (dense < 0) chosen->shifts[place] = centres_[column - 1] / spreads_[column - 1];
  }
  if (chosen->sparse_places.empty()) return chosen;

  // A counting sort by row, in tiles of rows that stay in the cache.
  const auto for_entries = [&](auto visit) {
    const Index tile = std::max(kTileRows, 2 * length(columns));
    parallel_runs(x_.rows, tile, [&](Index first, Index count) {
      for (Index place : chosen->sparse_places) {
        const Index j = columns[place] - 1;
        const std::int32_t* end = x_.row_of + x_.starts[j + 1];
        const double scale = 1 / spreads_[j];
        for (auto row = std::lower_bound(x_.row_of + x_.starts[j], end, first);
             row < end && *row < first + count; ++row) {
          visit(Entry{*row, std::int32_t(place), x_.values[row - x_.row_of] * scale});
        }
      }
    });
  };
  Indices& starts = chosen->starts;
  starts.resize(x_.rows + 2);
  for_entries([&](Entry entry) { ++starts[entry.row + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  if (spare.cols() < starts.back()) spare = large_matrix(sizeof(Entry) / sizeof(double), starts.back());
  chosen->storage = std::move(spare);
  Entry* entries = reinterpret_cast<Entry*>(chosen->storage.data());
  for_entries([&](Entry entry) { entries[starts[entry.row + 1]++] = entry; });
  return chosen;
}

std::unique_ptr<Columns> SparseDesign::select(const Indices& columns) const {
  if (std::all_of(columns.begin(), columns.end(), [&](Index j) { return in_dense_.at(j) >= 0; })) {
    return std::make_unique<SparseColumns>(*this, gather(columns, {}));
  }
  std::unique_lock lock(mutex_);
  const auto found = std::find_if(recent_.begin(), recent_.end(),
                                  [&](const auto& selection) { return selection->columns == columns; });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    Matrix spare;  // fresh memory costs as much as the gathering does
    for (; length(recent_) >= kRemembered; recent_.pop_back()) {
      if (recent_.back().use_count() == 1) spare = std::move(recent_.back()->storage);
    }
    lock.unlock();  // gathering gives the observer a turn, which may wait for another thread
    std::shared_ptr<Selection> selection = gather(columns, std::move(spare));
    lock.lock();
    recent_.push_front(std::move(selection));
  }
  return std::make_unique<SparseColumns>(*this, recent_.front());
}

Indices SparseDesign::blank_rows(const Indices& columns) const {
  Index entries = 0;
  for (Index column : columns) {
    if (in_dense_.at(column) > 0) return {};
    if (column > 0) entries += x_.starts[column] - x_.starts[column - 1];
  }
  if (entries > 2 * x_.rows) return {};
  std::vector<char> filled(x_.rows);
  for (Index column : columns) {
    if (column == 0) continue;
    for (Index i = x_.starts[column - 1]; i < x_.starts[column]; ++i) filled[x_.row_of[i]] = true;
  }
  Indices blank(x_.rows);
  Index count = 0;
  for (Index row = 0; row < x_.rows; ++row) blank[count] = row, count += !filled[row];
  blank.resize(count);
  return blank;
}

std::shared_ptr<const Design> SparseDesign::part(const Indices& rows, const Indices& columns) const {
  struct Owner {
    Indices starts;
    std::vector<std::int32_t> row_of;
    std::vector<double> values;
    std::optional<SparseDesign> design;
  };
  const auto owner = std::make_shared<Owner>();
  std::vector<std::int32_t> renumbered(x_.rows);
  for (Index i = 0; i < length(rows); ++i) renumbered[rows[i]] = std::int32_t(i);
  std::vector<char> wanted(cols());
  for (Index column : columns) wanted[column] = true;
  owner->starts.push_back(0);
  for (Index j = 0; j < x_.cols; ++j) {
    for (Index i = x_.starts[j]; wanted[j + 1] && i < x_.starts[j + 1]; ++i) {
      owner->row_of.push_back(renumbered[x_.row_of[i]]), owner->values.push_back(x_.values[i]);
    }
    owner->starts.push_back(length(owner->values));
  }
  const SparseMatrix x{length(rows), x_.cols, owner->starts.data(), owner->row_of.data(),
                       owner->values.data()};
  const auto ones = std::make_shared<DenseDesign>(view(Matrix(x.rows, 0)), Vector(), Vector());
  return {owner, &owner->design.emplace(x, centres_, spreads_, ones, Indices())};
}

Matrix column_moments(const SparseMatrix& x, const ConstVectorRef& weights) {
  if (weights.size() != x.rows) throw std::invalid_argument("each row needs one weight");
  const double total = weights.sum();
  Matrix moments(x.cols, 2);
  parallel_runs(x.cols, 1 + x.cols / 32, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      double sum = 0, filled = 0, squares = 0;
      for (Index i = x.starts[j]; i < x.starts[j + 1]; ++i) sum += weights[x.row_of[i]] * x.values[i];
      const double mean = sum / total;
      for (Index i = x.starts[j]; i < x.starts[j + 1]; ++i) {
        filled += weights[x.row_of[i]], squares += weights[x.row_of[i]] * square(x.values[i] - mean);
      }
      moments.row(j) << mean, (squares + (total - filled) * square(mean)) / total;
    }
  });
  return moments;
}

}  // namespace bisector
