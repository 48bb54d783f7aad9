#include "bindings/bindings.hpp"
#include "graph/refit.hpp"

namespace bisector {

void bind_graph(py::module_& module) {
  py::class_<GaussianGraph, Model, py::smart_holder>(module, "GaussianGraph")
      .def(py::init([](Matrix sample, double count, Indices rows, Indices cols) {
             return std::make_unique<GaussianGraph>(std::move(sample), count,
                                                    Pairs{std::move(rows), std::move(cols)});
           }),
           "sample"_a, "count"_a, "rows"_a, "cols"_a)
      .def(
          "loss",
          [](const GaussianGraph& model, const Vector& theta, const py::object& runtime) {
            return run_released(runtime, [&] { return model.loss(theta); });
          },
          "theta"_a, "runtime"_a)
      .def(
          "fit",
          [](const GaussianGraph& model, const Indices& free, const py::object& runtime, double tolerance) {
            return run_released(runtime, [&] { return fit_graph(model, free, tolerance); });
          },
          "free"_a, "runtime"_a, "tolerance"_a);
}

}  // namespace bisector
