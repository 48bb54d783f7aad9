#pragma once

#include "linalg/product.hpp"

namespace bisector::forward {

// The predictors X with each group orthonormalised: Q_j = X_j T_j. A group's columns are adjacent.
class Groups {
 public:
  // `matrix` is X'X if `is_gram`, and otherwise X. It becomes Q'Q or Q, and must outlive this.
  Groups(MatrixRef matrix, bool is_gram, const Indices& sizes);

  Index count() const { return length(first_) - 1; }
  Index columns() const { return first_.back(); }
  Index first(Index group) const { return first_[group]; }
  Index size(Index group) const { return first_[group + 1] - first_[group]; }
  // T_j, which takes coefficients on Q_j to coefficients on X_j.
  const Matrix& transform(Index group) const { return transforms_[group]; }

  // From X'Y to Q'Y.
  void orthonormalise_rows(MatrixRef products) const;
  // Q_chosen' Q_column
  Vector products(const Indices& chosen, Index column) const;
  // Q' Q_chosen coefficients
  Matrix correlate(const Indices& chosen, const View& coefficients) const;

 private:
  MatrixRef matrix_;
  bool is_gram_;
  Indices first_;
  std::vector<Matrix> transforms_;
};

}  // namespace bisector::forward
