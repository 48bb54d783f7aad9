#pragma once

// How a pass down the path spends its tolerance: how long a block may be, how finely a step is solved, and
// whether the pass must be repeated. docs/method.md explains the terms.

#include <optional>

#include "engine/block.hpp"
#include "engine/exact_step.hpp"

namespace bisector {

class ErrorPolicy {
 public:
  // `speeds` are the terms' at the start.
  ErrorPolicy(const Station& start, const Vector& speeds, double tolerance);

  // The error, as a radius, that the next block or step may add.
  double allowance(const Vector& speeds) const;
  double station_accuracy(double allowed) const;
  double step_accuracy(const Station& station, double allowed) const;
  double kept_accuracy() const;

  BlockLimits block_limits(double allowed) const;
  bool needs_bends(const PredictedBlock& block, double allowed) const;
  // Each of these learns from what was measured. Those with a result say whether the block may go on.
  bool accepts_bends(const Array& bends, const PredictedBlock& block, double allowed);
  bool accepts_block(const Station& start, const CorrectedBlock& block, double radius, bool measured_bends,
                     const Vector& speeds);
  void observe_step(const Station& start, const ExactStep& step, const Vector& speeds);
  void observe_drift(const Station& station, const Array& drift, double radius);
  // Of a move of the active coordinates. Returns the share of their slack that the knots may still use.
  std::optional<double> observe_pace(const Model& model, const Station& station, const Vector& move,
                                     double radius);

  // A copy of the ledger, in which a new run of steps has begun; and the same once those steps are taken.
  ErrorLedger next_ledger() const;
  void commit(ErrorLedger ledger, const Model& model, const Station& start, const Indices& remaining);
  double error() const { return ledger_.estimate(); }

  // The local tolerance of another pass, if this one's error calls for one and it could help.
  static std::optional<double> finer(double tolerance, double error, double wanted);

 private:
  double following_change(const Model& model, const Station& station, const Vector& move) const;

  const double tolerance_;
  const Index total_;
  const Array kept_errors_;  // standard errors at the start
  ErrorLedger ledger_;
  bool drift_shows_bends_, at_start_ = true;
  double drift_rate_, bend_, kept_speed_ = 0;
};

// Of the first information, relatively; and of a step that is taken apart from any pass, as a radius.
double start_accuracy(double tolerance);
double lone_step_accuracy(double tolerance);

}  // namespace bisector
