#include "forward/active_fit.hpp"

#include <Eigen/Jacobi>

namespace bisector::forward {

namespace {

constexpr double kDependent = 1e-13;  // of a pivot, per squared length of the combination that leaves it
constexpr double kRounding = 2e-16;   // in the same units
constexpr Index kPanel = 64;          // columns of V that stay in the cache between their two uses

}  // namespace

ActiveFit::ActiveFit(Groups& groups, const Matrix& correlations, Index most, bool independent)
    : groups_(groups),
      correlations_(correlations),
      most_(most),
      independent_(independent),
      coefficients_(most, correlations.cols()),
      slopes_(Matrix::Zero(correlations.rows(), correlations.cols())) {}

Vector ActiveFit::solve(const Vector& right) const {
  const Index panels = divide_up(size(), kPanel);
  Matrix parts = Matrix::Zero(size(), panels);
  const auto apply = [&](Index task) {
    const Index panel = panels - 1 - task, first = panel * kPanel, end = std::min(size(), first + kPanel);
    const View columns = view(basis_.block(0, first, end, end - first));
    double along[kPanel] = {};
    kernels().add_product(transposed(columns), right.data(), along);
    kernels().add_product(columns, along, parts.col(panel).data());
  };
  if (panels > 4) {
    parallel_for(panels, apply);
  } else {
    for (Index task = 0; task < panels; ++task) apply(task);
  }
  return parts.rowwise().sum();
}

Eigen::RowVectorXd ActiveFit::loadings(Index place) const {
  return basis_.col(place).head(size()).transpose() * correlations_(columns_, Eigen::all);
}

std::optional<Vector> ActiveFit::add(Index column) {
  const Index place = size();
  const Vector products = groups_.products(columns_, column), explained = solve(products);
  const double growth = 1 + explained.squaredNorm();
  const double pivot = std::max(1 - products.dot(explained), kRounding * growth);
  if (is_full() || (!independent_ && pivot <= kDependent * growth)) return explained;
  if (place == basis_.cols()) {
    const Index room = std::min(most_, std::max<Index>(2 * place, 1000));
    Matrix larger = large_matrix(room, room);
    larger.topLeftCorner(place, place) = basis_;
    basis_ = std::move(larger);
  }
  columns_.push_back(column);
  basis_.row(place).head(place).setZero();
  auto added = basis_.col(place).head(size());
  added << -explained, 1;
  added /= std::sqrt(pivot);
  coefficients_.row(place).setZero();
  coefficients_.topRows(size()).noalias() += added * loadings(place);
  return std::nullopt;
}

// Rotations gather the row into the last column of V, which then holds all that the leaving column adds.
void ActiveFit::remove(Index place) {
  const Index last = size() - 1;
  for (Index i = place; i < last; ++i) {
    Eigen::JacobiRotation<double> rotation;
    rotation.makeGivens(basis_(place, i + 1), basis_(place, i));
    basis_.topRows(i + 2).applyOnTheRight(i + 1, i, rotation);
    double* const column = basis_.col(i).data();
    std::copy(column + place + 1, column + i + 2, column + place);
    column[i + 1] = 0;
  }
  // Its loadings are read from D, since any trace of the row that was left behind would unbalance the rest.
  const Eigen::RowVectorXd along = coefficients_.row(place) / basis_(place, last);
  coefficients_.topRows(size()).noalias() -= basis_.col(last).head(size()) * along;
  coefficients_.middleRows(place, last - place) = coefficients_.middleRows(place + 1, last - place).eval();
  columns_.erase(columns_.begin() + place);
  in_slopes_ = -1;
}

void ActiveFit::shrink(double share) {
  coefficients_.topRows(size()) *= share;
  slopes_ *= share;
}

const Matrix& ActiveFit::slopes() {
  const Index added = size() - in_slopes_;
  if (added == 0) return slopes_;
  if (in_slopes_ < 0 || added >= slopes_.cols()) {
    slopes_ = groups_.correlate(columns_, view(coefficients()));
  } else {
    const Matrix changes = groups_.correlate(columns_, view(basis_.block(0, in_slopes_, size(), added)));
    Matrix along(added, slopes_.cols());
    for (Index i = 0; i < added; ++i) along.row(i) = loadings(in_slopes_ + i);
    multiply_add(view(changes), view(along), slopes_);
  }
  in_slopes_ = size();
  return slopes_;
}

}  // namespace bisector::forward
