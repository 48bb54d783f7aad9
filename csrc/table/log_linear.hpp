#pragma once

#include "engine/model.hpp"
#include "linalg/subset_sums.hpp"

namespace bisector {

// Poisson counts in a table, with level 0 of each factor as the baseline. A parameter is named by a cell, and
// adds to the log mean of that cell's supersets. So there is no design matrix: the log means are sums over
// subsets, and the gradient and the information are margins, which are sums over supersets.
class LogLinear : public Model {
 public:
  // Cells are positions in row-major order. The `excluded` ones have mean 0, and must have count 0.
  LogLinear(const Indices& shape, Indices parameters, Vector counts, Indices excluded);

  Index size() const override { return length(parameters_); }
  std::unique_ptr<Point> at(const Vector& theta) const override;
  double reported_change(const Indices& moved, const Vector& move) const override;
  double information_cost(Index coordinates) const override;

  // Per cell, whether excluded or not.
  Vector log_means(const Vector& theta) const;

 private:
  class Expansion;

  // What a move adds to each log mean; 0 in the excluded cells.
  void shift(const Indices& moved, const ConstVectorRef& move, Vector& shifts) const;

  Indices parameters_;
  Vector counts_;
  Indices excluded_;
  SubsetSums all_sums_, parameter_sums_;
  // Parameters by factors: the level times the factor's stride, so that a row adds up to the cell.
  Eigen::ArrayXXi offsets_;
};

}  // namespace bisector
