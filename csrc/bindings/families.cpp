#include <pybind11/functional.h>

#include <cstdint>

#include "bindings/bindings.hpp"
#include "potential/potential.hpp"
#include "regression/cox.hpp"
#include "regression/dispersed.hpp"
#include "regression/family.hpp"
#include "regression/multinomial.hpp"

namespace bisector {

namespace {

void bind_cox(py::module_& module) {
  py::class_<RiskSets>(module, "RiskSets")
      .def(py::init<const ConstVectorRef&, const ConstVectorRef&, Vector, bool>(), "times"_a, "events"_a,
           "weights"_a, "repeated"_a = true)
      .def_property_readonly("event_times", &RiskSets::event_times)
      .def(
          "loss", [](const RiskSets& sets, const Vector& eta) { return PartialLikelihood(sets, eta).loss(); },
          "eta"_a)
      .def(
          "residuals",
          [](const RiskSets& sets, const Vector& eta) { return PartialLikelihood(sets, eta).residuals(); },
          "eta"_a)
      .def(
          "log_hazards",
          [](const RiskSets& sets, const Vector& eta) { return PartialLikelihood(sets, eta).log_hazards(); },
          "eta"_a);
  module.def("cox_model", cox_model, "design"_a, "sets"_a, "offset"_a, py::keep_alive<0, 1>());
}

}  // namespace

void bind_families(py::module_& module) {
  module.def("probit_family", probit_family);
  module.def("cloglog_family", cloglog_family);
  module.def("negative_binomial_family", negative_binomial_family, "shape"_a);
  module.def("power_family", power_family, "variance_power"_a, "link_power"_a);
  module.def(
      "callback_family",
      [](std::uintptr_t expand, std::uintptr_t loss) {
        return callback_family({reinterpret_cast<decltype(FamilyCallbacks::expand)>(expand),
                                reinterpret_cast<decltype(FamilyCallbacks::loss)>(loss)});
      },
      "expand_address"_a, "loss_address"_a);
  module.def("dispersed", dispersed, "base"_a, "scale"_a, py::keep_alive<0, 1>());
  module.def("multinomial_model", multinomial_model, "design"_a, "contrasts"_a, "shares"_a, "weights"_a,
             "offset"_a, py::keep_alive<0, 1>());
  bind_cox(module);
  // pybind11's wrapper of a Python function takes the GIL for each call.
  module.def(
      "potential_model",
      [](std::function<std::tuple<double, Vector, Matrix>(Vector)> function, const Vector& statistic) {
        const auto potential = [function = std::move(function)](const Vector& theta) {
          auto [value, gradient, hessian] = function(theta);
          return PotentialValue{value, std::move(gradient), std::move(hessian)};
        };
        return potential_model(potential, statistic);
      },
      "potential"_a, "statistic"_a);
}

}  // namespace bisector
