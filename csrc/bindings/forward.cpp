#include "bindings/bindings.hpp"
#include "forward/trace.hpp"

namespace bisector {

namespace {

// The knots as dictionaries, then the order, the rank, and whether the path finished.
py::tuple as_python(forward::Path path) {
  py::list knots;
  for (forward::Knot& knot : path.knots) {
    knots.append(py::dict("level"_a = knot.level, "gain"_a = knot.gain, "entered"_a = knot.entered,
                          "left"_a = knot.left, "coefficients"_a = py::cast(std::move(knot.coefficients)),
                          "groups"_a = knot.groups, "freedom"_a = knot.freedom));
  }
  return py::make_tuple(knots, path.order, path.rank, path.finished);
}

}  // namespace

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

  py::class_<Options>(module, "Options").def(py::init<Method, Norm, Index, Index, bool>());

  // Overwrites `gram`.
  module.def("trace_gram", [](MatrixRef gram, const Indices& sizes, const Matrix& cross,
                              const Options& options, const py::object& runtime) {
    return as_python(run_released(runtime, [&] { return trace(*gram_groups(gram, sizes), cross, options); }));
  });
  module.def("trace_rows", [](const Design& design, const Indices& columns, const Vector& weights,
                              const Indices& sizes, const Matrix& cross, const Options& options,
                              const py::object& runtime) {
    return as_python(run_released(
        runtime, [&] { return trace(*row_groups(design, columns, weights, sizes), cross, options); }));
  });
}

}  // namespace bisector
