#pragma once

#include <optional>

#include "linalg/subset_sums.hpp"

namespace bisector::optimal_design {

// Approximations of |transform * f(x)|^2 at every candidate, each with a bound on its rounding error.
struct NormEstimates {
  Vector value, error;
};

// The points that a design may use. One run at x gives the information exp(level(x)) f(x) f(x)'.
class Candidates {
 public:
  virtual ~Candidates() = default;

  virtual Index parameters() const = 0;
  // The logarithms of the intensities, which themselves may overflow.
  virtual const Vector& levels() const = 0;
  // One column f(x) per point.
  virtual Matrix regressors(const Indices& points) const = 0;
  // Only where there is a shortcut.
  virtual std::optional<NormEstimates> estimate_norms(const Matrix& /*transform*/) const { return {}; }
};

// Holds a reference to `regressors`, which has one column per candidate.
class ListedCandidates : public Candidates {
 public:
  ListedCandidates(const ConstMatrixRef& regressors, Vector levels)
      : regressors_(regressors), levels_(std::move(levels)) {}

  Index parameters() const override { return regressors_.rows(); }
  const Vector& levels() const override { return levels_; }
  Matrix regressors(const Indices& points) const override { return regressors_(Eigen::all, points); }

 private:
  ConstMatrixRef regressors_;
  Vector levels_;
};

// All subsets of `rules` rules. Points and terms are bit masks, and f_A(x) is 1 where x contains A.
class SubsetCandidates : public Candidates {
 public:
  SubsetCandidates(int rules, Indices terms, const Vector& beta);

  Index parameters() const override { return length(terms_); }
  const Vector& levels() const override { return levels_; }
  Matrix regressors(const Indices& points) const override;
  std::optional<NormEstimates> estimate_norms(const Matrix& transform) const override;

 private:
  Vector sum_over_terms(const Vector& per_term) const;

  Index size_;
  SubsetSums sums_;
  Indices terms_;
  Vector levels_;
};

}  // namespace bisector::optimal_design
