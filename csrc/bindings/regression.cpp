#include "bindings/bindings.hpp"
#include "regression/glm.hpp"
#include "regression/group_lasso.hpp"

namespace bisector {

void bind_regression(py::module_& module) {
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
