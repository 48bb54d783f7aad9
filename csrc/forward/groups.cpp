#include "forward/groups.hpp"

#include <stdexcept>

#include "linalg/cholesky.hpp"

namespace bisector::forward {

namespace {

Matrix orthonormalising(Matrix gram) {
  if (gram.size() == 1) return gram.cwiseSqrt().cwiseInverse();
  const Cholesky factor(std::move(gram));
  if (!factor.is_definite()) throw std::invalid_argument("a group's columns must be independent");
  return factor.inverse_factor().transpose();
}

}  // namespace

Groups::Groups(MatrixRef matrix, bool is_gram, const Indices& sizes)
    : matrix_(matrix), is_gram_(is_gram), first_(sizes.size() + 1), transforms_(sizes.size()) {
  std::partial_sum(sizes.begin(), sizes.end(), first_.begin() + 1);
  if (columns() != matrix.cols() || (is_gram && columns() != matrix.rows()) ||
      std::any_of(sizes.begin(), sizes.end(), [](Index size) { return size < 1; })) {
    throw std::invalid_argument("the groups must divide up the columns");
  }
  parallel_runs(count(), 16, [&](Index from, Index groups) {
    for (Index group = from; group < from + groups; ++group) {
      auto block = matrix_.middleCols(first(group), size(group));
      transforms_[group] = orthonormalising(is_gram ? Matrix(block.middleRows(first(group), size(group)))
                                                    : product(transposed(view(block)), view(block)));
      block = product(view(block), view(transforms_[group]));
    }
  });
  if (is_gram) orthonormalise_rows(matrix_);
}

void Groups::orthonormalise_rows(MatrixRef products) const {
  parallel_runs(products.cols(), 32, [&](Index from, Index width) {
    for (Index group = 0; group < count(); ++group) {
      auto block = products.block(first(group), from, size(group), width);
      if (size(group) == 1) {
        block *= transforms_[group](0, 0);
      } else {
        block = transforms_[group].transpose() * block;
      }
    }
  });
}

Vector Groups::products(const Indices& chosen, Index column) const {
  if (is_gram_) return matrix_.col(column)(chosen);
  return product(transposed(pick_columns(view(matrix_), chosen)), view(matrix_.col(column)));
}

Matrix Groups::correlate(const Indices& chosen, const View& coefficients) const {
  Matrix result = product(pick_columns(view(matrix_), chosen), coefficients);
  if (is_gram_) return result;
  return product(transposed(view(matrix_)), view(result));
}

}  // namespace bisector::forward
