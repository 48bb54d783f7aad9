#include "bindings/bindings.hpp"
#include "engine/model.hpp"

namespace bisector {

namespace {

// A model whose work is done by a Python object. Its methods are those of the bound Model, less the runtime.
// It trusts every move, as regressions do: to ask would cost as much as to try the move.
class PythonModel : public Model {
 public:
  PythonModel(Index size, py::handle methods) : size_(size), methods_(methods) {}

  Index size() const override { return size_; }

  std::unique_ptr<Point> at(const Vector& theta) const override {
    auto point = std::make_unique<PythonPoint>(methods_, theta);
    return point->call<bool>("contains") ? std::move(point) : nullptr;
  }

  std::optional<Vector> inside(const Vector& theta, const Indices& kept) const override {
    auto result = PythonPoint(methods_, theta).call<std::optional<Vector>>("inside", kept);
    check(!result || result->size() == size_);
    return result;
  }

 private:
  static void check(bool fits) {
    if (!fits) throw std::invalid_argument("a model's method returned the wrong shape");
  }

  class PythonPoint : public Point {
   public:
    PythonPoint(py::handle methods, const Vector& theta) : methods_(methods), theta_(theta) {}

    template <class Result, class... Arguments>
    Result call(const char* name, const Arguments&... arguments) const {
      const py::gil_scoped_acquire acquired;
      return methods_.attr(name)(theta_, arguments...).template cast<Result>();
    }

    Changes change(const Trials& trials) const override {
      auto [values, gradients] = call<std::pair<Vector, Matrix>>(
          "change", trials.moved, Matrix(trials.moves), trials.wanted,
          trials.objective == Objective::kDivergence, trials.precision == Precision::kSingle);
      check(values.size() == trials.moves.cols() && gradients.cols() == values.size() &&
            gradients.rows() == length(trials.wanted));
      return {std::move(values), std::move(gradients)};
    }

    Matrix information(const Indices& coordinates, Precision precision) const override {
      Matrix result = call<Matrix>("information", coordinates, precision == Precision::kSingle);
      check(result.rows() == length(coordinates) && result.cols() == result.rows());
      return result;
    }

    std::optional<Matrix> curvature(const Indices& moved, const Vector& move) const override {
      auto result = call<std::optional<Matrix>>("curvature", moved, move);
      check(!result || (result->rows() == length(moved) && result->cols() == result->rows()));
      return result;
    }

    double largest_shift(const Indices& moved, const Vector& move) const override {
      return call<double>("largest_shift", moved, move);
    }

   private:
    py::handle methods_;
    Vector theta_;
  };

  Index size_;
  py::handle methods_;
};

}  // namespace

void bind_python_model(py::module_& module) {
  py::class_<PythonModel, Model, py::smart_holder>(module, "PythonModel")
      .def(py::init<Index, py::handle>(), "size"_a, "methods"_a, py::keep_alive<1, 3>());
}

}  // namespace bisector
