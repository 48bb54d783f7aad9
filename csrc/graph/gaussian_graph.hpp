#pragma once

#include <mutex>

#include "engine/model.hpp"
#include "graph/sparse_factor.hpp"

namespace bisector {

// A Gaussian graphical model. Theta is the precision matrix's diagonal, and then its entries at the edges.
class GaussianGraph : public Model {
 public:
  // `sample` is the covariance of `count` observations. No edge may be a loop, or be listed twice.
  GaussianGraph(Matrix sample, double count, const Pairs& edges);

  Index size() const override { return pairs_.size(); }
  std::unique_ptr<Point> at(const Vector& theta) const override;
  std::optional<Vector> inside(const Vector& theta, const Indices& kept) const override;
  double information_cost(Index coordinates) const override { return 4 + coordinates / 50.0; }

  Index nodes() const { return sample_.rows(); }
  double count() const { return count_; }
  const Matrix& sample() const { return sample_; }
  const Pairs& pairs() const { return pairs_; }
  // How many entries of the matrix a coordinate stands for.
  double multiplicity(Index coordinate) const { return coordinate < nodes() ? 1 : 2; }

  Matrix precision(const Vector& theta) const;
  // The negative log-likelihood, less its constant. NaN outside the domain.
  double loss(const Vector& theta) const;
  // The plan for matrices with these coordinates, in rising order. The last one is remembered.
  std::shared_ptr<const SparseFactor> plan(const Indices& present) const;

 private:
  Matrix sample_;
  double count_;
  Pairs pairs_;
  mutable std::mutex mutex_;
  mutable Indices planned_;
  mutable std::shared_ptr<const SparseFactor> plan_;
};

}  // namespace bisector
