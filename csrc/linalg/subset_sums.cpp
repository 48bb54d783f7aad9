#include "linalg/subset_sums.hpp"

namespace bisector {

namespace {

// Larger blocks are split first, which keeps the work in the cache.
constexpr Index kCachedBlock = 2048;

// Calls add(level 0's run, another level's run, length) throughout a pass.
template <class Pass, class Add>
void run_pass(const Pass& pass, double* values, Add add) {
  const auto run = [&](auto stride) {
    const Index block = stride * pass.levels;
    for (Index offset = stride; offset < block; offset += stride) {
      for (Index low = pass.first; low < pass.end; low += block)
        add(values + low, values + low + offset, stride);
    }
  };
  // Short runs are only fast if their length is a constant.
  if (pass.stride == 1) return run(std::integral_constant<Index, 1>());
  if (pass.stride == 2) return run(std::integral_constant<Index, 2>());
  if (pass.stride == 4) return run(std::integral_constant<Index, 4>());
  run(pass.stride);
}

inline void add_run(const double* __restrict from, double* __restrict to, Index count) {
#pragma GCC unroll 4
  for (Index i = 0; i < count; ++i) to[i] += from[i];
}

}  // namespace

SubsetSums::SubsetSums(const Indices& shape) { plan_all(shape, 0, 0, cell_count(shape)); }

SubsetSums::SubsetSums(const Indices& shape, Indices cells) {
  std::sort(cells.begin(), cells.end());
  plan_some(shape, 0, 0, cell_count(shape), cells.begin(), cells.end());
}

void SubsetSums::plan_all(const Indices& shape, Index axis, Index first, Index size) {
  if (size > kCachedBlock && size > shape[axis]) {
    const Index stride = size / shape[axis];
    for (Index level = 0; level < shape[axis]; ++level)
      plan_all(shape, axis + 1, first + level * stride, stride);
    passes_.push_back({first, first + size, stride, shape[axis]});
    return;
  }
  for (Index stride = size; axis < length(shape); ++axis) {
    stride /= shape[axis];
    passes_.push_back({first, first + size, stride, shape[axis]});
  }
}

void SubsetSums::plan_some(const Indices& shape, Index axis, Index first, Index size, Cell begin, Cell end) {
  if (begin == end) return;
  if (end - begin == size) return plan_all(shape, axis, first, size);
  const Index stride = size / shape[axis];
  const bool has_level_zero = *begin < first + stride;
  for (Index low = first; low < first + size; low += stride) {
    const Cell next = std::lower_bound(begin, end, low + stride);
    plan_some(shape, axis + 1, low, stride, begin, next);
    begin = next;
  }
  if (has_level_zero) passes_.push_back({first, first + size, stride, shape[axis]});
}

void SubsetSums::over_subsets(VectorRef values) const {
  for (const Pass& pass : passes_) {
    run_pass(pass, values.data(), [](double* low, double* high, Index count) { add_run(low, high, count); });
  }
}

void SubsetSums::over_supersets(VectorRef values) const {
  for (auto pass = passes_.rbegin(); pass != passes_.rend(); ++pass) {
    run_pass(*pass, values.data(), [](double* low, double* high, Index count) { add_run(high, low, count); });
  }
}

}  // namespace bisector
