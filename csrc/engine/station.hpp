#pragma once

#include "engine/minimise.hpp"
#include "engine/terms.hpp"

namespace bisector {

// A place on the path where the model's curvature is known. Steps leave from a station.
struct Station {
  Vector theta;
  Terms terms;
  Indices kept, active;  // active: the kept coordinates, then the terms'
  std::unique_ptr<Point> point;
  Matrix covariance;                   // of the active coordinates
  Matrix kept_columns;                 // the information, active by kept
  double inflation = 1, rounding = 0;  // as in Cholesky and FactoredInformation
  Precision precision = Precision::kDouble;

  // The `accuracy` is that wanted of the standard errors, relatively.
  Station(const Model& model, Vector theta, Terms terms, Indices kept, double accuracy, double inflation);
  Station(const Model& model, const Fit& fit, Terms terms, Indices kept);

  // Forgets the other terms, given the covariance without them.
  void restrict_to(const Indices& remaining, Matrix remaining_covariance);
  // Theta with the terms at these distances, and a first guess at the kept coordinates.
  Vector theta_at(const Vector& distances) const;
  // The moves of all active coordinates when the terms' distances change by each of these columns, and the
  // kept coordinates follow to first order.
  Matrix moves_for(const Matrix& changes) const;

 private:
  void take(const FactoredInformation& information);
};

// The m-projections of one term, to first order, in the metric of a covariance of the active coordinates.
class Projector {
 public:
  Projector(const Matrix& covariance, const Station& station, Index term);

  // The move of all active coordinates, per unit of the term's distance, that costs the least divergence.
  Vector tangent() const;
  double speed() const;

  // Given the covariance times a gradient: the Newton step that leaves the term where it is, and the
  // derivative along the tangent once that step is taken.
  std::pair<Vector, double> correct(const ConstVectorRef& natural_gradient) const;

 private:
  const Matrix* covariance_;
  Index first_;
  Vector direction_, solved_direction_;
  Cholesky block_;
};

}  // namespace bisector
