#include "regression/sparse_design.hpp"

#include <stdexcept>

#include "linalg/product.hpp"
#include "regression/dense_design.hpp"

namespace bisector {

class SparseDesign::SparseColumns : public Columns {
 public:
  SparseColumns(const SparseDesign& design, const Indices& columns)
      : ones_(!columns.empty() && columns[0] == 0), shifts_(Vector::Zero(length(columns))) {
    Indices dense_columns{0}, sparse_columns;  // the ones lead the dense columns, selected or not
    for (Index place = 0; place < length(columns); ++place) {
      const Index column = columns[place], dense = design.in_dense_.at(column);
      if (column == 0 && place > 0) throw std::out_of_range("the ones must come first");
      if (column > 0) sparse_columns.push_back(dense < 0 ? column - 1 : -1);
      if (dense >= 0) dense_places_.push_back(place);
      if (dense > 0) dense_columns.push_back(dense);
      if (dense < 0) shifts_[place] = design.centres_[column - 1] / design.spreads_[column - 1];
    }
    dense_ = design.dense_->select(dense_columns);
    if (length(dense_places_) < size()) rows_ = design.by_row(sparse_columns);
  }

  Index size() const override { return shifts_.size(); }

  void times(Index first, const ConstMatrixRef& coefficients, MatrixRef out,
             Precision precision) const override {
    Matrix dense = Matrix::Zero(dense_->size(), out.cols());
    dense.bottomRows(length(dense_places_)) = coefficients(dense_places_, Eigen::all);
    for (Index j = 0; j < out.cols(); ++j) dense(0, j) -= shifts_.dot(coefficients.col(j));
    dense_->times(first, dense, out, precision);
    if (rows_) rows_->add_times(first, coefficients.bottomRows(size() - ones_), out);
  }

  void add_transposed_times(Index first, const ConstMatrixRef& values, MatrixRef out,
                            Precision precision) const override {
    if (size() == 0) return;
    Matrix dense = Matrix::Zero(dense_->size(), out.cols());
    dense_->add_transposed_times(first, values, dense, precision);
    out(dense_places_, Eigen::all) += dense.bottomRows(length(dense_places_));
    for (Index j = 0; j < out.cols(); ++j) out.col(j) -= dense(0, j) * shifts_;
    if (rows_) rows_->add_transposed_times(first, values, out.bottomRows(size() - ones_));
  }

  // With U the uncentred columns and s the shifts: U'WU - s t' - t s', where t = U'w - s sum(w) / 2.
  Matrix gram(const ConstVectorRef& weights, Precision) const override {
    Matrix result = large_matrix(size(), size());
    parallel_runs(size(), 64, [&](Index first, Index count) { result.middleCols(first, count).setZero(); });
    if (rows_) rows_->add_gram(weights, result.bottomRightCorner(size() - ones_, size() - ones_));
    Matrix cross = against_dense(weights);
    const Matrix dense = dense_->gram(weights, Precision::kDouble).selfadjointView<Eigen::Lower>();
    cross(dense_places_, Eigen::all) = dense.bottomRows(length(dense_places_));
    for (Index i = 0; i < length(dense_places_); ++i) {
      result.col(dense_places_[i]) = cross.col(i + 1 - ones_);
      result.row(dense_places_[i]) = cross.col(i + 1 - ones_);
    }
    const Vector totals = cross.col(0) - shifts_ * (dense(0, 0) / 2);
    parallel_runs(size(), 128, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        result.col(j).tail(size() - j) -= (shifts_ * totals[j] + totals * shifts_[j]).tail(size() - j);
      }
    });
    return result;
  }

 private:
  Matrix against_dense(const ConstVectorRef& weights) const {
    const Index width = dense_->size();
    if (!rows_) return Matrix::Zero(size(), width);
    const Matrix identity = Matrix::Identity(width, width);
    return sum_over_rows(weights.size(), size(), width, [&](Index slice, Index rows, Matrix& sum) {
      Matrix block;
      in_blocks(slice, rows, 480, [&](Index first, Index count) {
        block.resize(count, width);
        dense_->times(first, identity, block, Precision::kDouble);
        block.array().colwise() *= weights.segment(first, count).array();
        rows_->add_transposed_times(first, block, sum.bottomRows(size() - ones_));
      });
    });
  }

  const Index ones_;
  Vector shifts_;  // per place, the scaled centre that is still to be subtracted
  Indices dense_places_;
  std::unique_ptr<Columns> dense_;
  std::shared_ptr<const SparseRows> rows_;  // of the places after the ones; null if all are dense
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

std::unique_ptr<Columns> SparseDesign::select(const Indices& columns) const {
  return std::make_unique<SparseColumns>(*this, columns);
}

std::shared_ptr<const SparseRows> SparseDesign::by_row(const Indices& columns) const {
  constexpr Index kRemembered = 2;
  std::unique_lock lock(mutex_);
  const auto found = std::find_if(recent_.begin(), recent_.end(),
                                  [&](const auto& rows) { return rows->columns() == columns; });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return recent_.front();
  }
  // The narrowest that holds these columns stays, and the other's memory is reused.
  const auto width = [&](const auto& rows) {
    return rows->holds(columns) ? length(rows->columns()) : kInfinity;
  };
  recent_.sort([&](const auto& a, const auto& b) { return width(a) < width(b); });
  const bool filter = !recent_.empty() && width(recent_.front()) < 2 * length(columns);
  const std::shared_ptr<const SparseRows> wider = filter ? recent_.front() : nullptr;
  Matrix spare;
  for (; length(recent_) >= kRemembered; recent_.pop_back()) {
    if (recent_.back().use_count() == 1) spare = recent_.back()->release();
  }
  lock.unlock();  // gathering gives the observer a turn, which may wait for another thread
  const auto rows = wider ? std::make_shared<SparseRows>(*wider, columns, std::move(spare))
                          : std::make_shared<SparseRows>(x_, spreads_, columns, std::move(spare));
  lock.lock();
  recent_.push_front(rows);
  return rows;
}

// A filled column is standardised, so its sum of squares is near the sum of the weights.
std::optional<Vector> SparseDesign::rough_squares(const Indices& columns,
                                                  const ConstVectorRef& weights) const {
  const double total = weights.sum();
  Vector squares = Vector::Constant(length(columns), total);
  parallel_runs(length(columns), 32, [&](Index first, Index count) {
    for (Index place = first; place < first + count; ++place) {
      if (in_dense_.at(columns[place]) >= 0) continue;
      const Index j = columns[place] - 1;
      squares[place] = squares_about(x_, j, centres_[j], weights, total) / square(spreads_[j]);
    }
  });
  return squares;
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

}  // namespace bisector
