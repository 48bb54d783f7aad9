#include "bindings/bindings.hpp"
#include "table/log_linear.hpp"

namespace bisector {

void bind_table(py::module_& module) {
  py::class_<LogLinear, Model, py::smart_holder>(module, "LogLinear")
      .def(py::init<const Indices&, Indices, Vector, Indices>(), "shape"_a, "parameters"_a, "counts"_a,
           "excluded"_a)
      .def("log_means", &LogLinear::log_means, "theta"_a);
}

}  // namespace bisector
