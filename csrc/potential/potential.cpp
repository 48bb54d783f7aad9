#include "potential/potential.hpp"

#include <cmath>
#include <mutex>

namespace bisector {

namespace {

class PotentialModel : public Model {
 public:
  PotentialModel(Potential potential, Vector statistic)
      : potential_(std::move(potential)), statistic_(std::move(statistic)) {}

  Index size() const override { return statistic_.size(); }
  std::unique_ptr<Point> at(const Vector& theta) const override;
  double information_cost(Index) const override { return 1; }  // every call brings the Hessian

  const Vector& statistic() const { return statistic_; }

  PotentialValue evaluate(const Vector& theta) const {
    const std::lock_guard lock(mutex_);
    return potential_(theta);
  }

 private:
  const Potential potential_;
  const Vector statistic_;
  mutable std::mutex mutex_;
};

class Expansion : public Point {
 public:
  Expansion(const PotentialModel& model, Vector theta, PotentialValue here)
      : model_(model), theta_(std::move(theta)), here_(std::move(here)) {}

  Changes change(const Trials& trials) const override {
    const Vector& tilt = trials.objective == Objective::kLoss ? model_.statistic() : here_.gradient;
    const Index count = trials.moves.cols();
    Changes changes{Vector::Constant(count, kInfinity), Matrix::Zero(length(trials.wanted), count)};
    for (Index trial = 0; trial < count; ++trial) {
      const Vector move = trials.moves.col(trial);
      const PotentialValue there = after(trials.moved, move);
      if (!std::isfinite(there.value)) continue;
      changes.values[trial] = there.value - here_.value - tilt(trials.moved).dot(move);
      changes.gradients.col(trial) = (there.gradient - tilt)(trials.wanted);
    }
    return changes;
  }

  Matrix information(const Indices& coordinates, Precision) const override {
    return here_.hessian(coordinates, coordinates);
  }

  // On the way to infinity, each Newton step shrinks the curvature along it by a factor of about e.
  double largest_shift(const Indices& moved, const Vector& move) const override {
    const PotentialValue there = after(moved, move);
    if (!std::isfinite(there.value)) return kInfinity;
    const double before = move.dot(here_.hessian(moved, moved) * move);
    return before > 0 ? std::abs(std::log(move.dot(there.hessian(moved, moved) * move) / before)) : 0.0;
  }

 private:
  PotentialValue after(const Indices& moved, const Vector& move) const {
    if (moved.empty()) return here_;
    Vector theta = theta_;
    theta(moved) += move;
    return model_.evaluate(theta);
  }

  const PotentialModel& model_;
  const Vector theta_;
  const PotentialValue here_;
};

std::unique_ptr<Point> PotentialModel::at(const Vector& theta) const {
  PotentialValue here = evaluate(theta);
  return std::isfinite(here.value) ? std::make_unique<Expansion>(*this, theta, std::move(here)) : nullptr;
}

}  // namespace

std::shared_ptr<Model> potential_model(Potential potential, Vector statistic) {
  return std::make_shared<PotentialModel>(std::move(potential), std::move(statistic));
}

}  // namespace bisector
