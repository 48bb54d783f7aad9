#include "engine/error_ledger.hpp"

#include <bitset>
#include <cmath>

namespace bisector {

ErrorLedger::ErrorLedger(const Vector& first_speeds)
    : errors_(kCopies, first_speeds.size()),
      per_error_(first_speeds.cwiseInverse()),
      signs_(Copies::Ones()),
      other_signs_(signs_) {
  errors_.setZero();
}

void ErrorLedger::begin_run(double kept_speed) {
  // Rows of a Hadamard matrix add neighbouring runs exactly in quadrature; random signs do so on average.
  if (runs_ % kCopies == 0) flips_ = random_() >> 8;
  for (int copy = 0; copy < kCopies; ++copy) {
    signs_[copy] = (std::bitset<2>(runs_ & copy).count() + (flips_ >> copy)) % 2 ? -1 : 1;
  }
  other_signs_ = signs_ * Copies(1, -1, -1, 1);
  ++runs_;
  largest_in_run_ = 0;
  worst_.setZero(kCopies, errors_.cols());
  kept_speed_ = 1.4 * kept_speed;  // with room for their own error, and for a speed that varies in the run
}

void ErrorLedger::step(const Array& errors, const Array& other_errors, Index leaving,
                       const Array& speeds_before, const Array& speeds_after) {
  const Copies delay =
      (errors_.col(leaving) + errors[leaving] * signs_ + other_errors[leaving] * other_signs_) /
      speeds_before[leaving];
  double largest = square(kept_speed_) * delay.square().sum(), total = 0;
  per_error_[leaving] = 0;
  missed_.setZero(kCopies, errors.size());
  for (Index term = 0; term < errors.size(); ++term) {
    if (per_error_[term] == 0) continue;
    const Copies missed = errors_.col(term) + errors[term] * signs_ + other_errors[term] * other_signs_ -
                          speeds_before[term] * delay;
    const double size = missed.square().sum() * square(per_error_[term]);
    largest = std::max(largest, size), total += size;
    errors_.col(term) = missed + speeds_after[term] * delay;
    missed_.col(term) = missed;
  }
  if (total > largest_in_run_) largest_in_run_ = total, worst_.swap(missed_);
  estimate_ = std::max(estimate_, std::sqrt(largest / kCopies));
}

void ErrorLedger::restrict_to(const Indices& remaining) {
  errors_ = errors_(Eigen::all, remaining).eval();
  per_error_ = per_error_(remaining).eval();
}

double ErrorLedger::magnification(const Vector& speeds) const {
  return std::max(1.0, (speeds.array() * per_error_).maxCoeff());
}

}  // namespace bisector
