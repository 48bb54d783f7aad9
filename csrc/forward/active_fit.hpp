#pragma once

#include <optional>

#include "forward/groups.hpp"

namespace bisector::forward {

// The least-squares fit D of the residual R on a changing set A of independent columns.
//
// It keeps the upper triangular V for which Q_A V is orthonormal. Then D = V V' Q_A'R, and a column that
// comes or goes changes D by one term of that sum, however many responses there are.
class ActiveFit {
 public:
  // `correlations` is Q'R, which the caller keeps up to date. No more than `most` columns are independent.
  // If all are known to be `independent`, none is refused, however small its pivot.
  ActiveFit(Groups& groups, const Matrix& correlations, Index most, bool independent);

  const Indices& columns() const { return columns_; }
  Index size() const { return length(columns_); }
  bool is_full() const { return size() == most_; }
  // One row for each of columns().
  auto coefficients() const { return coefficients_.topRows(size()); }

  // Returns nothing if the column was added. If it depends on the others, returns its coefficients on them.
  std::optional<Vector> add(Index column);
  void remove(Index place);
  // Follows a move of the residual that left this share of the fit.
  void shrink(double share);
  // Q' Q_A D: how fast each correlation falls.
  const Matrix& slopes();

 private:
  Vector solve(const Vector& right) const;
  // v' Q_A'R, for a column v of V.
  Eigen::RowVectorXd loadings(Index place) const;

  Groups& groups_;
  const Matrix& correlations_;
  const Index most_;
  const bool independent_;
  Indices columns_;
  Matrix basis_, coefficients_, slopes_;
  Index in_slopes_ = 0;  // how many columns of V the slopes cover; -1 after a removal
};

}  // namespace bisector::forward
