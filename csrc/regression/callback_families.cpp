// A family that was compiled elsewhere.

#include <cmath>
#include <string>

#include "regression/family.hpp"

namespace bisector {

namespace {

// Runs call(first, count) on all rows. A failure is then sought row by row, to be named.
template <class Call>
void checked(const ConstVectorRef& predictor, Call call) {
  if (call(0, predictor.size())) return;
  Index row = 0;
  while (row + 1 < predictor.size() && call(row, 1)) ++row;
  throw std::invalid_argument(
      "a function of the family raised an exception at eta = " + std::to_string(predictor[row]) +
      "; outside its domain, the loss should return infinity");
}

class CallbackFamily : public Family {
 public:
  explicit CallbackFamily(FamilyCallbacks callbacks) : callbacks_(callbacks) {}

  Index cache_columns() const override { return kOwnLoss + 1; }

  bool expand(const FamilyRows& rows, MatrixRef cache) const override {
    Vector unused(rows.y.size());
    loss(rows.y, rows.predictor, cache.col(kLoss), unused);
    if (!std::isfinite(cache.col(kLoss).sum())) return false;
    checked(rows.predictor, [&](Index first, Index count) {
      return callbacks_.expand(count, rows.predictor.data() + first, &cache(first, kMean),
                               &cache(first, kInformation));
    });
    loss(cache.col(kMean), rows.predictor, cache.col(kOwnLoss), unused);
    cache.col(kInformation).array() *= rows.weights.array();
    return std::isfinite(cache.sum()) && cache.col(kInformation).minCoeff() >= 0;
  }

  // The divergence is the loss with the point's own mean as the response.
  double change(Objective objective, const FamilyRows& rows, const ConstMatrixRef& cache,
                VectorRef move) const override {
    const bool observed = objective == Objective::kLoss;
    const Vector moved = rows.predictor + move;
    Vector losses(move.size());
    loss(observed ? rows.y : ConstVectorRef(cache.col(kMean)), moved, losses, move);
    move.array() *= rows.weights.array();
    return rows.weights.dot(losses - cache.col(observed ? kLoss : kOwnLoss));
  }

  double largest_shift(const FamilyRows& rows, const ConstVectorRef& move) const override {
    return largest_information_shift(rows, move);
  }

 private:
  enum Cache { kInformation, kMean, kLoss, kOwnLoss };

  void loss(const ConstVectorRef& y, const ConstVectorRef& predictor, VectorRef losses,
            VectorRef gradients) const {
    checked(predictor, [&](Index first, Index count) {
      return callbacks_.loss(count, y.data() + first, predictor.data() + first, &losses[first],
                             &gradients[first]);
    });
  }

  const FamilyCallbacks callbacks_;
};

}  // namespace

std::shared_ptr<Family> callback_family(FamilyCallbacks callbacks) {
  return std::make_shared<CallbackFamily>(callbacks);
}

}  // namespace bisector
