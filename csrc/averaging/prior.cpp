#include "averaging/prior.hpp"

#include <Eigen/Eigenvalues>

#include "linalg/product.hpp"

namespace bisector::averaging {

TurnedBlock::TurnedBlock(const Block& block, const LeastSquares& squares) {
  const Matrix half = product(view(squares.gram(block.columns)), view(block.basis));
  const Matrix information = product(transposed(view(block.basis)), view(half));
  // Under the weights that made the basis it is orthogonal already, and eigenvectors would be arbitrary.
  if (information.isDiagonal(1e-9)) {
    turn.setIdentity(information.rows(), information.rows()), curvatures = information.diagonal();
  } else {
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(information);
    turn = solver.eigenvectors(), curvatures = solver.eigenvalues().cwiseMax(0);
    for (Index i = 0; i < turn.cols(); ++i) turn.col(i) *= std::copysign(1.0, turn.col(i).sum());
  }
  basis = product(view(block.basis), view(turn));
}

Target::Target(std::shared_ptr<const LeastSquares> problem, const PriorTerms& terms)
    : squares(std::move(problem)), blocks(terms.blocks.size()) {
  parallel_for(length(blocks), [&](Index i) { blocks[i] = TurnedBlock(terms.blocks[i], *squares); });
}

}  // namespace bisector::averaging
