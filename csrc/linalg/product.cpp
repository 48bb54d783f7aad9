#include "linalg/product.hpp"

#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace bisector {

namespace {

constexpr Index kDepth = 256;          // two panels this deep stay near the first-level cache
constexpr Index kTilePanels = 6;       // a task's operands stay in the second-level cache
constexpr double kThreadedWork = 4e5;  // multiplications below which a second thread costs more than it saves

void run(Index count, bool threaded, const std::function<void(Index)>& task) {
  if (threaded) return parallel_for(count, task);
  for (Index i = 0; i < count; ++i) task(i);
}

char* scratch(Index bytes) {
  struct alignas(64) Line {
    char bytes[64];
  };
  thread_local std::vector<Line> lines;
  if (length(lines) * 64 < bytes) lines = std::vector<Line>(divide_up(bytes, 64));
  return lines.data()->bytes;
}

// The part of the depth where a triangular operand's panel, of rows first ... end, is not zero.
void narrow(Shape shape, Index first, Index end, Index& from, Index& to) {
  if (shape == Shape::kLower) to = std::min(to, end);
  if (shape == Shape::kUpper) from = std::max(from, first);
}

void multiply_vector(const View& left, const View& right, VectorRef out, const ProductOptions& options) {
  Vector x = Vector::Zero(right.rows.size);
  if (right.rows.pick || right.rows.shift || right.rows.scale || right.cols.pick || right.cols.shift ||
      right.cols.scale) {
    kernels().add_product(right, &options.alpha, x.data());
  } else {
    for (Index i = 0; i < x.size(); ++i) x[i] = options.alpha * right.data[i * right.rows.stride];
  }
  if (!options.add) out.setZero();
  // Runs along the stored direction are long, for the sake of the prefetcher.
  const Index rows = out.size(), least = left.rows.stride == 1 ? 256 : 16;
  const Index tasks = std::clamp<Index>(std::min(rows * x.size() / 30000, rows / least), 1, 64);
  const Index per_task = 8 * divide_up(rows, 8 * (tasks > 1 ? tasks / 2 * 2 : 1));
  parallel_runs(rows, per_task, [&](Index first, Index count) {
    Index from = 0, to = x.size();
    narrow(options.left, first, first + count, from, to);
    if (from >= to) return;
    kernels().add_product(column_range(row_range(left, first, count), from, to - from), x.data() + from,
                          out.data() + first);
  });
}

Shape flipped(Shape shape) {
  return shape == Shape::kFull ? shape : shape == Shape::kLower ? Shape::kUpper : Shape::kLower;
}

constexpr Index kLeastRecycled = 1 << 19, kMostSpares = 3;
thread_local std::vector<Matrix>* spares = nullptr;

std::optional<Matrix> take_spare(Index size) {
  for (Index i = 0; spares && i < length(*spares); ++i) {
    if ((*spares)[i].size() < size || (*spares)[i].size() > 1.7 * size) continue;
    Matrix spare = std::move((*spares)[i]);
    spares->erase(spares->begin() + i);
    spare.resize(1, spare.size());      // Eigen keeps the storage when the size stays,
    spare.conservativeResize(1, size);  // and shrinks a row's in place
    return spare;
  }
  return std::nullopt;
}

}  // namespace

View row_range(View v, Index first, Index count) {
  if (v.rows.pick) {
    v.rows.pick += first;
  } else {
    v.data += first * v.rows.stride;
  }
  if (v.rows.shift) v.rows.shift += first;
  if (v.rows.scale) v.rows.scale += first;
  v.rows.size = count;
  return v;
}

View column_range(const View& v, Index first, Index count) {
  return transposed(row_range(transposed(v), first, count));
}

View pick_rows(View v, const Indices& picked) {
  v.rows.pick = picked.data();
  v.rows.size = length(picked);
  return v;
}

View pick_columns(const View& v, const Indices& picked) {
  return transposed(pick_rows(transposed(v), picked));
}

void multiply(const View& left, const View& right, MatrixRef out, const ProductOptions& options) {
  const Index rows = out.rows(), cols = out.cols(), depth = left.cols.size;
  eigen_assert(left.rows.size == rows && right.cols.size == cols && right.rows.size == depth);
  if (depth == 0 && !options.add) out.setZero();
  if (depth == 0 || out.size() == 0) return;
  if (cols == 1) return multiply_vector(left, right, out.col(0), options);

  const PanelKernels& panels =
      options.precision == Precision::kSingle ? kernels().single_precision : kernels().double_precision;
  const View right_rows = transposed(right);
  const bool shared = std::memcmp(&left, &right_rows, sizeof(View)) == 0;
  const Index width = panels.panel_width, left_panels = divide_up(rows, width);
  const Index right_panels = divide_up(cols, width), all_panels = left_panels + (shared ? 0 : right_panels);
  const Index chunk = divide_up(depth, divide_up(depth, kDepth));
  const Index panel_bytes = width * chunk * panels.value_bytes;
  char* const left_packed = scratch(all_panels * panel_bytes);
  char* const right_packed = left_packed + (all_panels - right_panels) * panel_bytes;
  const bool threaded = double(rows) * cols * chunk > kThreadedWork;
  const Index side = std::clamp<Index>(Index(std::sqrt(left_panels * right_panels / 24.0)), 1, kTilePanels);
  const Index tile_rows = divide_up(left_panels, side), tile_cols = divide_up(right_panels, side);

  for (Index start = 0; start < depth; start += chunk) {
    const Index end = std::min(depth, start + chunk);
    run(all_panels, threaded, [&](Index panel) {
      const bool is_left = panel < left_panels;
      const Index first = (is_left ? panel : panel - left_panels) * width;
      Index from = start, to = end;
      narrow(is_left ? options.left : flipped(options.right), first, first + width, from, to);
      if (from >= to) return;
      panels.pack(column_range(is_left ? left : right_rows, start, end - start), first,
                  left_packed + panel * panel_bytes);
    });
    run(tile_rows * tile_cols, threaded, [&](Index tile) {
      const Index top = tile % tile_rows * side, leftmost = tile / tile_rows * side;
      for (Index j = leftmost; j < std::min(leftmost + side, right_panels); ++j) {
        for (Index i = std::max(top, options.lower_only ? j : 0); i < std::min(top + side, left_panels);
             ++i) {
          Index from = start, to = end;
          narrow(options.left, i * width, (i + 1) * width, from, to);
          narrow(flipped(options.right), j * width, (j + 1) * width, from, to);
          const bool add = options.add || start > 0;
          if (from >= to && add) continue;
          if (from >= to) from = to = start;
          panels.multiply(left_packed + i * panel_bytes, right_packed + j * panel_bytes, from - start,
                          to - start, options.alpha, add, &out(i * width, j * width), out.outerStride(),
                          std::min(width, rows - i * width), std::min(width, cols - j * width));
        }
      }
    });
  }
}

void multiply_add(const View& left, const View& right, MatrixRef out, double alpha, Precision precision) {
  multiply(left, right, out, {alpha, true, precision});
}

Matrix product(const View& left, const View& right, Precision precision) {
  Matrix out = large_matrix(left.rows.size, right.cols.size);
  multiply(left, right, out, {1.0, false, precision});
  return out;
}

void add_outer(const View& factor, MatrixRef out, double alpha, Precision precision) {
  multiply(factor, transposed(factor), out, {alpha, true, precision, Shape::kFull, Shape::kFull, true});
}

void mirror_lower(MatrixRef symmetric) {
  // Each tile is read and written in whole runs, and transposed in the cache.
  constexpr Index kBlock = 64;
  const Index n = symmetric.rows();
  run(divide_up(n, kBlock), n > 256, [&](Index block) {
    const Index first = block * kBlock, width = std::min(kBlock, n - first);
    for (Index j = first + 1; j < first + width; ++j) {
      for (Index i = first; i < j; ++i) symmetric(i, j) = symmetric(j, i);
    }
    Eigen::Matrix<double, kBlock + 1, kBlock> tile;
    for (Index top = first + kBlock; top < n; top += kBlock) {
      const Index height = std::min(kBlock, n - top);
      tile.topLeftCorner(height, width) = symmetric.block(top, first, height, width);
      symmetric.block(first, top, width, height) = tile.topLeftCorner(height, width).transpose();
    }
  });
}

Recycling::Recycling() : outer_(std::exchange(spares, &spares_)) {}
Recycling::~Recycling() { spares = outer_; }

void recycle(Matrix spare) {
  if (!spares || spare.size() < kLeastRecycled) return;
  if (length(*spares) == kMostSpares) spares->erase(spares->begin());
  spares->push_back(std::move(spare));
}

Matrix large_matrix(Index rows, Index cols) {
  if (std::optional<Matrix> spare = take_spare(rows * cols)) {
    spare->resize(rows, cols);
    return std::move(*spare);
  }
  return fresh_matrix(rows, cols);
}

Matrix fresh_matrix(Index rows, Index cols) {
  Matrix result(rows, cols);
#ifdef __linux__
  constexpr std::uintptr_t kPage = 4096, kWorthwhile = 4 << 20;
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(result.data()), bytes = result.size() * 8;
  if (bytes >= kWorthwhile) madvise(reinterpret_cast<void*>(start / kPage * kPage), bytes, MADV_HUGEPAGE);
#endif
  return result;
}

}  // namespace bisector
