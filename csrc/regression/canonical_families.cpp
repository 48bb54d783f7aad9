#include "kernels/kernels.hpp"
#include "regression/family.hpp"

namespace bisector {

namespace {

// For a canonical link, the loss is the divergence plus a linear tilt: the weighted residual.
enum Cache { kInformation, kTilt, kSign, kSlack, kProbability, kTrials, kExpectedTrials };

const double* tilt(Objective objective, const ConstMatrixRef& cache) {
  return objective == Objective::kLoss ? cache.col(kTilt).data() : nullptr;
}

class Poisson : public Family {
 public:
  Index cache_columns() const override { return kTilt + 1; }
  bool is_canonical() const override { return true; }

  bool expand(const FamilyRows& rows, MatrixRef cache) const override {
    auto mean = cache.col(kInformation).array();
    kernels().exp(mean.size(), rows.predictor.data(), mean.data());
    cache.col(kTilt) = rows.weights.array() * (mean - rows.y.array());
    mean *= rows.weights.array();
    return std::isfinite(mean.sum());
  }

  double change(Objective objective, const FamilyRows&, const ConstMatrixRef& cache,
                VectorRef move) const override {
    return kernels().exponential_change(move.size(), cache.col(kInformation).data(), tilt(objective, cache),
                                        move.data());
  }
};

class Logistic : public Family {
 public:
  Index cache_columns() const override { return kProbability + 1; }
  bool is_canonical() const override { return true; }

  bool expand(const FamilyRows& rows, MatrixRef cache) const override {
    constexpr double kFloor = 300;  // the probability stays far from underflow, and too small to matter
    const auto distance = rows.predictor.array().abs();
    auto p = cache.col(kProbability).array(), sign = cache.col(kSign).array();
    for (Index i = 0; i < sign.size(); ++i) sign[i] = std::copysign(1.0, -rows.predictor[i]);
    cache.col(kSlack) = (distance - kFloor).max(0.0);
    p = -distance.min(kFloor);
    kernels().exp(p.size(), p.data(), p.data());
    p /= 1 + p;
    cache.col(kInformation) = rows.weights.array() * p * (1 - p);
    cache.col(kTilt) = rows.weights.array() * (((1 - sign) / 2 - rows.y.array()) + sign * p);
    return std::isfinite(distance.sum());
  }

  double change(Objective objective, const FamilyRows& rows, const ConstMatrixRef& cache,
                VectorRef move) const override {
    const LogisticRows mirrored{cache.col(kSign).data(), cache.col(kSlack).data(),
                                cache.col(kProbability).data()};
    return kernels().logistic_change(move.size(), mirrored, rows.weights.data(), tilt(objective, cache),
                                     move.data());
  }
};

// Its loss is that of y successes in y + shape trials, at log odds log(mean / shape).
class NegativeBinomial : public Logistic {
 public:
  explicit NegativeBinomial(double shape) : shape_(shape) {}

  Index cache_columns() const override { return kExpectedTrials + 1; }
  bool is_canonical() const override { return false; }

  bool expand(const FamilyRows& rows, MatrixRef cache) const override {
    const Array mean = mapped(kernels().exp, rows.predictor), trials = rows.y.array() + shape_;
    const Vector share = rows.y.array() / trials, log_odds = rows.predictor.array() - std::log(shape_);
    cache.col(kTrials) = rows.weights.array() * trials;
    cache.col(kExpectedTrials) = rows.weights.array() * (mean + shape_);
    Logistic::expand({share, cache.col(kTrials), log_odds}, cache);
    cache.col(kInformation) = rows.weights.array() * shape_ * mean / (mean + shape_);
    cache.col(kTilt) = rows.weights.array() * shape_ * (mean - rows.y.array()) / (mean + shape_);
    return std::isfinite(mean.sum());
  }

  double change(Objective objective, const FamilyRows& rows, const ConstMatrixRef& cache,
                VectorRef move) const override {
    const auto trials = cache.col(objective == Objective::kLoss ? kTrials : kExpectedTrials);
    return Logistic::change(objective, {rows.y, trials, rows.predictor}, cache, move);
  }

 private:
  const double shape_;
};

}  // namespace

std::shared_ptr<Family> negative_binomial_family(double shape) {
  return std::make_shared<NegativeBinomial>(shape);
}
std::shared_ptr<Family> logistic_family() { return std::make_shared<Logistic>(); }
std::shared_ptr<Family> poisson_family() { return std::make_shared<Poisson>(); }

}  // namespace bisector
