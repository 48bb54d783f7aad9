#include "bindings/bindings.hpp"
#include "linalg/product.hpp"
#include "regression/dense_design.hpp"
#include "regression/glm.hpp"
#include "regression/group_lasso.hpp"

namespace bisector {

namespace {

using DoubleArray = py::array_t<double, 0>;

View view_of(const DoubleArray& x) {
  constexpr py::ssize_t kBytes = sizeof(double);
  if (x.ndim() != 2 || x.strides(0) % kBytes != 0 || x.strides(1) % kBytes != 0) {
    throw py::value_error("expected an aligned matrix");
  }
  return {x.data(),
          {x.shape(0), x.strides(0) / kBytes, nullptr, nullptr, nullptr},
          {x.shape(1), x.strides(1) / kBytes, nullptr, nullptr, nullptr}};
}

void bind_designs(py::module_& module) {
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

  py::class_<DenseDesign, Design, py::smart_holder>(module, "DenseDesign")
      .def(py::init([](const DoubleArray& x, const Vector& centres, const Vector& spreads) {
             return DenseDesign(view_of(x), centres, spreads);
           }),
           "x"_a.noconvert(), "centres"_a, "spreads"_a, py::keep_alive<1, 2>());
  module.def(
      "column_moments",
      [](const DoubleArray& x, const ConstVectorRef& weights, const py::object& runtime) {
        const View matrix = view_of(x);
        return run_released(runtime, [&] { return column_moments(matrix, weights); });
      },
      "x"_a.noconvert(), "weights"_a, "runtime"_a);
}

}  // namespace

void bind_regression(py::module_& module) {
  bind_designs(module);
  module.def(
      "group_lasso",
      [](const ConstMatrixRef& information, const Vector& gradient, const Vector& start, const Indices& sizes,
         const Vector& thresholds, const py::object& runtime) {
        return run_released(runtime,
                            [&] { return group_lasso(information, gradient, start, sizes, thresholds); });
      },
      "information"_a, "gradient"_a, "start"_a, "sizes"_a, "thresholds"_a, "runtime"_a);
  py::class_<Family, py::smart_holder>(module, "Family");
  module.def("logistic_family", logistic_family);
  module.def("poisson_family", poisson_family);
  py::class_<Glm, Model, py::smart_holder>(module, "Glm")
      .def(py::init<std::shared_ptr<Design>, std::shared_ptr<Family>, Vector, Vector, Vector>(), "design"_a,
           "family"_a, "y"_a, "weights"_a, "offset"_a, py::keep_alive<1, 2>());
}

}  // namespace bisector
