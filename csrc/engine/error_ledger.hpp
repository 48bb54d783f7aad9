#pragma once

#include <cmath>

#include "engine/terms.hpp"

namespace bisector {

// Adds up local errors into an estimate of the path's own. An error in a term's distance also changes the
// time at which it leaves, which moves every other term: the more so, the more its speed has fallen.
class ErrorLedger {
 public:
  explicit ErrorLedger(Vector first_speeds)
      : first_speeds_(std::move(first_speeds)), variances_(Vector::Zero(first_speeds_.size())) {}

  // The largest speed so far met, against the same term's first; at least 1.
  double magnification(const Terms& terms, const Vector& speeds) const {
    return std::max(1.0, speeds.cwiseQuotient(first_speeds_(terms.ids)).maxCoeff());
  }

  // Enters a run of steps. `errors` are of the distances; `last_speeds` as each term left, or at the end.
  void enter(const Terms& terms, const Indices& leaving, const Vector& errors, const Vector& speeds,
             const Vector& last_speeds) {
    variances_(terms.ids) += errors.cwiseAbs2();
    const Array deviations = variances_(terms.ids).cwiseSqrt();
    const Array delays = deviations(leaving) / last_speeds(leaving).array();
    const Array misses = deviations + delays.maxCoeff() * speeds.array();
    estimate_ = std::max(estimate_, (misses / first_speeds_(terms.ids).array()).maxCoeff());
    variances_(terms.ids) += (speeds - last_speeds).cwiseAbs2() * delays.square().mean();
  }

  double estimate() const { return estimate_; }

 private:
  const Vector first_speeds_;
  Vector variances_;
  double estimate_ = 0;
};

}  // namespace bisector
