#include "regression/family.hpp"

#include <cmath>

namespace bisector {

double Family::largest_information_shift(const FamilyRows& rows, const ConstVectorRef& move) const {
  Matrix before(move.size(), cache_columns()), after(move.size(), cache_columns());
  const Vector moved = rows.predictor + move;
  if (!expand(rows, before) || !expand({rows.y, rows.weights, moved}, after)) return kInfinity;
  const Array floor = 1e-100 * rows.weights;
  return ((after.col(0).array() + floor) / (before.col(0).array() + floor)).log().abs().maxCoeff();
}

}  // namespace bisector
