#pragma once

// The prior of the average. docs/averaging.md has the model.

#include <array>

#include "averaging/least_squares.hpp"

namespace bisector::averaging {

// A term of several columns. Its coefficients are basis * u, where u's entries are independent.
struct Block {
  Indices columns;
  Matrix basis;
};

// Terms are numbered with the single columns first.
struct PriorTerms {
  Indices singles;
  std::vector<Block> blocks;
  Vector variances;  // of u, in units of the slab's variance; for a kept term, of the noise's
  Vector weights;    // multiply the odds of inclusion; infinite for a kept term

  Index count() const { return variances.size(); }
};

// A term in the model has the slab's variance times one of these, with these probabilities.
constexpr std::array<double, 3> kWidths{1.0 / 9, 1, 9}, kWidthShares{0.35, 0.5, 0.15};

struct Hyperprior {
  double included, excluded;  // the beta prior of the share of terms in the model
  double slab, slab_freedom;  // the scaled inverse chi-squared prior of the slab's variance
};

// A block, turned so that its directions are orthogonal in one problem.
struct TurnedBlock {
  TurnedBlock() = default;
  TurnedBlock(const Block& block, const LeastSquares& squares);

  Matrix turn, basis;  // u = turn * v, and the coefficients are basis * v
  Array curvatures;
};

// A least-squares problem, ready for the chains that share it.
struct Target {
  Target(std::shared_ptr<const LeastSquares> squares, const PriorTerms& terms);

  std::shared_ptr<const LeastSquares> squares;
  std::vector<TurnedBlock> blocks;
};

}  // namespace bisector::averaging
