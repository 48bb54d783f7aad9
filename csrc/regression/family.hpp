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

  // Whether the linear predictor is a log mean or log odds, which can run off to infinity.
  virtual bool can_escape() const { return true; }
};

// y is a proportion, and the weights count the trials.
std::shared_ptr<Family> logistic_family();
std::shared_ptr<Family> poisson_family();

}  // namespace bisector
