#include "bindings/bindings.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"

namespace bisector {

void bind_linalg(py::module_& module) {
  using Strided = py::EigenDRef<const Matrix>;
  module.def("instruction_set", [] { return kernels().name; });
  module.def(
      "product",
      [](const Strided& left, const Strided& right, const py::object& runtime, bool single) {
        if (left.cols() != right.rows()) throw py::value_error("the factors' shapes do not match");
        const Precision precision = single ? Precision::kSingle : Precision::kDouble;
        return run_released(runtime, [&] { return product(view(left), view(right), precision); });
      },
      "left"_a, "right"_a, "runtime"_a, "single"_a = false);

  py::class_<Cholesky>(module, "Cholesky")
      .def(py::init([](Matrix symmetric, const py::object& runtime, double tolerance) {
             return run_released(runtime, [&] { return Cholesky(std::move(symmetric), tolerance); });
           }),
           "symmetric"_a, "runtime"_a, "tolerance"_a = 1e-14)
      .def_property_readonly("dependent", &Cholesky::dependent)
      .def_property_readonly("log_determinant", &Cholesky::log_determinant)
      .def_property_readonly("inverse_factor", &Cholesky::inverse_factor)
      .def_property_readonly("inflation", &Cholesky::inflation)
      .def("solve",
           [](const Cholesky& self, const ConstMatrixRef& right, const py::object& runtime) {
             return run_released(runtime, [&] { return self.solve(right); });
           })
      .def("inverse", [](const Cholesky& self, const py::object& runtime) {
        return run_released(runtime, [&] { return self.inverse(); });
      });
}

}  // namespace bisector
