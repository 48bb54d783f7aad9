#pragma once

#include "linalg/product.hpp"
#include "regression/design.hpp"

namespace bisector::forward {

// The predictors X with each group orthonormalised: Q_j = X_j T_j. A group's columns are adjacent.
class Groups {
 public:
  virtual ~Groups() = default;

  Index count() const { return length(first_) - 1; }
  Index columns() const { return first_.back(); }
  Index first(Index group) const { return first_[group]; }
  Index size(Index group) const { return first_[group + 1] - first_[group]; }
  Index group_of(Index column) const;

  // From coefficients on Q_j to coefficients on X_j.
  void transform(Index group, MatrixRef coefficients) const;
  // From X'Y to Q'Y.
  void orthonormalise_rows(MatrixRef products) const;

  // Q_chosen' Q_column. Every one of `chosen`, here and below, has been a `column` before.
  virtual Vector products(const Indices& chosen, Index column) = 0;
  // Q' Q_chosen coefficients
  virtual Matrix correlate(const Indices& chosen, const View& coefficients) const = 0;

 protected:
  Groups(const Indices& sizes, Index columns);
  // `gram(group)` gives the lower triangle of X_j'X_j, for groups of several columns.
  void find_transforms(const std::function<Matrix(Index)>& gram);

 private:
  Indices first_;
  std::vector<std::pair<Index, Matrix>> transforms_;  // of the groups with several columns
  Indices transform_of_;
};

// In both, X's columns have length 1.

// From X'X, which becomes Q'Q and must outlive the result.
std::unique_ptr<Groups> gram_groups(MatrixRef gram, const Indices& sizes);
// From the rows, for when X'X is too large. X is these columns of the design, times the roots of the weights.
std::unique_ptr<Groups> row_groups(const Design& design, Indices columns, Vector weights,
                                   const Indices& sizes);

}  // namespace bisector::forward
