#pragma once

#include "linalg/types.hpp"

namespace bisector {

// Sums over the cells of a table in row-major order. One cell is a subset of another if, on every axis, it
// has level 0 or the other's level. With two levels per axis, the cells are bit masks.
class SubsetSums {
 public:
  explicit SubsetSums(const Indices& shape);
  // Skips the work that these cells do not need, which is most of it if they have few levels other than 0.
  SubsetSums(const Indices& shape, Indices cells);

  // Replaces each entry by the sum over its subsets. Entries outside the given cells must be 0.
  void over_subsets(VectorRef values) const;
  // The transpose: replaces the given cells' entries by the sums over their supersets, and spoils the others.
  void over_supersets(VectorRef values) const;

 private:
  // Along one axis, among the entries from `first` up to `end`.
  struct Pass {
    Index first, end, stride, levels;
  };
  using Cell = Indices::const_iterator;

  void plan_all(const Indices& shape, Index axis, Index first, Index size);
  void plan_some(const Indices& shape, Index axis, Index first, Index size, Cell begin, Cell end);

  std::vector<Pass> passes_;
};

inline Index cell_count(const Indices& shape) {
  return std::accumulate(shape.begin(), shape.end(), Index(1), std::multiplies<>());
}

}  // namespace bisector
