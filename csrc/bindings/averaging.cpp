#include "averaging/chain.hpp"
#include "bindings/bindings.hpp"

namespace bisector {

namespace {

using namespace averaging;

DenseColumns dense_columns(const py::array& x) {
  if (x.ndim() != 2 || (x.shape(0) > 1 && x.strides(0) != x.itemsize()) ||
      !x.attr("flags").attr("aligned").cast<bool>()) {
    throw py::value_error("expected a matrix with contiguous columns");
  }
  const ColumnKernels* own = x.dtype().equal(py::dtype::of<double>())        ? &kernels().doubles
                             : x.dtype().equal(py::dtype::of<float>())       ? &kernels().floats
                             : x.dtype().equal(py::dtype::of<std::int8_t>()) ? &kernels().bytes
                                                                             : nullptr;
  if (!own) throw py::type_error("expected float64, float32 or int8");
  return {static_cast<const char*>(x.data()), x.shape(0), x.shape(1), x.strides(1), own};
}

void bind_problems(py::module_& module) {
  py::class_<LeastSquares, py::smart_holder>(module, "LeastSquares")
      .def_readonly("means", &LeastSquares::means);
  module.def(
      "on_rows",
      [](const py::object& x, const Vector& centres, const Vector& spreads, Vector weights,
         Vector weighted_response, bool intercept, const py::object& runtime) {
        const auto make = [&](const auto& matrix) {
          Rows rows{std::move(weights), std::move(weighted_response), intercept};
          return run_released(runtime, [&] { return on_rows(matrix, centres, spreads, std::move(rows)); });
        };
        return py::isinstance<py::array>(x) ? make(dense_columns(x)) : make(x.cast<SparseMatrix>());
      },
      "x"_a, "centres"_a, "spreads"_a, "weights"_a, "weighted_response"_a, "intercept"_a, "runtime"_a,
      py::keep_alive<0, 1>());
  module.def("on_sums", on_sums, "gram"_a.noconvert(), "cross"_a, "total"_a, "means"_a,
             py::keep_alive<0, 1>());
}

void bind_prior(py::module_& module) {
  py::class_<Block>(module, "Block").def(py::init<Indices, Matrix>(), "columns"_a, "basis"_a);
  py::class_<PriorTerms, py::smart_holder>(module, "PriorTerms")
      .def(py::init<Indices, std::vector<Block>, Vector, Vector>(), "singles"_a, "blocks"_a, "variances"_a,
           "weights"_a);
  py::class_<Hyperprior>(module, "Hyperprior")
      .def(py::init<double, double, double, double>(), "included"_a, "excluded"_a, "slab"_a,
           "slab_freedom"_a);
  py::class_<Target>(module, "Target")
      .def(py::init(
               [](std::shared_ptr<LeastSquares> squares, const PriorTerms& terms, const py::object& runtime) {
                 return run_released(runtime, [&] { return Target(squares, terms); });
               }),
           "squares"_a, "terms"_a, "runtime"_a, py::keep_alive<1, 2>());
}

}  // namespace

void bind_averaging(py::module_& parent) {
  py::module_ module = parent.def_submodule("averaging");
  bind_problems(module);
  bind_prior(module);
  py::class_<Run>(module, "Run")
      .def_readonly("mean", &Run::mean)
      .def_readonly("inclusion", &Run::inclusion)
      .def_readonly("draws", &Run::draws)
      .def_readonly("noise", &Run::noise)
      .def_readonly("size", &Run::size);
  py::class_<Chain>(module, "Chain")
      .def(py::init<std::shared_ptr<PriorTerms>, Index, Hyperprior, double, double, std::uint64_t>(),
           "terms"_a, "columns"_a, "prior"_a, "odds"_a, "slab"_a, "seed"_a);
  module.def(
      "run",
      [](const std::vector<Chain*>& chains, const std::vector<const Target*>& targets, const Vector& noises,
         double freedom, Index sweeps, Index draws, const py::object& runtime) {
        if (targets.size() != chains.size() || noises.size() != length(chains) || draws > sweeps)
          throw py::value_error("each chain needs a target and a noise, and each draw a sweep");
        return run_released(runtime, [&] {
          for (Index i = 0; i < length(chains); ++i)
            chains[i]->begin(*targets[i], {noises[i], freedom}, sweeps, draws);
          advance_all(chains);
          std::vector<Run> runs;
          for (Chain* chain : chains) runs.push_back(chain->finish());
          return runs;
        });
      },
      "chains"_a, "targets"_a, "noises"_a, "freedom"_a, "sweeps"_a, "draws"_a, "runtime"_a);
}

}  // namespace bisector
