#include "optimal_design/coordinates.hpp"

#include <Eigen/QR>
#include <cmath>

#include "linalg/product.hpp"

namespace bisector::optimal_design {

namespace {

constexpr double kInSpan = 1e-11;  // a residual this small, relative to the vector, is rounding error
constexpr double kSteep = 16;      // a gap in level up to this magnifies rounding errors harmlessly
constexpr Index kBatch = 512;

Indices slice(const Indices& all, Index first, Index count) {
  return Indices(all.begin() + first, all.begin() + std::min(first + count, length(all)));
}

Indices by_falling_level(const Vector& levels) {
  std::vector<std::pair<double, Index>> keyed(levels.size());
  for (Index x = 0; x < levels.size(); ++x) keyed[x] = {-levels[x], x};
  std::stable_sort(keyed.begin(), keyed.end(), [](auto& a, auto& b) { return a.first < b.first; });
  Indices order(keyed.size());
  std::transform(keyed.begin(), keyed.end(), order.begin(), [](auto& key) { return key.second; });
  return order;
}

void project_out(const ConstMatrixRef& axes, MatrixRef vectors) {
  const Matrix along = product(transposed(view(axes)), view(vectors));
  multiply_add(view(axes), view(along), vectors, -1.0);
}

}  // namespace

Cholesky factor_information(const Matrix& vectors, const Vector& weights, Precision precision) {
  Indices used;
  std::vector<double> roots;
  for (Index i = 0; i < weights.size(); ++i) {
    if (weights[i] <= 0) continue;
    used.push_back(i);
    roots.push_back(std::sqrt(weights[i]));
  }
  View factor = pick_columns(view(vectors), used);
  factor.cols.scale = roots.data();
  Matrix information = Matrix::Zero(vectors.rows(), vectors.rows());
  add_outer(factor, information, 1.0, precision);
  return Cholesky(std::move(information));
}

Coordinates::Coordinates(const Candidates& candidates, Index pool_size) : candidates_(candidates) {
  const Indices by_level = by_falling_level(candidates.levels());
  Indices pool = find_axes(by_level);
  // Ranks that grow geometrically meet the informative points, be they the first few or all.
  const double growth = std::pow(double(by_level.size()), 1.0 / pool_size);
  for (double rank = 1; rank <= length(by_level); rank = std::max(rank + 1, rank * growth)) {
    pool.push_back(by_level[Index(rank) - 1]);
  }
  std::sort(pool.begin(), pool.end());
  pool.erase(std::unique(pool.begin(), pool.end()), pool.end());
  choose_start(pool);
}

Indices Coordinates::find_axes(const Indices& by_level) {
  const Index p = candidates_.parameters();
  axes_.resize(p, p);
  Indices sources;
  for (Index first = 0; length(sources) < p; first += kBatch / 8) {
    if (first >= length(by_level)) throw SingularError();
    checkpoint();
    const Indices batch = slice(by_level, first, kBatch / 8);
    Matrix residuals = candidates_.regressors(batch);
    const Vector negligible = kInSpan * residuals.colwise().norm();
    project_out(axes_.leftCols(length(sources)), residuals);
    for (Index i = 0; i < length(batch) && length(sources) < p; ++i) {
      auto residual = residuals.col(i);
      const auto known = axes_.leftCols(length(sources));
      for (int pass = 0; pass < 2 && residual.norm() > negligible[i]; ++pass) project_out(known, residual);
      if (residual.norm() <= negligible[i]) continue;
      axes_.col(length(sources)) = residual.normalized();
      sources.push_back(batch[i]);
    }
  }
  axis_levels_ = candidates_.levels()(sources);
  return sources;
}

void Coordinates::choose_start(const Indices& pool) {
  const Index p = candidates_.parameters();
  Matrix graded = graded_vectors(pool);
  const Vector scale = graded.cwiseAbs().rowwise().maxCoeff().cwiseInverse();
  graded.array().colwise() *= scale.array();
  const Eigen::ColPivHouseholderQR<MatrixRef> qr(graded);
  if (!scale.allFinite() || qr.rank() < p) throw SingularError();
  for (Index j = 0; j < p; ++j) start_.push_back(pool[qr.colsPermutation().indices()[j]]);
  const Matrix rotation = qr.householderQ().transpose() * Matrix(scale.asDiagonal());
  log_determinant_ = axis_levels_.sum() + 2 * (qr.matrixQR().diagonal().cwiseAbs().array().log().sum() -
                                               scale.array().log().sum());
  set_whitener(qr.matrixR().leftCols(p).triangularView<Eigen::Upper>().solve(rotation));
}

void Coordinates::set_whitener(Matrix whitener) {
  whitener_ = std::move(whitener);
  const Vector shrink = ((axis_levels_.tail<1>()[0] - axis_levels_.array()) / 2).exp();
  const Matrix scaled = whitener_ * shrink.asDiagonal();
  transform_ = product(view(scaled), transposed(view(axes_)));
}

void Coordinates::whiten(Matrix& vectors, const Vector& weights) {
  const Cholesky information = factor_information(vectors, weights);
  if (!information.is_definite()) throw SingularError();
  log_determinant_ += information.log_determinant();
  set_whitener(product(view(information.inverse_factor()), view(whitener_)));
  vectors = product(view(information.inverse_factor()), view(vectors));
}

// Along the axes, each in units of its own level.
Matrix Coordinates::graded_vectors(const Indices& points) const {
  const Matrix regressors = candidates_.regressors(points);
  Matrix graded = product(transposed(view(axes_)), view(regressors));
  Array rise, scale(axis_levels_.size());
  for (Index i = 0; i < length(points); ++i) {
    rise = (candidates_.levels()[points[i]] - axis_levels_.array()) / 2;
    kernels().exp(rise.size(), rise.data(), scale.data());
    graded.col(i).array() *= (rise > kSteep / 2).select(0.0, scale);
  }
  return graded;
}

Matrix Coordinates::vectors(const Indices& points) const {
  Matrix result = large_matrix(candidates_.parameters(), length(points));
  parallel_runs(length(points), kBatch, [&](Index first, Index count) {
    const Indices batch = slice(points, first, count);
    auto out = result.middleCols(first, count);
    if (std::any_of(batch.begin(), batch.end(), [&](Index x) { return height(x) > kSteep; })) {
      const Matrix graded = graded_vectors(batch);
      return multiply(view(whitener_), view(graded), out);
    }
    const Matrix regressors = candidates_.regressors(batch);
    multiply(view(transform_), view(regressors), out);
    for (Index i = 0; i < count; ++i) out.col(i) *= std::exp(height(batch[i]) / 2);
  });
  return result;
}

Vector Coordinates::variances(double slack) const {
  constexpr double kUnderflowHeight = 200;  // above it, what `transform_` lost to underflow could matter
  const std::optional<NormEstimates> norms = candidates_.estimate_norms(transform_);
  Vector result(candidates_.levels().size());
  parallel_runs(result.size(), 4 * kBatch, [&](Index first, Index count) {
    Array intensity = candidates_.levels().segment(first, count).array() - axis_levels_.tail<1>()[0];
    kernels().exp(count, intensity.data(), intensity.data());
    Indices doubtful;
    for (Index x = first; x < first + count; ++x) {
      if (norms && height(x) < kUnderflowHeight) {
        const double error = intensity[x - first] * norms->error[x];
        result[x] = intensity[x - first] * norms->value[x] + error;
        if (result[x] < 1 || 2 * error < slack) continue;
      }
      doubtful.push_back(x);
    }
    result(doubtful) = vectors(doubtful).colwise().squaredNorm();
  });
  return result;
}

}  // namespace bisector::optimal_design
