#pragma once

// The innermost loops, as a table of functions per instruction set. This header holds plain data only:
// an inline function compiled with wide vectors could replace its baseline twin at link time.

#include <cstddef>

namespace bisector {

using Index = std::ptrdiff_t;

// One direction of a matrix. Each pointer is optional, and has one entry per position.
struct Axis {
  Index size, stride;
  const Index* pick;    // position i is stored at pick[i]
  const double* shift;  // subtracted from the stored value
  const double* scale;  // applied after the shift
};

// A matrix that is picked, centred and scaled as it is read, so that the user's data are never copied.
struct View {
  const double* data;
  Axis rows, cols;
};

// A product over panels: runs of `panel_width` rows, stored column by column in the working precision.
struct PanelKernels {
  Index panel_width, value_bytes;
  // Stores rows first ... first + panel_width of the view, padded with zeros.
  void (*pack)(const View& view, Index first, void* panel);
  // out = alpha * left * right' (plus out, if `add`), over the columns from ... to of both panels.
  void (*multiply)(const void* left, const void* right, Index from, Index to, double alpha, bool add,
                   double* out, Index out_stride, Index rows, Index cols);
};

// A logistic model's rows, mirrored where needed so that no probability is over a half.
struct LogisticRows {
  const double* sign;         // -1 for a mirrored row
  const double* slack;        // how far the linear predictor lies below the floor that `probability` has
  const double* probability;  // at the mirrored linear predictor
};

// On one contiguous column of some type, less its centre.
struct ColumnKernels {
  Index value_bytes;
  // With values that add up to 0, unless the centre is 0. Meanwhile it fetches the `next` column.
  double (*dot)(Index n, const void* column, double centre, const double* values, const void* next);
  // out += factor * weights * column
  void (*add)(Index n, const void* column, double centre, double factor, const double* weights, double* out);
  // Its weighted sum, and sum of squares.
  void (*sums)(Index n, const void* column, double centre, const double* weights, double* sums);
};

struct Kernels {
  const char* name;
  PanelKernels single_precision, double_precision;
  // out += view * x
  void (*add_product)(const View& view, const double* x, double* out);
  // Elementwise; `out` may be `x`.
  void (*exp)(Index n, const double* x, double* out);
  void (*expm1)(Index n, const double* x, double* out);
  void (*log)(Index n, const double* x, double* out);
  void (*log1p)(Index n, const double* x, double* out);
  // Both return sum(weight * divergence + tilt * move) for moves of the linear predictor, free of
  // cancellation, and replace each move by the derivative. `tilt` is optional.
  double (*exponential_change)(Index n, const double* weight, const double* tilt, double* move);
  double (*logistic_change)(Index n, const LogisticRows& rows, const double* weight, const double* tilt,
                            double* move);
  ColumnKernels doubles, floats, bytes;
};

// The widest set that this processor runs, or the one that the variable BISECTOR_KERNELS names.
const Kernels& kernels();

}  // namespace bisector
