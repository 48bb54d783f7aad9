#pragma once

#include "engine/model.hpp"

namespace bisector {

// A symmetric matrix, as a list of all its non-zero entries. Repeated entries add up.
struct Penalty {
  Indices rows, cols;
  Vector values;
};

// A model whose potential has theta' P theta / 2 added.
class PenalisedModel : public Model {
 public:
  PenalisedModel(std::shared_ptr<const Model> base, Penalty penalty);

  Index size() const override { return base_->size(); }
  std::unique_ptr<Point> at(const Vector& theta) const override;
  std::optional<Vector> inside(const Vector& theta, const Indices& kept) const override {
    return base_->inside(theta, kept);
  }
  std::shared_ptr<Model> narrowed(const Indices& used) const override;
  double information_cost(Index coordinates) const override { return base_->information_cost(coordinates); }

 private:
  std::shared_ptr<const Model> base_;
  Penalty penalty_;
};

}  // namespace bisector
