#include "bindings/bindings.hpp"
#include "regression/dense_design.hpp"
#include "regression/sparse_design.hpp"

namespace bisector {

namespace {

template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;
using Rows = std::optional<Contiguous<Index>>;

// The reader of the first of these types that has the dtype's size.
template <class T, class... Others>
DenseMatrix::Reader reader_among(const py::dtype& type) {
  if (type.itemsize() == sizeof(T)) {
    return type.attr("isnative").cast<bool>() ? read_values<T, false> : read_values<T, true>;
  }
  if constexpr (sizeof...(Others) > 0) return reader_among<Others...>(type);
  throw py::type_error("numbers of this size are not supported");
}

DenseMatrix::Reader reader_of(const py::dtype& type) {
  switch (type.kind()) {
    case 'f':
      return reader_among<Eigen::half, float, double, long double>(type);
    case 'i':
      return reader_among<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(type);
    case 'b':
    case 'u':
      return reader_among<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type);
  }
  throw py::type_error("expected real numbers");
}

DenseMatrix dense_matrix(const py::array& x, const Rows& picked) {
  if (x.ndim() != 2) throw py::value_error("expected a matrix");
  Axis rows{x.shape(0), x.strides(0), nullptr, nullptr, nullptr};
  Axis cols{x.shape(1), x.strides(1), nullptr, nullptr, nullptr};
  if (!picked && x.dtype().equal(py::dtype::of<double>()) && x.attr("flags").attr("aligned").cast<bool>()) {
    rows.stride /= Index(sizeof(double)), cols.stride /= Index(sizeof(double));
    return View{static_cast<const double*>(x.data()), rows, cols};
  }
  if (picked) {
    rows.pick = picked->data(), rows.size = picked->size();
    const auto outside = [&](Index row) { return row < 0 || row >= x.shape(0); };
    if (std::any_of(rows.pick, rows.pick + rows.size, outside)) throw py::index_error("no such row");
  }
  return {x.data(), rows, cols, reader_of(x.dtype())};
}

SparseMatrix sparse_matrix(Index rows, const Contiguous<Index>& starts,
                           const Contiguous<std::int32_t>& row_of, const Contiguous<double>& values) {
  const Index cols = starts.size() - 1;
  if (cols < 0 || starts.at(cols) > std::min(row_of.size(), values.size())) {
    throw py::value_error("the sparse matrix's arrays do not fit together");
  }
  return {rows, cols, starts.data(), row_of.data(), values.data()};
}

void bind_products(py::module_& module) {
  py::class_<Design, py::smart_holder>(module, "Design")
      .def(
          "times",
          [](const Design& design, const Indices& columns, const ConstMatrixRef& coefficients,
             const py::object& runtime) {
            return run_released(runtime, [&] { return times(design, columns, coefficients); });
          },
          "columns"_a, "coefficients"_a, "runtime"_a)
      .def(
          "transposed_times",
          [](const Design& design, const Indices& columns, const ConstMatrixRef& values,
             const py::object& runtime, bool single) {
            const Precision precision = single ? Precision::kSingle : Precision::kDouble;
            return run_released(runtime,
                                [&] { return transposed_times(design, columns, values, precision); });
          },
          "columns"_a, "values"_a, "runtime"_a, "single"_a = false)
      .def(
          "gram",
          [](const Design& design, const Indices& columns, const ConstVectorRef& weights,
             const py::object& runtime, bool single) {
            return run_released(runtime, [&] {
              Matrix result =
                  design.select(columns)->gram(weights, single ? Precision::kSingle : Precision::kDouble);
              mirror_lower(result);
              return result;
            });
          },
          "columns"_a, "weights"_a, "runtime"_a, "single"_a = false);
}

}  // namespace

void bind_designs(py::module_& module) {
  bind_products(module);
  py::class_<DenseDesign, Design, py::smart_holder>(module, "DenseDesign")
      .def(py::init([](const py::array& x, const Vector& centres, const Vector& spreads, const Rows& rows) {
             return DenseDesign(dense_matrix(x, rows), centres, spreads);
           }),
           "x"_a.noconvert(), "centres"_a, "spreads"_a, "rows"_a.noconvert() = py::none(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 5>());
  module.def(
      "column_moments",
      [](const py::array& x, const ConstVectorRef& weights, const py::object& runtime, const Rows& rows) {
        const DenseMatrix matrix = dense_matrix(x, rows);
        return run_released(runtime, [&] { return column_moments(matrix, weights); });
      },
      "x"_a.noconvert(), "weights"_a, "runtime"_a, "rows"_a.noconvert() = py::none());
  module.def(
      "fourth_powers",
      [](const py::array& x, const ConstVectorRef& weights, const Vector& centres, const Vector& spreads,
         const py::object& runtime, const Rows& rows) {
        const DenseMatrix matrix = dense_matrix(x, rows);
        return run_released(runtime, [&] { return fourth_powers(matrix, weights, centres, spreads); });
      },
      "x"_a.noconvert(), "weights"_a, "centres"_a, "spreads"_a, "runtime"_a,
      "rows"_a.noconvert() = py::none());

  py::class_<SparseMatrix>(module, "SparseMatrix")
      .def(py::init(&sparse_matrix), "rows"_a, "starts"_a.noconvert(), "row_of"_a.noconvert(),
           "values"_a.noconvert(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>())
      .def(
          "moments",
          [](const SparseMatrix& x, const ConstVectorRef& weights, const py::object& runtime) {
            return run_released(runtime, [&] { return column_moments(x, weights); });
          },
          "weights"_a, "runtime"_a);
  py::class_<SparseDesign, Design, py::smart_holder>(module, "SparseDesign")
      .def(py::init<SparseMatrix, Vector, Vector, std::shared_ptr<Design>, Indices>(), "x"_a, "centres"_a,
           "spreads"_a, "dense"_a, "replaced"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 5>());
}

}  // namespace bisector
