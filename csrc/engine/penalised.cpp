#include "engine/penalised.hpp"

namespace bisector {

namespace {

class PenalisedPoint : public Point {
 public:
  PenalisedPoint(std::unique_ptr<Point> base, const Penalty& penalty, const Vector& theta)
      : base_(std::move(base)), penalty_(penalty), gradient_(times(theta)) {}

  Changes change(const Trials& trials) const override {
    Changes changes = base_->change(trials);
    Vector move = Vector::Zero(gradient_.size());
    for (Index trial = 0; trial < trials.moves.cols(); ++trial) {
      move(trials.moved) = trials.moves.col(trial);
      Vector gradient = times(move);
      changes.values[trial] += move.dot(gradient) / 2;
      if (trials.objective == Objective::kLoss) {
        changes.values[trial] += move.dot(gradient_);
        gradient += gradient_;
      }
      changes.gradients.col(trial) += gradient(trials.wanted);
    }
    return changes;
  }

  Matrix information(const Indices& coordinates, Precision precision) const override {
    return penalised(base_->information(coordinates, precision), coordinates);
  }

  std::optional<Vector> diagonal(const Indices& coordinates) const override {
    std::optional<Vector> result = base_->diagonal(coordinates);
    if (!result) return result;
    Vector own = Vector::Zero(gradient_.size());
    for (Index entry = 0; entry < penalty_.values.size(); ++entry) {
      if (penalty_.rows[entry] == penalty_.cols[entry]) own[penalty_.rows[entry]] += penalty_.values[entry];
    }
    return *result + own(coordinates);
  }

  std::optional<Matrix> curvature(const Indices& moved, const Vector& move) const override {
    std::optional<Matrix> result = base_->curvature(moved, move);
    if (result) result = penalised(std::move(*result), moved);
    return result;
  }

  double largest_shift(const Indices& moved, const Vector& move) const override {
    return base_->largest_shift(moved, move);
  }

  double trusted_share(const Indices& moved, const Vector& move) const override {
    return base_->trusted_share(moved, move);
  }

 private:
  Matrix penalised(Matrix result, const Indices& coordinates) const {
    Indices place(gradient_.size(), -1);
    for (Index i = 0; i < length(coordinates); ++i) place[coordinates[i]] = i;
    for (Index entry = 0; entry < penalty_.values.size(); ++entry) {
      const Index row = place[penalty_.rows[entry]], col = place[penalty_.cols[entry]];
      if (col >= 0 && row >= col) result(row, col) += penalty_.values[entry];
    }
    return result;
  }

  Vector times(const Vector& x) const {
    Vector result = Vector::Zero(x.size());
    for (Index entry = 0; entry < penalty_.values.size(); ++entry) {
      result[penalty_.rows[entry]] += penalty_.values[entry] * x[penalty_.cols[entry]];
    }
    return result;
  }

  const std::unique_ptr<Point> base_;
  const Penalty& penalty_;
  const Vector gradient_;
};

}  // namespace

PenalisedModel::PenalisedModel(std::shared_ptr<const Model> base, Penalty penalty)
    : base_(std::move(base)), penalty_(std::move(penalty)) {
  if (length(penalty_.rows) != penalty_.values.size() || length(penalty_.cols) != penalty_.values.size()) {
    throw std::invalid_argument("the penalty's rows, columns and values differ in number");
  }
}

std::shared_ptr<Model> PenalisedModel::narrowed(const Indices& used) const {
  const std::shared_ptr<Model> base = base_->narrowed(used);
  return base ? std::make_shared<PenalisedModel>(base, penalty_) : nullptr;
}

std::unique_ptr<Point> PenalisedModel::at(const Vector& theta) const {
  std::unique_ptr<Point> point = base_->at(theta);
  return point ? std::make_unique<PenalisedPoint>(std::move(point), penalty_, theta) : nullptr;
}

}  // namespace bisector
