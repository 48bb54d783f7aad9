#pragma once

#include "linalg/types.hpp"

namespace bisector {

// Scores of subsets S of terms in a linear model, whose coordinates are consecutive term by term:
//   squares(S) + volume_weight * log det matrix[S, S] + cost * (the number of terms),
// where squares(S) = total - cross[S]' matrix[S, S]^-1 cross[S]. If `observations` is positive, the variance
// is unknown, and observations * log(squares) stands in for the squares.
struct SubsetScores {
  ConstMatrixRef matrix;  // positive definite, and whole
  Vector cross;
  double total, observations, volume_weight, cost;
  Indices sizes;
  std::vector<Indices> contains;  // per term: those that must be in any subset that has it
  Index fixed;                    // the first terms, which every subset has
};

// Adds, drops or swaps whichever term lowers the score most, until none does or the moves run out.
Indices improve_subset(const SubsetScores& scores, Indices subset, int most_moves);

}  // namespace bisector
