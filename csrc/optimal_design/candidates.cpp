#include "optimal_design/candidates.hpp"

#include "linalg/product.hpp"

namespace bisector::optimal_design {

namespace {

// Replaces each entry by the sum over its subsets. Halving first keeps the work in the cache.
void sum_over_subsets(VectorRef values) {
  const Index half = values.size() / 2;
  if (half <= 4) {
    for (Index bit = 1; bit <= half; bit *= 2) {
      for (Index x = bit; x < values.size(); x = (x + 1) | bit) values[x] += values[x ^ bit];
    }
    return;
  }
  sum_over_subsets(values.head(half));
  sum_over_subsets(values.tail(half));
  values.tail(half) += values.head(half);
}

}  // namespace

SubsetCandidates::SubsetCandidates(int rules, Indices terms, const Vector& beta)
    : size_(Index(1) << rules), terms_(std::move(terms)), levels_(sum_over_terms(beta)) {}

Vector SubsetCandidates::sum_over_terms(const Vector& per_term) const {
  Vector sums = Vector::Zero(size_);
  sums(terms_) = per_term;
  sum_over_subsets(sums);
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
    sum_over_subsets(norms.value);
  });
  return norms;
}

}  // namespace bisector::optimal_design
