#pragma once

#include <cstdint>

#include "linalg/types.hpp"

namespace bisector {

// Compressed columns, each with its rows in ascending order. The arrays belong to the caller.
struct SparseMatrix {
  Index rows, cols;
  const Index* starts;
  const std::int32_t* row_of;
  const double* values;
};

// A column's weighted sum of squares about a centre. `total` is the sum of the weights.
double squares_about(const SparseMatrix& x, Index column, double centre, const ConstVectorRef& weights,
                     double total);

// Each column's weighted mean and variance, as the two columns of the result.
Matrix column_moments(const SparseMatrix& x, const ConstVectorRef& weights);

}  // namespace bisector
