#include "bindings/bindings.hpp"
#include "regression/glm.hpp"

namespace bisector {

void bind_regression(py::module_& module) {
  py::class_<Family, py::smart_holder>(module, "Family");
  module.def("logistic_family", logistic_family);
  module.def("poisson_family", poisson_family);
  py::class_<Glm, Model, py::smart_holder>(module, "Glm")
      .def(py::init<std::shared_ptr<Design>, std::shared_ptr<Family>, Vector, Vector, Vector>(), "design"_a,
           "family"_a, "y"_a, "weights"_a, "offset"_a, py::keep_alive<1, 2>());
}

}  // namespace bisector
