#include "engine/station.hpp"

#include <cmath>

#include "engine/conditioning.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

Indices joined(Indices first, const Indices& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Station::Station(const Model& model, Vector at, Terms remaining, Indices kept_coordinates, double accuracy,
                 double inflation_nearby)
    : theta(std::move(at)),
      terms(std::move(remaining)),
      kept(std::move(kept_coordinates)),
      active(joined(kept, terms.coordinates)),
      point(model.at(theta)) {
  if (!point) throw ConvergenceError("the path left the model's domain");
  if (auto closed_form = point->covariance(active, accuracy, length(kept))) {
    covariance = std::move(closed_form->matrix), rounding = closed_form->rounding,
    precision = closed_form->precision;
    inflation = closed_form->inflation, kept_columns = std::move(closed_form->leading_columns);
  } else {
    FactoredInformation information =
        factor_information(*point, active, accuracy, inflation_nearby, length(kept));
    take(information);
    recycle(std::move(information.factor).release());
  }
}

Station::Station(const Model& model, const Fit& fit, Terms all, Indices kept_coordinates)
    : theta(fit.theta),
      terms(std::move(all)),
      kept(std::move(kept_coordinates)),
      active(fit.free),
      point(model.at(theta)) {
  take(fit.information);
}

void Station::take(const FactoredInformation& information) {
  if (!information.factor.is_definite()) {
    throw ConvergenceError("the Fisher information became singular along the path");
  }
  covariance = information.factor.inverse();
  kept_columns = information.leading_columns;
  inflation = information.inflation, rounding = information.rounding, precision = information.precision;
}

void Station::restrict_to(const Indices& remaining, Matrix remaining_covariance) {
  Indices rows = range(0, length(kept));
  for (Index place : terms.places(remaining)) rows.push_back(length(kept) + place);
  kept_columns = kept_columns(rows, Eigen::all).eval();
  terms = terms.subset(remaining);
  active = joined(kept, terms.coordinates);
  covariance = std::move(remaining_covariance);
}

// Left where it is, a kept coordinate that is nearly collinear with a term would be hopelessly far off.
Vector Station::theta_at(const Vector& distances) const {
  Vector result = theta;
  result(terms.coordinates) = terms.values(distances);
  if (conditioning::is_collinear(inflation))
    result(kept) += moves_for(distances - terms.distances).topRows(length(kept));
  return result;
}

Matrix Station::moves_for(const Matrix& changes) const {
  Matrix moves = Matrix::Zero(length(active), changes.cols());
  for (Index i = 0; i < moves.cols(); ++i)
    moves.col(i).tail(length(terms.coordinates)) = terms.values(changes.col(i));
  if (kept.empty()) return moves;
  const Matrix pulls = product(transposed(view(kept_columns)), view(moves));
  moves.topRows(length(kept)) = -Cholesky(kept_columns.topRows(length(kept))).solve(pulls);
  return moves;
}

Projector::Projector(const Matrix& covariance, const Station& station, Index term)
    : covariance_(&covariance),
      first_(length(station.kept) + station.terms.first[term]),
      direction_(station.terms.direction(term)),
      block_(covariance.block(first_, first_, direction_.size(), direction_.size()), 0) {
  solved_direction_ = block_.solve(direction_);
}

Vector Projector::tangent() const {
  Vector result = -covariance_->middleCols(first_, direction_.size()) * solved_direction_;
  result.segment(first_, direction_.size()) = -direction_;
  return result;
}

double Projector::speed() const { return std::sqrt(direction_.size() / direction_.dot(solved_direction_)); }

std::pair<Vector, double> Projector::correct(const ConstVectorRef& natural_gradient) const {
  const Index size = direction_.size();
  const Vector multiplier = block_.solve(natural_gradient.segment(first_, size));
  Vector step = covariance_->middleCols(first_, size) * multiplier - natural_gradient;
  step.segment(first_, size).setZero();
  return {std::move(step), -direction_.dot(multiplier)};
}

}  // namespace bisector
