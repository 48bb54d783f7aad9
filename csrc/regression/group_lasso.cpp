#include "regression/group_lasso.hpp"

#include <cmath>

namespace bisector {

Vector group_lasso(const ConstMatrixRef& information, Vector gradient, Vector start, const Indices& sizes,
                   const Vector& thresholds) {
  constexpr int kMaxSweeps = 200;
  Indices first{0};
  Vector curvatures(length(sizes));
  for (Index size : sizes) {  // Gershgorin's bound, which is exact for one coordinate
    const auto block = information.block(first.back(), first.back(), size, size);
    curvatures[length(first) - 1] = block.cwiseAbs().rowwise().sum().maxCoeff();
    first.push_back(first.back() + size);
  }
  Vector target;
  double largest = kInfinity;
  for (int sweep = 0; sweep < kMaxSweeps && largest > 2e-3; ++sweep, checkpoint()) {
    largest = 0;
    for (Index group = 0; group < length(sizes); ++group) {
      if (!(curvatures[group] > 0)) continue;
      auto values = start.segment(first[group], sizes[group]);
      target = values - gradient.segment(first[group], sizes[group]) / curvatures[group];
      const double norm = target.norm(), cut = thresholds[group] / curvatures[group];
      target *= norm > cut ? 1 - cut / norm : 0.0;
      if (cut > 0) largest = std::max(largest, (target - values).norm() / cut);
      for (Index i = 0; i < sizes[group]; ++i) {
        if (target[i] != values[i]) gradient += (target[i] - values[i]) * information.col(first[group] + i);
      }
      values = target;
    }
  }
  return start;
}

}  // namespace bisector
