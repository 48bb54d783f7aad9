#include "bindings/bindings.hpp"
#include "forward/trace.hpp"

namespace bisector {

void bind_forward(py::module_& parent) {
  using namespace forward;
  py::module_ module = parent.def_submodule("forward");
  py::enum_<Method>(module, "Method")
      .value("lar", Method::kLeastAngle)
      .value("lasso", Method::kLasso)
      .value("stagewise", Method::kStagewise);
  py::enum_<Norm>(module, "Norm")
      .value("one", Norm::kOne)
      .value("two", Norm::kTwo)
      .value("infinity", Norm::kInfinity);

  // Overwrites `matrix`. Returns the knots as dictionaries, then the order, the rank and whether it finished.
  module.def("trace", [](MatrixRef matrix, bool is_gram, const Indices& sizes, const Matrix& cross,
                         Method method, Norm norm, Index most_rank, Index most_steps,
                         const py::object& runtime) {
    Path path = run_released(runtime, [&] {
      return trace(Groups(matrix, is_gram, sizes), cross, {method, norm, most_rank, most_steps});
    });
    py::list knots;
    for (Knot& knot : path.knots) {
      knots.append(py::dict("level"_a = knot.level, "gain"_a = knot.gain, "entered"_a = knot.entered,
                            "left"_a = knot.left, "coefficients"_a = py::cast(std::move(knot.coefficients)),
                            "groups"_a = knot.groups, "freedom"_a = knot.freedom));
    }
    return py::make_tuple(knots, path.order, path.rank, path.finished);
  });
}

}  // namespace bisector
