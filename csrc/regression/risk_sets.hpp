#pragma once

// Cox's partial likelihood as a function of the linear predictor, with Efron's handling of ties.

#include "linalg/types.hpp"

namespace bisector {

// Who is at risk at each time that has an event. If the weights are `repeated` rows, an event of weight 2 is
// two tied events. Otherwise tied rows share their mean weight, as in R.
class RiskSets {
 public:
  RiskSets(const ConstVectorRef& times, const ConstVectorRef& events, Vector weights, bool repeated = true);

  const std::vector<double>& event_times() const { return event_times_; }

 private:
  friend class PartialLikelihood;

  void add_factors(double deaths);

  Vector weights_, deaths_;
  std::vector<double> event_times_;
  // Rows are pooled: 2 t + 1 for an event at the t-th time, counted from 1, and 2 t for a row that is
  // censored from that time up to the next.
  std::vector<int> pools_;
  // Each factor of the likelihood has a time, a power, and the share of that time's events still at risk.
  std::vector<int> factor_times_;
  std::vector<double> powers_, shares_;
};

// Minus the log partial likelihood, about one linear predictor. The risk sets must outlive it.
class PartialLikelihood {
 public:
  PartialLikelihood(const RiskSets& sets, const ConstVectorRef& predictor);

  double events() const { return powers_.sum(); }
  double loss() const { return loss_; }
  // Per row: its events less those expected, which is minus the gradient; and those expected.
  std::pair<Vector, Vector> residuals() const { return {sets_.deaths_.array() - expected_, expected_}; }
  // The logarithm of the baseline hazard's jump at each event time.
  Vector log_hazards() const;

  // As Family::change. The divergence has the expected events in place of the observed ones.
  double change(bool observed, VectorRef move) const;
  // Replaces x by the Hessian times x.
  void apply_hessian(VectorRef x) const;

 private:
  // Sums values over each factor's risk set; and the transpose, which sums over each row's factors.
  Array sum_at_risk(const Array& values) const;
  Array sum_of_factors(const Array& values) const;

  const RiskSets& sets_;
  const Eigen::Map<const Array> powers_;
  const Vector predictor_;
  // Risks at a time are in units of the largest one there, so that no spread of the predictor underflows.
  Array levels_, decays_, risks_, inverse_totals_, expected_;
  Index last_row_ = 0;
  double loss_;
};

}  // namespace bisector
