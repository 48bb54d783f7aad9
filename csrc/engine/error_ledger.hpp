#pragma once

#include <cmath>
#include <random>

#include "linalg/types.hpp"

namespace bisector {

// Estimates the path's error by carrying the local errors along it, to first order. An error in a term's
// distance changes when it leaves, and so moves every other term: the more, the further its speed has fallen.
//
// The local errors' signs are unknown, so a few copies are carried, each with its own sign per run of steps.
// Within a run they keep their signs relative to each other, because those of near twins cancel.
class ErrorLedger {
 public:
  explicit ErrorLedger(const Vector& first_speeds);

  // `kept_speed` is how many standard errors the kept coordinates move per unit of radius.
  void begin_run(double kept_speed);
  // The step adds two errors to each distance. Their causes differ, so they never count as cancelling. Terms
  // that have left are ignored.
  void step(const Array& errors, const Array& other_errors, Index leaving, const Array& speeds_before,
            const Array& speeds_after);
  // A term that slows down as it shrinks keeps its error in time, so that of its distance shrinks too.
  void stretch(const Array& factors) { errors_.rowwise() *= factors.transpose(); }
  // As a radius. It is not carried along, since it already allows for the worst collapse of a speed.
  void add_rounding(double error) { rounding_ = std::hypot(rounding_, error * std::max(1.0, kept_speed_)); }
  // The distances' errors, terms by copies, at the step of this run where their sum of squares was largest.
  Matrix worst_of_run() const { return worst_.transpose(); }
  // The error of something that is worked out from the terms, in its standard errors.
  void include(double error) { estimate_ = std::max(estimate_, error); }
  void restrict_to(const Indices& remaining);

  // The largest of these speeds against the same term's first; at least 1.
  double magnification(const Vector& speeds) const;
  // In standard errors of the starting model.
  double estimate() const { return std::hypot(estimate_, rounding_); }

 private:
  static constexpr int kCopies = 4;
  using Copies = Eigen::Array<double, kCopies, 1>;

  Eigen::Array<double, kCopies, Eigen::Dynamic> errors_, missed_, worst_;
  Array per_error_;  // 1 over the first speed; 0 once the term has left
  Copies signs_, other_signs_;
  std::minstd_rand random_{20270102};
  unsigned runs_ = 0, flips_ = 0;
  double kept_speed_ = 0, estimate_ = 0, rounding_ = 0, largest_in_run_ = 0;
};

}  // namespace bisector
