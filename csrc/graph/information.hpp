#pragma once

// The Fisher information of `count` rows about some entries of a precision matrix, and its inverse.

#include "engine/model.hpp"
#include "graph/sparse_factor.hpp"

namespace bisector {

// Only the lower triangle is set.
Matrix graph_information(const Matrix& precision, const Pairs& pairs, double count);

// To the relative `accuracy` in the standard errors. Empty where there is no shortcut to that.
std::optional<Covariance> graph_covariance(const Matrix& precision, const Pairs& pairs, double count,
                                           double accuracy, Index leading);

}  // namespace bisector
