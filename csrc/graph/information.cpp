#include "graph/information.hpp"

#include <cmath>

#include "engine/minimise.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

constexpr Index kLeastForSingle = 200;  // coordinates
constexpr Index kEdgesAtOnce = 256;
constexpr double kMargin = 2;

// Entry (ij, kl) is (m_ik m_jl + m_il m_jk) times both pairs' scales. With the covariance as m that is the
// information, and with the precision it is the complete graph's inverse information.
Matrix pair_products(const Matrix& m, const Pairs& down, const Pairs& across, const Vector& scales_down,
                     const Vector& scales_across, bool lower_only) {
  Matrix result = large_matrix(down.size(), across.size());
  parallel_runs(across.size(), 1 + 50000 / (1 + down.size()), [&](Index first, Index count) {
    for (Index q = first; q < first + count; ++q) {
      const double *k = &m(0, across.rows[q]), *l = &m(0, across.cols[q]), scale = scales_across[q];
      double* const out = result.col(q).data();
      for (Index p = lower_only ? q : 0; p < down.size(); ++p) {
        const Index i = down.rows[p], j = down.cols[p];
        out[p] = scale * scales_down[p] * (k[i] * l[j] + l[i] * k[j]);
      }
    }
  });
  return result;
}

Pairs complement(const Pairs& present, Index nodes) {
  Matrix seen = Matrix::Zero(nodes, nodes);
  for (Index p = 0; p < present.size(); ++p) seen(present.rows[p], present.cols[p]) = 1;
  Pairs result;
  for (Index i = 0; i < nodes; ++i) {
    for (Index j = i; j < nodes; ++j) {
      if (seen(i, j) + seen(j, i) == 0) result.rows.push_back(i), result.cols.push_back(j);
    }
  }
  return result;
}

// The complete graph's covariance, given that the absent edges are zero.
Covariance by_conditioning(const Matrix& precision, const Pairs& present, double count, Precision products) {
  const Pairs absent = complement(present, precision.rows());
  const auto block = [&](const Pairs& down, const Pairs& across) {
    return pair_products(precision, down, across, Vector::Constant(down.size(), 1 / count),
                         Vector::Ones(across.size()), &down == &across);
  };
  const Cholesky factor(block(absent, absent), 1e-14, products);
  Matrix result = block(present, present);
  const Array before = result.diagonal();
  const Matrix cross = block(present, absent);
  // A few of the absent edges at a time, so that the workspace stays small.
  for (Index first = 0; first < absent.size(); first += kEdgesAtOnce) {
    const Index end = std::min(first + kEdgesAtOnce, absent.size());
    const auto weights = factor.inverse_factor().block(first, 0, end - first, end);
    const Matrix explained = product(view(cross.leftCols(end)), transposed(view(weights)), products);
    add_outer(view(explained), result, -1.0, products);
  }
  mirror_lower(result);
  const double fall = (before / result.diagonal().array().max(0.0)).maxCoeff();
  return {std::move(result), 1, rounding_unit(products) * factor.inflation() * fall, products, {}};
}

Covariance by_inverting(const Matrix& precision, const Pairs& pairs, double count, Precision products) {
  Cholesky factor(graph_information(precision, pairs, count), 1e-14, products);
  Covariance result{factor.inverse(), 1, rounding_unit(products) * factor.inflation(), products, {}};
  recycle(std::move(factor).release());
  return result;
}

Vector information_scales(const Pairs& pairs, double count) {
  Vector scales(pairs.size());
  for (Index p = 0; p < pairs.size(); ++p)
    scales[p] = std::sqrt(count) / (pairs.rows[p] == pairs.cols[p] ? 2 : 1);
  return scales;
}

}  // namespace

Matrix graph_information(const Matrix& precision, const Pairs& pairs, double count) {
  const Vector scales = information_scales(pairs, count);
  return pair_products(Cholesky(precision, 0).inverse(), pairs, pairs, scales, scales, true);
}

std::optional<Covariance> graph_covariance(const Matrix& precision, const Pairs& pairs, double count,
                                           double accuracy, Index leading) {
  const Index absent = precision.rows() * (precision.rows() + 1) / 2 - pairs.size();
  const bool nearly_complete = 2 * absent <= pairs.size();
  // The information's inflation is about the square of the precision's. The margin is for longer sums.
  const Cholesky factor(precision, 0);
  const double rounding = rounding_unit(Precision::kSingle) * square(factor.inflation());
  const bool single = pairs.size() >= kLeastForSingle && kMargin * rounding <= accuracy;
  if (!nearly_complete && !single) return std::nullopt;
  Covariance result = (nearly_complete ? by_conditioning : by_inverting)(
      precision, pairs, count, single ? Precision::kSingle : Precision::kDouble);
  if (!(result.rounding <= accuracy)) return std::nullopt;
  const Vector scales = information_scales(pairs, count);
  const Matrix fitted = factor.inverse();
  for (Index p = 0; p < pairs.size(); ++p) {
    const Index i = pairs.rows[p], j = pairs.cols[p];
    const double information = square(scales[p]) * (fitted(i, i) * fitted(j, j) + square(fitted(i, j)));
    result.inflation = std::max(result.inflation, information * result.matrix(p, p));
  }
  result.leading_columns =
      pair_products(fitted, pairs, pairs.subset(range(0, leading)), scales, scales.head(leading), false);
  return result;
}

}  // namespace bisector
