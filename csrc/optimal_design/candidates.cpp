#include "optimal_design/candidates.hpp"

#include "linalg/product.hpp"

namespace bisector::optimal_design {

SubsetCandidates::SubsetCandidates(int rules, Indices terms, const Vector& beta)
    : size_(Index(1) << rules),
      sums_(Indices(rules, 2)),
      terms_(std::move(terms)),
      levels_(sum_over_terms(beta)) {}

Vector SubsetCandidates::sum_over_terms(const Vector& per_term) const {
  Vector sums = Vector::Zero(size_);
  sums(terms_) = per_term;
  sums_.over_subsets(sums);
  return sums;
}

Matrix SubsetCandidates::regressors(const Indices& points) const {
  return Matrix::NullaryExpr(parameters(), length(points), [&](Index term, Index point) {
    return double((terms_[term] & ~points[point]) == 0);
  });
}

// f_A f_B is the regressor of the union of A and B, so a quadratic form in f is itself a sum over subsets.
// Its summands cancel, but none exceeds the product of the lengths of its two columns.
std::optional<NormEstimates> SubsetCandidates::estimate_norms(const Matrix& transform) const {
  const Index p = parameters();
  const Matrix form = product(transposed(view(transform)), view(transform));
  const double rounding = 16 * (p + 64) * std::numeric_limits<double>::epsilon();
  NormEstimates norms;
  parallel_for(2, [&](Index task) {
    if (task == 0) {
      norms.error = sum_over_terms(form.diagonal().cwiseSqrt());
      norms.error = rounding * norms.error.cwiseAbs2();
      return;
    }
    norms.value = Vector::Zero(size_);
    for (Index b = 0; b < p; ++b) {
      for (Index a = 0; a < p; ++a) norms.value[terms_[a] | terms_[b]] += form(a, b);
    }
    sums_.over_subsets(norms.value);
  });
  return norms;
}

}  // namespace bisector::optimal_design
