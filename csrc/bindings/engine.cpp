#include "bindings/bindings.hpp"
#include "engine/normal.hpp"
#include "engine/penalised.hpp"
#include "engine/trace.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

template <class T>
py::array_t<T> to_array(const std::vector<T>& values) {
  return py::array_t<T>(values.size(), values.data());
}

py::dict to_dict(const Path& path) {
  Matrix kept(length(path.kept_values), path.kept_values[0].size());
  for (Index i = 0; i < kept.rows(); ++i) kept.row(i) = path.kept_values[i];
  return py::dict("order"_a = to_array(path.order), "radii"_a = to_array(path.radii),
                  "knot_first"_a = to_array(path.knot_first), "knot_steps"_a = to_array(path.knot_steps),
                  "knot_shares"_a = to_array(path.knot_shares), "kept_steps"_a = to_array(path.kept_steps),
                  "kept_values"_a = kept, "error"_a = path.error);
}

std::unique_ptr<Point> point_at(const Model& model, const Vector& theta) {
  std::unique_ptr<Point> point = model.at(theta);
  if (!point) throw std::invalid_argument("theta is outside the model's domain");
  return point;
}

void bind_model(py::module_& module) {
  py::class_<Model, py::smart_holder>(module, "Model")
      .def_property_readonly("size", &Model::size)
      .def(
          "information",
          [](const Model& model, const Vector& theta, const Indices& coordinates, const py::object& runtime,
             bool single) {
            return run_released(runtime, [&] {
              Matrix result =
                  point_at(model, theta)
                      ->information(coordinates, single ? Precision::kSingle : Precision::kDouble);
              mirror_lower(result);
              return result;
            });
          },
          "theta"_a, "coordinates"_a, "runtime"_a, "single"_a = false)
      .def(
          "factor_information",
          [](const Model& model, const Vector& theta, const Indices& coordinates, const py::object& runtime,
             double accuracy, double rank_tolerance) {
            return run_released(runtime, [&] {
              return factor_information(*point_at(model, theta), coordinates, accuracy, 1, 0, rank_tolerance)
                  .factor;
            });
          },
          "theta"_a, "coordinates"_a, "runtime"_a, "accuracy"_a, "rank_tolerance"_a)
      .def(
          "change",
          [](const Model& model, const Vector& theta, const Indices& moved, const Matrix& moves,
             const Indices& wanted, const py::object& runtime, bool divergence, bool single) {
            const Precision precision = single ? Precision::kSingle : Precision::kDouble;
            const Objective objective = divergence ? Objective::kDivergence : Objective::kLoss;
            Changes changes = run_released(runtime, [&] {
              return point_at(model, theta)->change({objective, moved, moves, wanted, precision});
            });
            return std::pair(std::move(changes.values), std::move(changes.gradients));
          },
          "theta"_a, "moved"_a, "moves"_a, "wanted"_a, "runtime"_a, "divergence"_a = false,
          "single"_a = false)
      .def(
          "contains",
          [](const Model& model, const Vector& theta, const py::object& runtime) {
            return run_released(runtime, [&] { return model.at(theta) != nullptr; });
          },
          "theta"_a, "runtime"_a)
      .def(
          "inside",
          [](const Model& model, const Vector& theta, const Indices& kept, const py::object& runtime) {
            return run_released(runtime, [&] { return model.inside(theta, kept); });
          },
          "theta"_a, "kept"_a, "runtime"_a)
      .def(
          "curvature",
          [](const Model& model, const Vector& theta, const Indices& moved, const Vector& move,
             const py::object& runtime) {
            return run_released(runtime, [&] {
              std::optional<Matrix> result = point_at(model, theta)->curvature(moved, move);
              if (result) mirror_lower(*result);
              return result;
            });
          },
          "theta"_a, "moved"_a, "move"_a, "runtime"_a)
      .def(
          "largest_shift",
          [](const Model& model, const Vector& theta, const Indices& moved, const Vector& move,
             const py::object& runtime) {
            return run_released(runtime, [&] { return point_at(model, theta)->largest_shift(moved, move); });
          },
          "theta"_a, "moved"_a, "move"_a, "runtime"_a);

  py::class_<PenalisedModel, Model, py::smart_holder>(module, "PenalisedModel")
      .def(py::init([](std::shared_ptr<Model> base, Indices rows, Indices cols, Vector values) {
             return PenalisedModel(std::move(base), {std::move(rows), std::move(cols), std::move(values)});
           }),
           "base"_a, "rows"_a, "cols"_a, "values"_a);
}

void bind_fits(py::module_& module) {
  py::class_<Fit>(module, "Fit")
      .def_readonly("theta", &Fit::theta)
      .def_readonly("exists", &Fit::exists)
      .def_readonly("escape", &Fit::escape)
      .def_property_readonly("factor",
                             [](const Fit& fit) -> const Cholesky& { return fit.information.factor; });

  module.def(
      "minimise",
      [](const Model& model, const Vector& start, const Indices& free, const py::object& runtime,
         double tolerance, bool certify, double information_accuracy, const Cholesky* guide) {
        const FitOptions options{tolerance, certify, information_accuracy, 0, guide};
        return run_released(runtime, [&] { return minimise(model, start, free, options); });
      },
      "model"_a, "start"_a, "free"_a, "runtime"_a, "tolerance"_a = 1e-7, "certify"_a = true,
      "information_accuracy"_a = 1e-9, "guide"_a = nullptr);
  module.def(
      "fit_start",
      [](const Model& model, const Vector& start, const Indices& free, Index kept, const py::object& runtime,
         double tolerance, bool kept_at_every_step, const Cholesky* guide) {
        FitOptions options = start_options({tolerance, kept_at_every_step}, kept);
        options.guide = guide;
        return run_released(runtime, [&] { return minimise(model, start, free, options); });
      },
      "model"_a, "start"_a, "free"_a, "kept"_a, "runtime"_a, "tolerance"_a, "kept_at_every_step"_a,
      "guide"_a = nullptr);
  module.def(
      "settle",
      [](const Model& model, const Vector& feasible, const Vector& target, const Indices& kept,
         const py::object& runtime, double tolerance) {
        return run_released(runtime, [&] { return settle(model, feasible, target, kept, tolerance); });
      },
      "model"_a, "feasible"_a, "target"_a, "kept"_a, "runtime"_a, "tolerance"_a = 1e-9);
}

void bind_paths(py::module_& module) {
  module.def(
      "trace",
      [](const Model& model, const Fit& start, const Indices& sizes, const py::object& runtime,
         double tolerance, bool kept_at_every_step) {
        return to_dict(run_released(
            runtime, [&] { return trace(model, start, sizes, {tolerance, kept_at_every_step}); }));
      },
      "model"_a, "start"_a, "sizes"_a, "runtime"_a, "tolerance"_a, "kept_at_every_step"_a);
  module.def(
      "trace_from",
      [](const Model& model, const Vector& maximum, const Indices& free, const Indices& sizes,
         const py::object& runtime, double tolerance, bool kept_at_every_step) {
        return to_dict(run_released(
            runtime, [&] { return trace(model, maximum, free, sizes, {tolerance, kept_at_every_step}); }));
      },
      "model"_a, "maximum"_a, "free"_a, "sizes"_a, "runtime"_a, "tolerance"_a, "kept_at_every_step"_a);
  module.def(
      "trace_part",
      [](const Model& model, const Vector& theta, const Indices& free, const Indices& sizes, double radius,
         const py::object& runtime, double tolerance) {
        return run_released(runtime,
                            [&] { return trace_part(model, theta, free, sizes, radius, tolerance); });
      },
      "model"_a, "theta"_a, "free"_a, "sizes"_a, "radius"_a, "runtime"_a, "tolerance"_a);
  module.def(
      "trace_normal",
      [](const ConstMatrixRef& gram, const Cholesky& factor, const Vector& cross, double count, bool known,
         const Vector& beta, double variance, const Indices& sizes, const py::object& runtime,
         double tolerance) {
        const NormalRegression problem{gram, factor, cross, count, known};
        const NormalPath result =
            run_released(runtime, [&] { return trace_normal(problem, beta, variance, sizes, tolerance); });
        return std::pair(to_dict(result.path), to_array(result.variances));
      },
      "gram"_a, "factor"_a, "cross"_a, "count"_a, "known"_a, "beta"_a, "variance"_a, "sizes"_a, "runtime"_a,
      "tolerance"_a);
  module.def(
      "trace_normal_part",
      [](const ConstMatrixRef& gram, const Cholesky& factor, const Vector& cross, double count, bool known,
         const Vector& beta, double variance, const Indices& sizes, const py::object& runtime,
         double radius) {
        const NormalRegression problem{gram, factor, cross, count, known};
        return run_released(runtime,
                            [&] { return trace_normal_part(problem, beta, variance, sizes, radius); });
      },
      "gram"_a, "factor"_a, "cross"_a, "count"_a, "known"_a, "beta"_a, "variance"_a, "sizes"_a, "runtime"_a,
      "radius"_a);
}

}  // namespace

void bind_engine(py::module_& module) {
  py::register_exception<ConvergenceError>(module, "ConvergenceError", PyExc_RuntimeError);
  bind_model(module);
  bind_fits(module);
  bind_paths(module);
}

}  // namespace bisector
