#pragma once

#include "kernels/vector.inc"

namespace bisector {
namespace {

BISECTOR_INLINE Index offset(const Axis& axis, Index i) {
  return (axis.pick ? axis.pick[i] : i) * axis.stride;
}
BISECTOR_INLINE double shift(const Axis& axis, Index i) { return axis.shift ? axis.shift[i] : 0.0; }
BISECTOR_INLINE double scale(const Axis& axis, Index i) { return axis.scale ? axis.scale[i] : 1.0; }
BISECTOR_INLINE bool is_contiguous(const Axis& axis) { return axis.stride == 1 && !axis.pick; }

// A vector's worth of positions along an axis. Lanes past its end repeat the last one, with scale 0.
struct Lanes {
  Index at[kLanes];
  Doubles shifts, scales;
  bool adjacent = true;

  Lanes() = default;
  BISECTOR_INLINE Lanes(const Axis& axis, Index first) {
    double shift_of[kLanes], scale_of[kLanes];
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Index i = smaller(first + lane, axis.size - 1);
      at[lane] = offset(axis, i);
      shift_of[lane] = shift(axis, i);
      scale_of[lane] = first + lane < axis.size ? scale(axis, i) : 0.0;
      adjacent &= at[lane] == at[0] + lane;
    }
    shifts = load(shift_of);
    scales = load(scale_of);
  }

  BISECTOR_INLINE Doubles read(const double* line) const {
    if (adjacent) return load(line + at[0]) - shifts;
    Doubles value = {};
#pragma GCC unroll 8
    for (Index lane = 0; lane < kLanes; ++lane) value[lane] = line[at[lane]];
    return value - shifts;
  }
};

template <class T>
constexpr Index kPanelWidth = kTileVectors * kVectorBytes / sizeof(T);

// A whole panel whose rows are adjacent in memory. Each column's short run is too short for the hardware's
// prefetcher, so the next panel's is asked for here.
template <class T>
BISECTOR_INLINE void pack_runs(const View view, Index first, T* out) {
  constexpr Index kVectors = kPanelWidth<T> / kLanes;
  using Narrowed = typename VectorOf<T, kLanes>::type;
  Doubles shifts[kVectors], scales[kVectors];
  for (Index v = 0; v < kVectors; ++v) {
    shifts[v] = view.rows.shift ? load(view.rows.shift + first + v * kLanes) : Doubles{};
    scales[v] = view.rows.scale ? load(view.rows.scale + first + v * kLanes) : broadcast(1.0);
  }
  const Index ahead = smaller(kPanelWidth<T>, view.rows.size - first - kPanelWidth<T>);
  for (Index j = 0; j < view.cols.size; ++j, out += kPanelWidth<T>) {
    const double* run = view.data + offset(view.cols, j) + first;
    const double column_shift = shift(view.cols, j), column_scale = scale(view.cols, j);
    for (Index i = 0; i < kPanelWidth<T>; i += 8) __builtin_prefetch(run + ahead + i, 0, 2);
#pragma GCC unroll 8
    for (Index v = 0; v < kVectors; ++v) {
      const Doubles value = (load(run + v * kLanes) - shifts[v] - column_shift) * scales[v] * column_scale;
      store(out + v * kLanes, __builtin_convertvector(value, Narrowed));
    }
  }
}

// One vector's worth of rows, each contiguous, by transposing squares. Returns the columns done.
template <class T>
BISECTOR_INLINE Index pack_squares(const View view, const Lanes& lanes, const Lanes& next, T* out) {
  using Narrowed = typename VectorOf<T, kLanes>::type;
  Index j = 0;
  for (; j + kLanes <= view.cols.size; j += kLanes) {
    Doubles square[kLanes];
#pragma GCC unroll 8
    for (Index lane = 0; lane < kLanes; ++lane) {
      square[lane] = load(view.data + lanes.at[lane] + j);
      __builtin_prefetch(view.data + next.at[lane] + j, 0, 2);
    }
    transpose(square);
#pragma GCC unroll 8
    for (Index i = 0; i < kLanes; ++i) {
      const Doubles value =
          (square[i] - lanes.shifts - shift(view.cols, j + i)) * lanes.scales * scale(view.cols, j + i);
      store(out + (j + i) * kPanelWidth<T>, __builtin_convertvector(value, Narrowed));
    }
  }
  return j;
}

template <class T>
void pack(const View& view, Index first, void* panel) {
  using Narrowed = typename VectorOf<T, kLanes>::type;
  if (is_contiguous(view.rows) && first + kPanelWidth<T> <= view.rows.size) {
    return pack_runs(view, first, static_cast<T*>(panel));
  }
  const Axis cols = view.cols;
  for (Index group = 0; group < kPanelWidth<T>; group += kLanes) {
    T* out = static_cast<T*>(panel) + group;
    if (first + group >= view.rows.size) {
      for (Index j = 0; j < cols.size; ++j) store(out + j * kPanelWidth<T>, Narrowed{});
      continue;
    }
    const Lanes lanes(view.rows, first + group);
    const double* data = view.data;
    Index j =
        is_contiguous(cols) ? pack_squares(view, lanes, Lanes(view.rows, first + group + kLanes), out) : 0;
    for (; j < cols.size; ++j) {
      const Doubles value = (lanes.read(data + offset(cols, j)) - shift(cols, j)) * lanes.scales;
      store(out + j * kPanelWidth<T>, __builtin_convertvector(value * scale(cols, j), Narrowed));
    }
  }
}

// Sums of `Vectors` vectors of the left panel against kTileColumns entries of the right one.
template <class T, int Vectors>
BISECTOR_INLINE void multiply_tile(const T* left, const T* right, Index depth, T (*tile)[kPanelWidth<T>]) {
  constexpr int kWidth = kVectorBytes / sizeof(T);
  using V = typename VectorOf<T, kWidth>::type;
  V sums[kTileColumns][Vectors] = {};
  for (Index d = 0; d < depth; ++d, left += kPanelWidth<T>, right += kPanelWidth<T>) {
    V column[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) column[v] = load<V>(left + v * kWidth);
#pragma GCC unroll 8
    for (int j = 0; j < kTileColumns; ++j) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[j][v] += column[v] * right[j];
    }
  }
#pragma GCC unroll 8
  for (int j = 0; j < kTileColumns; ++j) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) store(tile[j] + v * kWidth, sums[j][v]);
  }
}

template <class T>
void multiply(const void* left_panel, const void* right_panel, Index from, Index to, double alpha, bool add,
              double* out, Index out_stride, Index rows, Index cols) {
  using Narrowed = typename VectorOf<T, kLanes>::type;
  constexpr Index kWidth = kVectorBytes / sizeof(T);
  const T* left = static_cast<const T*>(left_panel) + from * kPanelWidth<T>;
  const T* right = static_cast<const T*>(right_panel) + from * kPanelWidth<T>;
  alignas(kVectorBytes) T tile[kTileColumns][kPanelWidth<T>];
  for (Index first = 0; first < cols; first += kTileColumns) {
    const Index count = smaller(kTileColumns, cols - first);
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i < rows; i += 8) __builtin_prefetch(out + (first + j) * out_stride + i, 1);
    }
    if (rows <= kWidth) {
      multiply_tile<T, 1>(left, right + first, to - from, tile);
    } else if (rows <= 2 * kWidth) {
      multiply_tile<T, 2>(left, right + first, to - from, tile);
    } else {
      multiply_tile<T, kTileVectors>(left, right + first, to - from, tile);
    }
    for (Index j = 0; j < count; ++j) {
      double* column = out + (first + j) * out_stride;
      Index i = 0;
      for (; i + kLanes <= rows; i += kLanes) {
        const Doubles value = alpha * __builtin_convertvector(load<Narrowed>(tile[j] + i), Doubles);
        store(column + i, add ? load(column + i) + value : value);
      }
      for (; i < rows; ++i) column[i] = (add ? column[i] : 0.0) + alpha * tile[j][i];
    }
  }
}

template <class T>
constexpr PanelKernels panel_kernels() {
  return {kPanelWidth<T>, sizeof(T), pack<T>, multiply<T>};
}

// Matrix-vector products read this many lines at once, to keep as many memory streams open.
constexpr Index kLines = 8;

struct Lines {
  const double* start[kLines];
  double shifts[kLines];

  BISECTOR_INLINE Lines(const double* data, const Axis& axis, Index first) {
    for (Index line = 0; line < kLines; ++line) {
      const Index i = smaller(first + line, axis.size - 1);
      start[line] = data + offset(axis, i);
      shifts[line] = shift(axis, i);
    }
  }
};

// Calls visit(first, count, scales, read) for each vector along the axis; read(line) gives its values.
template <class Visit>
BISECTOR_INLINE void for_each_vector(const Axis& axis, Visit visit) {
  Index i = 0;
  for (; is_contiguous(axis) && i + kLanes <= axis.size; i += kLanes) {
    const Doubles shifts = axis.shift ? load(axis.shift + i) : Doubles{};
    visit(i, kLanes, axis.scale ? load(axis.scale + i) : broadcast(1.0),
          [&](const double* line) { return load(line + i) - shifts; });
  }
  for (; i < axis.size; i += kLanes) {
    const Lanes lanes(axis, i);
    visit(i, axis.size - i, lanes.scales, [&](const double* line) { return lanes.read(line); });
  }
}

void add_columns(const View view, const double* x, double* out) {
  for (Index first = 0; first < view.cols.size; first += kLines) {
    const Lines lines(view.data, view.cols, first);
    double factor[kLines] = {};
    for (Index j = first; j < smaller(first + kLines, view.cols.size); ++j) {
      factor[j - first] = x[j] * scale(view.cols, j);
    }
    for_each_vector(view.rows, [&](Index i, Index count, Doubles scales, auto read) {
      Doubles total = {};
#pragma GCC unroll 8
      for (Index j = 0; j < kLines; ++j) total += (read(lines.start[j]) - lines.shifts[j]) * factor[j];
      store_some(out + i, load_some(out + i, count) + total * scales, count);
    });
  }
}

void add_row_products(const View view, const double* x, double* out) {
  for (Index first = 0; first < view.rows.size; first += kLines) {
    const Lines lines(view.data, view.rows, first);
    Doubles totals[kLines] = {};
    for_each_vector(view.cols, [&](Index j, Index count, Doubles scales, auto read) {
      const Doubles factor = load_some(x + j, count) * scales;
#pragma GCC unroll 8
      for (Index i = 0; i < kLines; ++i) totals[i] += (read(lines.start[i]) - lines.shifts[i]) * factor;
    });
    for (Index i = first; i < smaller(first + kLines, view.rows.size); ++i) {
      out[i] += sum(totals[i - first]) * scale(view.rows, i);
    }
  }
}

void add_product(const View& view, const double* x, double* out) {
  const bool by_column = view.rows.stride * view.rows.stride <= view.cols.stride * view.cols.stride;
  (by_column ? add_columns : add_row_products)(view, x, out);
}

}  // namespace
}  // namespace bisector
