#pragma once

#include <cstdint>

#include "linalg/types.hpp"

namespace bisector {

// Entries of a symmetric matrix, by row and column.
struct Pairs {
  Indices rows, cols;

  Index size() const { return length(rows); }
  Pairs subset(const Indices& chosen) const;
};

// One number from each of several matrices with the same zeros, which are factorised in step.
template <int Width>
using Lanes = Eigen::Array<double, Width, 1>;
constexpr int kWideLanes = 8;

// How to factorise symmetric matrices with given zeros. Nodes with few neighbours are eliminated one by one,
// the fewest first, and the rest form a dense core. A matrix is an array of slots: its entries and the fill.
class SparseFactor {
 public:
  // Of all the `pairs`, those at `present` may be other than zero, as may the diagonal.
  SparseFactor(Index nodes, const Pairs& pairs, const Indices& present);

  Index slots() const { return core_start_ + core_ * core_; }
  Index core() const { return core_; }
  // Negative for a pair that has none.
  Index slot(Index pair) const { return slot_of_[pair]; }

  // Returns the log determinants, NaN where a matrix is not positive definite. The slots are overwritten:
  // if `invert`, by the same entries of the inverse (Takahashi's recursion).
  template <int Width>
  Lanes<Width> factorise(Lanes<Width>* slots, bool invert) const;

 private:
  template <int Width>
  Lanes<Width> eliminate(Lanes<Width>* slots) const;
  template <int Width>
  Lanes<Width> factorise_core(Lanes<Width>* slots, bool invert) const;
  template <int Width>
  void substitute_back(Lanes<Width>* slots) const;

  Indices slot_of_;
  Indices starts_;                     // of each eliminated node's slots: its diagonal, then its neighbours
  std::vector<std::int32_t> targets_;  // per such node, the slots of all pairs of its neighbours
  Index core_start_ = 0, core_ = 0;
};

}  // namespace bisector
