#include "bindings/bindings.hpp"
#include "regression/group_lasso.hpp"
#include "regression/subset_search.hpp"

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
  module.def(
      "improve_subset",
      [](const ConstMatrixRef& matrix, const Vector& cross, double total, double observations,
         double volume_weight, double cost, const Indices& sizes, const std::vector<Indices>& contains,
         Index fixed, const Indices& subset, int most_moves, const py::object& runtime) {
        const SubsetScores scores{matrix, cross, total,    observations, volume_weight,
                                  cost,   sizes, contains, fixed};
        return run_released(runtime, [&] { return improve_subset(scores, subset, most_moves); });
      },
      "matrix"_a, "cross"_a, "total"_a, "observations"_a, "volume_weight"_a, "cost"_a, "sizes"_a,
      "contains"_a, "fixed"_a, "subset"_a, "most_moves"_a, "runtime"_a);
}

}  // namespace bisector
