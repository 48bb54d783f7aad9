#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "runtime/session.hpp"

namespace bisector {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using Array = Eigen::ArrayXd;
using MatrixRef = Eigen::Ref<Matrix>;
using VectorRef = Eigen::Ref<Vector>;
using ConstMatrixRef = Eigen::Ref<const Matrix>;
using ConstVectorRef = Eigen::Ref<const Vector>;
using Indices = std::vector<Index>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Single precision applies inside a product only. Its inputs and its result are always doubles.
enum class Precision { kSingle, kDouble };

template <class Container>
Index length(const Container& container) {
  return Index(container.size());
}

inline Indices range(Index first, Index end) {
  Indices result(end - first);
  std::iota(result.begin(), result.end(), first);
  return result;
}

inline Indices nonzero(const Vector& values) {
  Indices result;
  for (Index i = 0; i < values.size(); ++i) {
    if (values[i] != 0) result.push_back(i);
  }
  return result;
}

inline Index divide_up(Index total, Index part) { return (total + part - 1) / part; }

inline double square(double x) { return x * x; }

// Runs task(first, count) over runs of at most `run` items, on the session's threads.
template <class Task>
void parallel_runs(Index total, Index run, Task task) {
  parallel_for(divide_up(total, run), [&](Index i) { task(i * run, std::min(run, total - i * run)); });
}

}  // namespace bisector
