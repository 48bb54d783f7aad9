#include "bindings/bindings.hpp"
#include "regression/group_lasso.hpp"

namespace bisector {

void bind_selection(py::module_& module) {
  module.def(
      "group_lasso",
      [](const ConstMatrixRef& information, const Vector& gradient, const Vector& start, const Indices& sizes,
         const Vector& thresholds, const py::object& runtime) {
        return run_released(runtime,
                            [&] { return group_lasso(information, gradient, start, sizes, thresholds); });
      },
      "information"_a, "gradient"_a, "start"_a, "sizes"_a, "thresholds"_a, "runtime"_a);
}

}  // namespace bisector
