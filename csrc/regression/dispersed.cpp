#include "regression/dispersed.hpp"

namespace bisector {

namespace {

class DispersedPoint : public Point {
 public:
  DispersedPoint(std::unique_ptr<Point> base, double scale) : base_(std::move(base)), scale_(scale) {}

  Changes change(const Trials& trials) const override {
    const Matrix moves = scale_ * trials.moves;
    Changes changes = base_->change({trials.objective, trials.moved, moves, trials.wanted, trials.precision});
    changes.values /= square(scale_);
    changes.gradients /= scale_;
    return changes;
  }

  Matrix information(const Indices& coordinates, Precision precision) const override {
    return base_->information(coordinates, precision);
  }

  std::optional<Vector> diagonal(const Indices& coordinates) const override {
    return base_->diagonal(coordinates);
  }

  std::optional<Matrix> curvature(const Indices& moved, const Vector& move) const override {
    return base_->curvature(moved, scale_ * move);
  }

  double largest_shift(const Indices& moved, const Vector& move) const override {
    return base_->largest_shift(moved, scale_ * move);
  }

  double trusted_share(const Indices& moved, const Vector& move) const override {
    return base_->trusted_share(moved, scale_ * move);
  }

 private:
  const std::unique_ptr<Point> base_;
  const double scale_;
};

class Dispersed : public Model {
 public:
  Dispersed(std::shared_ptr<const Model> base, double scale) : base_(std::move(base)), scale_(scale) {}

  Index size() const override { return base_->size(); }
  double information_cost(Index coordinates) const override { return base_->information_cost(coordinates); }

  std::optional<Vector> inside(const Vector& theta, const Indices& kept) const override {
    std::optional<Vector> result = base_->inside(scale_ * theta, kept);
    if (result) *result /= scale_;
    return result;
  }

  std::shared_ptr<Model> narrowed(const Indices& used) const override {
    const std::shared_ptr<Model> base = base_->narrowed(used);
    return base ? dispersed(base, scale_) : nullptr;
  }

  std::unique_ptr<Point> at(const Vector& theta) const override {
    std::unique_ptr<Point> point = base_->at(scale_ * theta);
    return point ? std::make_unique<DispersedPoint>(std::move(point), scale_) : nullptr;
  }

 private:
  const std::shared_ptr<const Model> base_;
  const double scale_;
};

}  // namespace

std::shared_ptr<Model> dispersed(std::shared_ptr<const Model> base, double scale) {
  return std::make_shared<Dispersed>(std::move(base), scale);
}

}  // namespace bisector
