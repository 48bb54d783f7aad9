#include "bindings/bindings.hpp"
#include "optimal_design/coordinates.hpp"
#include "optimal_design/exchange.hpp"
#include "optimal_design/solver.hpp"

namespace bisector {

void bind_optimal_design(py::module_& parent) {
  using namespace optimal_design;
  py::module_ module = parent.def_submodule("optimal_design");

  py::class_<Solution>(module, "Solution")
      .def_readonly("points", &Solution::points)
      .def_readonly("weights", &Solution::weights)
      .def_readonly("log_determinant", &Solution::log_determinant)
      .def_readonly("efficiency_bound", &Solution::efficiency_bound);

  module.def("solve_subsets", [](int rules, const Indices& terms, const Vector& beta, double efficiency,
                                 const py::object& runtime) {
    return run_released(runtime, [&] { return solve(SubsetCandidates(rules, terms, beta), efficiency); });
  });
  module.def("solve_listed", [](const ConstMatrixRef& regressors, const Vector& levels, double efficiency,
                                const py::object& runtime) {
    return run_released(runtime, [&] { return solve(ListedCandidates(regressors, levels), efficiency); });
  });
  module.def("whiten", [](const ConstMatrixRef& regressors, const Vector& levels, const Vector& weights,
                          const py::object& runtime) {
    return run_released(runtime, [&] {
      Whitened result = whiten(ListedCandidates(regressors, levels), weights);
      return std::pair(std::move(result.vectors), result.log_determinant);
    });
  });
  module.def("saturated_start",
             [](const ConstMatrixRef& points, const Vector& preferences, const py::object& runtime) {
               return run_released(runtime, [&] { return saturated_start(points, preferences); });
             });
  module.def("exchange_runs",
             [](const ConstMatrixRef& points, const Vector& counts, Index runs, const py::object& runtime) {
               return run_released(runtime, [&] { return exchange_runs(points, counts, runs); });
             });
}

}  // namespace bisector
