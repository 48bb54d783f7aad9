#pragma once

#include "regression/design.hpp"
#include "regression/family.hpp"

namespace bisector {

// A generalized linear model. Theta has one coefficient per column of the design.
class Glm : public Model {
 public:
  Glm(std::shared_ptr<const Design> design, std::shared_ptr<const Family> family, Vector y, Vector weights,
      Vector offset);

  Index size() const override { return design_->cols(); }
  std::unique_ptr<Point> at(const Vector& theta) const override;
  std::optional<Vector> inside(const Vector& theta, const Indices& kept) const override;
  std::shared_ptr<Model> narrowed(const Indices& used) const override;

 private:
  class Expansion;

  std::shared_ptr<const Design> design_;
  std::shared_ptr<const Family> family_;
  Vector y_, weights_, offset_;
};

}  // namespace bisector
