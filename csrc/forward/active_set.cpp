#include "forward/active_set.hpp"

namespace bisector::forward {

ActiveSet::ActiveSet(Groups& groups, const Matrix& correlations, const Matrix& coefficients, Method method,
                     Index most_rank, bool independent, double noise)
    : groups_(groups),
      correlations_(correlations),
      coefficients_(coefficients),
      method_(method),
      noise_(noise),
      fit_(groups, correlations, most_rank, independent),
      active_(groups.count()),
      spanned_(groups.count()) {}

void ActiveSet::admit(const Indices& tied) {
  if (method_ == Method::kLeastAngle) {
    for (const Index group : tied) admit_group(group);
    return;
  }
  // Lawson and Hanson's non-negative least squares, from the last direction. Rounding could make it cycle.
  Indices candidates = tied;
  for (Index pass = 0, admitted = 1; admitted > 0 && pass < 10 + 3 * length(candidates); ++pass) {
    const Indices before = fit_.columns();
    admitted = 0;
    for (const Index column : candidates) admitted += !active_[column] && admit_signed(column);
    for (const Index column : before) {
      if (!active_[column] && !std::count(candidates.begin(), candidates.end(), column)) {
        candidates.push_back(column);
      }
    }
  }
}

void ActiveSet::admit_group(Index group) {
  checkpoint();
  spanned_[group] = true;
  if (fit_.is_full()) return;
  std::vector<Vector> vanishing;
  for (Index column = groups_.first(group); column < groups_.first(group + 1); ++column) {
    if (const std::optional<Vector> explained = fit_.add(column)) {
      Vector& combination = vanishing.emplace_back(Vector::Unit(groups_.columns(), column));
      combination(fit_.columns()) = -*explained;
    }
  }
  if (length(vanishing) == groups_.size(group)) return;
  active_[group] = true;
  for (Vector& combination : vanishing) {
    for (const Vector& other : null_space_) combination -= other.dot(combination) * other;
    null_space_.push_back(combination.normalized());
  }
}

bool ActiveSet::admit_signed(Index column) {
  checkpoint();
  if (fit_.is_full()) return false;
  Vector feasible(fit_.size() + 1);
  feasible << fit_.coefficients(), 0;
  const double slope = groups_.products(fit_.columns(), column).dot(feasible.head(fit_.size()));
  if (sign(column) * (correlations_(column, 0) - slope) <= noise_ || fit_.add(column)) return false;
  active_[column] = true;
  restore_signs(std::move(feasible));
  return active_[column];
}

// Goes from a direction with the right signs towards the fit, and releases each column that would turn.
void ActiveSet::restore_signs(Vector feasible) {
  while (true) {
    double share = kInfinity;
    Index turning = -1;
    for (Index place = 0; place < fit_.size(); ++place) {
      const Index column = fit_.columns()[place];
      const double from = sign(column) * feasible[place], to = sign(column) * fit_.coefficients()(place, 0);
      if (to > 0 || (method_ == Method::kLasso && coefficients_(column, 0) != 0)) continue;
      const double reached = from > 0 ? from / (from - to) : 0;
      if (reached < share) share = reached, turning = place;
    }
    if (turning < 0) return;
    const Vector moved = feasible + share * (fit_.coefficients().col(0) - feasible);
    feasible.resize(moved.size() - 1);
    feasible << moved.head(turning), moved.tail(feasible.size() - turning);
    release(fit_.columns()[turning]);
  }
}

void ActiveSet::release(Index column) {
  const Indices& columns = fit_.columns();
  fit_.remove(std::find(columns.begin(), columns.end(), column) - columns.begin());
  active_[column] = false;
}

Matrix ActiveSet::direction() const {
  Matrix result = Matrix::Zero(groups_.columns(), correlations_.cols());
  result(fit_.columns(), Eigen::all) = fit_.coefficients();
  for (const Vector& vanishing : null_space_) result -= vanishing * (vanishing.transpose() * result);
  return result;
}

}  // namespace bisector::forward
