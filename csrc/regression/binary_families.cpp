// Binomial families whose link is not the logit.

#include <cmath>

#include "kernels/kernels.hpp"
#include "regression/family.hpp"

namespace bisector {

namespace {

// The log probabilities of success and failure, and the sizes of their derivatives.
struct Outcomes {
  Array log_success, log_failure, rise, fall;
};

Outcomes probit(const Array& predictor) {
  constexpr double kRootTwoPi = 2.5066282746310002, kRootHalf = 0.7071067811865476, kFarTail = 35;
  const Index n = predictor.size();
  const Array distance = predictor.abs(),
              density = mapped(kernels().exp, -distance.square() / 2) / kRootTwoPi;
  const Array tail = distance.unaryExpr([&](double x) { return std::erfc(kRootHalf * x) / 2; });
  Outcomes result{mapped(kernels().log1p, -tail), mapped(kernels().log, tail), density / (1 - tail),
                  density / tail};
  for (Index i = 0; i < n; ++i) {
    if (const double x = distance[i]; x > kFarTail) {  // Laplace's continued fraction, where erfc underflows
      result.fall[i] = x + 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / x))));
      result.log_failure[i] = -x * x / 2 - std::log(kRootTwoPi * result.fall[i]);
    }
    // Indexing, because a branch on the sign would be mispredicted half of the time.
    const bool negative = predictor[i] < 0;
    const double logs[] = {result.log_success[i], result.log_failure[i]},
                 slopes[] = {result.rise[i], result.fall[i]};
    result.log_success[i] = logs[negative], result.log_failure[i] = logs[!negative];
    result.rise[i] = slopes[negative], result.fall[i] = slopes[!negative];
  }
  return result;
}

Outcomes cloglog(const Array& predictor) {
  constexpr double kLimit = 300;  // below minus this, the log probability is the predictor itself
  const Array hazard = mapped(kernels().exp, predictor.max(-kLimit).min(kLimit));
  const Array success = -mapped(kernels().expm1, -hazard);
  return {mapped(kernels().log, success) + (predictor + kLimit).min(0.0), -hazard,
          hazard * mapped(kernels().exp, -hazard) / success, hazard};
}

class Binary : public Family {
 public:
  explicit Binary(Outcomes (*link)(const Array&)) : link_(link) {}

  Index cache_columns() const override { return kExpected + 2; }

  bool expand(const FamilyRows& rows, MatrixRef cache) const override {
    const Outcomes at = link_(rows.predictor);
    const auto weights = rows.weights.array();
    cache.col(kInformation) = weights * at.rise * at.fall;
    cache.col(kLogSuccess) = at.log_success;
    cache.col(kLogFailure) = at.log_failure;
    cache.col(kObserved) = weights * rows.y.array();
    cache.col(kObserved + 1) = weights * (1 - rows.y.array());
    cache.col(kExpected) = weights * mapped(kernels().exp, at.log_success);
    cache.col(kExpected + 1) = weights * mapped(kernels().exp, at.log_failure);
    return std::isfinite(rows.predictor.sum());
  }

  double change(Objective objective, const FamilyRows& rows, const ConstMatrixRef& cache,
                VectorRef move) const override {
    const Index counts = objective == Objective::kLoss ? kObserved : kExpected;
    const auto successes = cache.col(counts).array(), failures = cache.col(counts + 1).array();
    const Outcomes at = link_(rows.predictor + move);
    move = failures * at.fall - successes * at.rise;
    return (successes * (cache.col(kLogSuccess).array() - at.log_success) +
            failures * (cache.col(kLogFailure).array() - at.log_failure))
        .sum();
  }

  double largest_shift(const FamilyRows& rows, const ConstVectorRef& move) const override {
    return largest_information_shift(rows, move);
  }

 private:
  // Each count has a column of successes, and then one of failures.
  enum Cache { kInformation, kLogSuccess, kLogFailure, kObserved, kExpected = kObserved + 2 };

  Outcomes (*const link_)(const Array&);
};

}  // namespace

std::shared_ptr<Family> probit_family() { return std::make_shared<Binary>(probit); }
std::shared_ptr<Family> cloglog_family() { return std::make_shared<Binary>(cloglog); }

}  // namespace bisector
