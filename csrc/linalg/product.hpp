#pragma once

// Threaded matrix products on the run-time kernels. Eigen's own would run at the baseline instruction set.

#include "kernels/kernels.hpp"
#include "linalg/types.hpp"

namespace bisector {

// Any Eigen matrix, vector, block or transpose that has storage of its own, which must outlive the view.
template <class Dense>
View view(const Dense& m) {
  return {m.data(),
          {m.rows(), m.rowStride(), nullptr, nullptr, nullptr},
          {m.cols(), m.colStride(), nullptr, nullptr, nullptr}};
}

inline View transposed(const View& v) { return {v.data, v.cols, v.rows}; }
View row_range(View v, Index first, Index count);
View column_range(const View& v, Index first, Index count);
// The view must not pick along that axis already, and `picked` must outlive it.
View pick_rows(View v, const Indices& picked);
View pick_columns(const View& v, const Indices& picked);

// A triangular operand still stores its zeros; naming its shape only saves the work on them.
enum class Shape { kFull, kLower, kUpper };

struct ProductOptions {
  double alpha = 1.0;
  bool add = false;
  Precision precision = Precision::kDouble;
  Shape left = Shape::kFull, right = Shape::kFull;
  bool lower_only = false;  // the result's strict upper triangle is then unspecified
};

// out = alpha * left * right, or out += that. `out` must not overlap an operand.
void multiply(const View& left, const View& right, MatrixRef out, const ProductOptions& options = {});
void multiply_add(const View& left, const View& right, MatrixRef out, double alpha = 1.0,
                  Precision precision = Precision::kDouble);
Matrix product(const View& left, const View& right, Precision precision = Precision::kDouble);

// Adds alpha * factor * factor' to the lower triangle of `out`.
void add_outer(const View& factor, MatrixRef out, double alpha = 1.0,
               Precision precision = Precision::kDouble);

void mirror_lower(MatrixRef symmetric);

// Uninitialised. Asks for huge pages where the system has them: faults cost more than most passes do.
Matrix large_matrix(Index rows, Index cols);
// The same, but never recycled, for one that may be only partly used.
Matrix fresh_matrix(Index rows, Index cols);

// While one lives, `large_matrix` on its thread reuses the pages of the matrices given to `recycle`.
class Recycling {
 public:
  Recycling();
  ~Recycling();
  Recycling(const Recycling&) = delete;
  Recycling& operator=(const Recycling&) = delete;

 private:
  std::vector<Matrix> spares_, *outer_;
};
void recycle(Matrix spare);

}  // namespace bisector
