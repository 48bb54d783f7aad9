#include "engine/elimination.hpp"

#include <cmath>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

// The likely next pivots' columns are brought up to date together, by one matrix product.
constexpr Index kFetchedColumns = 48;
constexpr Index kUpdateRank = 32;

}  // namespace

Elimination::Elimination(const ConstMatrixRef& covariance, const Terms& terms)
    : covariance_(covariance),
      terms_(terms),
      kept_(covariance.rows() - length(terms.coordinates)),
      speeds_(terms.count()),
      barrier_(Vector::Zero(terms.count())),
      variances_(covariance.diagonal().tail(length(terms.coordinates))),
      precisions_(terms.count()),
      slots_(terms.count(), -1) {
  for (Index term = 0; term < terms.count(); ++term) {
    const Index first = kept_ + terms.first[term], size = terms.size(term);
    if (size > 1) precisions_[term] = Cholesky(covariance.block(first, first, size, size), 0).inverse();
    update_speed(term);
  }
}

Vector Elimination::reach(const Vector& distances) const {
  return distances.cwiseQuotient(speeds_) + barrier_;
}

Indices Elimination::remaining() const {
  Indices result;
  for (Index term = 0; term < terms_.count(); ++term) {
    if (barrier_[term] == 0) result.push_back(term);
  }
  return result;
}

Indices Elimination::places(const Indices& terms) const {
  Indices result = terms_.places(terms);
  for (Index& place : result) place += kept_;
  return result;
}

void Elimination::update_speed(Index term) {
  const Index first = terms_.first[term], size = terms_.size(term);
  if (size == 1) {
    speeds_[term] = std::sqrt(variances_[first]);
  } else {
    speeds_[term] = std::sqrt(size / terms_.direction(term).dot(precisions_[term] * terms_.direction(term)));
  }
}

void Elimination::fetch_columns(Index term, const Vector& reach) {
  Indices likely = remaining();
  const auto key = [&](Index other) { return std::pair(other == term ? -1.0 : reach[other], other); };
  const auto end = likely.begin() + std::min(length(likely), rank_ == 0 ? 8 : kFetchedColumns);
  std::partial_sort(likely.begin(), end, likely.end(), [&](Index a, Index b) { return key(a) < key(b); });
  std::fill(slots_.begin(), slots_.end(), -1);
  Index taken = 0;
  for (Index width = 0; likely.begin() + taken != end; width += terms_.size(likely[taken++])) {
    if (taken > 0 && width + terms_.size(likely[taken]) > kFetchedColumns) break;
    slots_[likely[taken]] = width;
  }
  likely.resize(taken);
  const Indices places = this->places(likely);
  fetched_.resize(covariance_.rows(), length(places));
  for (Index j = 0; j < length(places); ++j) fetched_.col(j) = covariance_.col(places[j]);
  const View done = view(factor_.leftCols(rank_));
  multiply_add(done, transposed(pick_rows(done, places)), fetched_, -1.0);
  fetched_rank_ = rank_;
}

void Elimination::drop(Index term, const Vector& reach) {
  const Index first = kept_ + terms_.first[term], size = terms_.size(term);
  if (factor_.size() == 0)
    factor_ = fresh_matrix(covariance_.rows(), covariance_.rows());  // paged in as used
  if (slots_[term] < 0) fetch_columns(term, reach);
  auto columns = fetched_.middleCols(slots_[term], size);
  const View recent = view(factor_.middleCols(fetched_rank_, rank_ - fetched_rank_));
  multiply_add(recent, transposed(row_range(recent, first, size)), columns, -1.0);
  auto pivots = factor_.middleCols(rank_, size);
  if (size == 1) {
    pivots = columns * (1 / speeds_[term]);
  } else {
    const Cholesky block(columns.middleRows(first, size), 0);
    multiply(view(columns), transposed(view(block.inverse_factor())), pivots);
  }
  rank_ += size;
  barrier_[term] = kInfinity;
  for (Index done = 0; done < size; done += kUpdateRank) {
    update_speeds(pivots.block(kept_, done, variances_.size(), std::min(kUpdateRank, size - done)));
  }
}

void Elimination::update_speeds(const ConstMatrixRef& columns) {
  for (Index j = 0; j < columns.cols(); ++j) {  // the floor is the rounding error of the difference
    variances_ = (variances_ - columns.col(j).cwiseAbs2()).cwiseMax(1e-15 * variances_);
  }
  if (terms_.count() == variances_.size()) {
    const Vector roots = variances_.cwiseSqrt();
    speeds_ = (barrier_.array() == 0).select(roots, speeds_);
    return;
  }
  for (Index term = 0; term < terms_.count(); ++term) {
    if (barrier_[term] != 0) continue;
    if (terms_.size(term) > 1) {  // Woodbury's identity
      const auto rows = columns.middleRows(terms_.first[term], terms_.size(term));
      const Matrix solved = product(view(precisions_[term]), view(rows));
      const Cholesky core(Matrix::Identity(rows.cols(), rows.cols()) - rows.transpose().lazyProduct(solved),
                          0);
      const Matrix half = solved.lazyProduct(core.inverse_factor().transpose());
      multiply_add(view(half), transposed(view(half)), precisions_[term]);
    }
    update_speed(term);
  }
}

Matrix Elimination::remaining_covariance(Precision precision) const {
  Indices places = range(0, kept_);
  for (Index place : this->places(remaining())) places.push_back(place);
  Matrix result = large_matrix(length(places), length(places));
  parallel_runs(length(places), 64, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      for (Index i = j; i < length(places); ++i) result(i, j) = covariance_(places[i], places[j]);
    }
  });
  add_outer(pick_rows(view(factor_.leftCols(rank_)), places), result, -1.0, precision);
  mirror_lower(result);
  return result;
}

}  // namespace bisector
