#pragma once

#include "engine/terms.hpp"

namespace bisector {

// Follows the terms' standard errors as terms leave a fixed covariance matrix: a Cholesky factorisation of
// that matrix whose pivots the caller picks. It looks left, so the matrix is only read.
class Elimination {
 public:
  // Both must outlive this. `covariance` is whole, on some kept coordinates and then the terms'.
  Elimination(const ConstMatrixRef& covariance, const Terms& terms);

  // How far each term moves per unit of radius. For one coordinate, that is its standard error. A term that
  // has left keeps its last value.
  const Vector& speeds() const { return speeds_; }
  // 0 for each term, or infinite once it has left.
  const Vector& barrier() const { return barrier_; }
  // Per term, distance over speed; infinite for those that have left.
  Vector reach(const Vector& distances) const;
  Indices remaining() const;
  Index dropped_coordinates() const { return rank_; }

  // `reach` tells which terms are likely to follow.
  void drop(Index term, const Vector& reach);

  // The covariance of the kept coordinates and the remaining terms'.
  Matrix remaining_covariance(Precision precision = Precision::kDouble) const;

 private:
  void fetch_columns(Index term, const Vector& reach);
  void update_speeds(const ConstMatrixRef& columns);
  void update_speed(Index term);
  Indices places(const Indices& terms) const;

  const ConstMatrixRef covariance_;
  const Terms& terms_;
  const Index kept_;
  Vector speeds_, barrier_;
  Vector variances_;                // of terms with one coordinate
  std::vector<Matrix> precisions_;  // of the others: the inverses of their covariances
  Matrix factor_, fetched_;         // fetched columns have the first `fetched_rank_` pivots applied
  Indices slots_;                   // each term's place among those columns, or -1
  Index rank_ = 0, fetched_rank_ = 0;
};

}  // namespace bisector
