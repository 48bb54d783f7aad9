#pragma once

#include <algorithm>
#include <cstring>

#include "linalg/product.hpp"
#include "regression/design.hpp"

namespace bisector {

// A strided matrix of any real type, such as a memory map. It is never copied whole.
struct DenseMatrix {
  // Converts `size` values of a line, whose stride is in bytes.
  using Reader = void (*)(const char* line, const Axis& along, double* out);

  DenseMatrix(const View& doubles) : layout(doubles) {}
  DenseMatrix(const void* data, const Axis& rows, const Axis& cols, Reader read)
      : layout{nullptr, rows, cols}, bytes(static_cast<const char*>(data)), reader(read) {}

  // Calls visit(view, first, count) on blocks of these rows, as doubles, with the columns' shifts and scales.
  template <class Visit>
  void visit_rows(Index first, Index count, Index least_block, Visit visit) const {
    if (!reader) return visit(row_range(layout, first, count), first, count);
    constexpr Index kCachedValues = 1 << 16;
    Vector buffer;
    in_blocks(first, count, std::max(least_block, kCachedValues / (1 + layout.cols.size)),
              [&](Index start, Index rows) { visit(convert(start, rows, buffer), start, rows); });
  }

  // The same in tiles that stay in the cache however wide the matrix: visit(view, first, count, first
  // column).
  template <class Visit>
  void visit_tiles(Index first, Index count, Visit visit) const {
    const Index width = !reader ? layout.cols.size : is_by_column() ? 64 : 1024;
    for (Index column = 0; column == 0 || column < layout.cols.size; column += std::max<Index>(width, 1)) {
      some_columns(column, width)
          .visit_rows(first, count, 48,
                      [&](const View& tile, Index start, Index rows) { visit(tile, start, rows, column); });
    }
  }

  View layout;
  const char* bytes = nullptr;
  Reader reader = nullptr;

 private:
  bool is_by_column() const { return std::abs(layout.rows.stride) <= std::abs(layout.cols.stride); }
  DenseMatrix some_columns(Index first, Index most) const;
  View convert(Index first, Index count, Vector& buffer) const;
};

// The reader of values of type T, which need not be aligned.
template <class T, bool kSwapBytes>
void read_values(const char* line, const Axis& along, double* out) {
  const auto read = [](const char* place) {
    char bytes[sizeof(T)];
    std::memcpy(bytes, place, sizeof(T));
    if (kSwapBytes) std::reverse(bytes, bytes + sizeof(T));
    T value;
    std::memcpy(static_cast<void*>(&value), bytes, sizeof(T));
    return double(value);
  };
  if (along.pick) {
    for (Index i = 0; i < along.size; ++i) out[i] = read(line + along.pick[i] * along.stride);
  } else if (along.stride == Index(sizeof(T))) {
    for (Index i = 0; i < along.size; ++i) out[i] = read(line + i * sizeof(T));
  } else {
    for (Index i = 0; i < along.size; ++i) out[i] = read(line + i * along.stride);
  }
}

// Each column's weighted mean and variance, as the two columns of the result. A constant column's variance
// is exactly 0, and a value that is not finite makes its column's moments so.
Matrix column_moments(const DenseMatrix& x, const ConstVectorRef& weights);

// Each column's weighted sum of fourth powers, once it is standardised.
Vector fourth_powers(const DenseMatrix& x, const ConstVectorRef& weights, const Array& centres,
                     const Array& spreads);

}  // namespace bisector
