#pragma once

#include "engine/model.hpp"

namespace bisector {

// A run of rows at one value of the linear predictor.
struct FamilyRows {
  ConstVectorRef y, weights, predictor;
};

// A response distribution and its link. It is called once per run of rows, and knows nothing of X.
class Family {
 public:
  virtual ~Family() = default;

  // How many columns `expand` fills. The first is always the Fisher information of the linear predictor.
  virtual Index cache_columns() const = 0;

  // Fills the cache for these rows, weights included. Returns false outside the domain.
  virtual bool expand(const FamilyRows& rows, MatrixRef cache) const = 0;

  // Returns the objective's change under a move of the linear predictor, and replaces the move by the
  // objective's derivative there. Not finite outside the domain.
  virtual double change(Objective objective, const FamilyRows& rows, const ConstMatrixRef& cache,
                        VectorRef move) const = 0;

  // Whether the loss's second derivative is the Fisher information.
  virtual bool is_canonical() const { return false; }

  // The largest change that a move makes to a log mean or log odds that could run off to infinity.
  virtual double largest_shift(const FamilyRows& /*rows*/, const ConstVectorRef& move) const {
    return move.cwiseAbs().maxCoeff();
  }

 protected:
  // Serves as largest_shift for any link, because in a tail the information falls as the probability does.
  double largest_information_shift(const FamilyRows& rows, const ConstVectorRef& move) const;
};

// A vector kernel, such as kernels().exp, of an expression.
inline Array mapped(void (*kernel)(Index, const double*, double*), Array x) {
  kernel(x.size(), x.data(), x.data());
  return x;
}

// y is a proportion, and the weights count the trials.
std::shared_ptr<Family> logistic_family();
std::shared_ptr<Family> probit_family();
std::shared_ptr<Family> cloglog_family();

// All with a log link, but for power_family, whose linear predictor is mean^link_power unless that is 0.
std::shared_ptr<Family> poisson_family();
std::shared_ptr<Family> negative_binomial_family(double shape);
std::shared_ptr<Family> power_family(double variance_power, double link_power);

// A family as two C functions over `n` rows, at unit weight. Each returns 0 if it failed.
struct FamilyCallbacks {
  int (*expand)(Index n, const double* predictor, double* mean, double* information);
  int (*loss)(Index n, const double* y, const double* predictor, double* loss, double* gradient);
};
std::shared_ptr<Family> callback_family(FamilyCallbacks callbacks);

}  // namespace bisector
