#pragma once

#include "forward/active_fit.hpp"

namespace bisector::forward {

// The methods differ only in which coefficients must move the way of their correlations: none, those that
// are zero, or all. The last two need one response and groups of one column.
enum class Method { kLeastAngle, kLasso, kStagewise };

// Which groups move, and in what direction.
class ActiveSet {
 public:
  // The caller keeps Q'R and the coefficients up to date. Correlations up to `noise` count as 0.
  ActiveSet(Groups& groups, const Matrix& correlations, const Matrix& coefficients, Method method,
            Index most_rank, bool independent, double noise);

  // Takes in those of the groups at the common level that can move. Others may have to leave for them.
  void admit(const Indices& tied);
  void release(Index column);

  bool contains(Index group) const { return active_[group]; }
  // Whether the group lies in the span of the active ones for good.
  bool is_spanned(Index group) const { return spanned_[group]; }
  ActiveFit& fit() { return fit_; }
  // The fit's coefficients, for all columns. They are the shortest, if active groups overlap.
  Matrix direction() const;

 private:
  void admit_group(Index group);
  bool admit_signed(Index column);
  void restore_signs(Vector feasible);
  double sign(Index column) const { return correlations_(column, 0) > 0 ? 1 : -1; }

  Groups& groups_;
  const Matrix &correlations_, &coefficients_;
  const Method method_;
  const double noise_;
  ActiveFit fit_;
  std::vector<char> active_, spanned_;
  std::vector<Vector> null_space_;  // orthonormal combinations of active columns that vanish
};

}  // namespace bisector::forward
