// Families whose variance is mean^p: gamma, inverse Gaussian and Tweedie.

#include "kernels/kernels.hpp"
#include "regression/family.hpp"

namespace bisector {

namespace {

// The integral of exp(rate * s) from 0 to t.
Array growth(double rate, const Array& t) {
  if (rate == 0) return t;
  return mapped(kernels().expm1, rate * t) * (1 / rate);
}

// When the log mean moves by t, the loss changes by
//   mean^(2 - p) * growth(2 - p, t) - y * mean^(1 - p) * growth(1 - p, t).
class PowerVariance : public Family {
 public:
  PowerVariance(double power, double link_power) : power_(power), link_power_(link_power) {}

  Index cache_columns() const override { return kObserved + 1; }
  bool is_canonical() const override { return link_power_ == 1 - power_; }

  bool expand(const FamilyRows& rows, MatrixRef cache) const override {
    Array log_mean = rows.predictor;
    if (link_power_ != 0) log_mean = mapped(kernels().log, log_mean) / link_power_;
    cache.col(kExpected) = rows.weights.array() * mapped(kernels().exp, (2 - power_) * log_mean);
    const Array inverse_scale = mapped(kernels().exp, (1 - power_) * log_mean);  // may overflow where y is 0
    cache.col(kObserved) =
        (rows.y.array() > 0).select(rows.weights.array() * rows.y.array() * inverse_scale, 0);
    cache.col(kInformation) = cache.col(kExpected);
    if (link_power_ != 0) cache.col(kInformation).array() /= (link_power_ * rows.predictor.array()).square();
    return std::isfinite(log_mean.sum() + cache.sum());
  }

  double change(Objective objective, const FamilyRows& rows, const ConstMatrixRef& cache,
                VectorRef move) const override {
    const auto expected = cache.col(kExpected).array();
    const auto observed = cache.col(objective == Objective::kLoss ? kObserved : kExpected).array();
    Array t = move;
    if (link_power_ != 0) t = mapped(kernels().log1p, t / rows.predictor.array()) * (1 / link_power_);
    const Array first = expected * growth(2 - power_, t), second = observed * growth(1 - power_, t);
    const auto slope = (expected - observed) + (2 - power_) * first - (1 - power_) * second;
    if (link_power_ == 0) {
      move = slope;
    } else {
      move = slope / (link_power_ * (rows.predictor + move).array());
    }
    return (first - second).sum();
  }

  // Only a response that can be 0 draws a mean to 0.
  double largest_shift(const FamilyRows& rows, const ConstVectorRef& move) const override {
    return power_ < 2 ? Family::largest_shift(rows, move) : 0.0;
  }

 private:
  enum Cache { kInformation, kExpected, kObserved };

  const double power_, link_power_;
};

}  // namespace

std::shared_ptr<Family> power_family(double variance_power, double link_power) {
  return std::make_shared<PowerVariance>(variance_power, link_power);
}

}  // namespace bisector
