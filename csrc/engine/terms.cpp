#include "engine/terms.hpp"

#include "engine/model.hpp"

namespace bisector {

Terms::Terms(const Vector& theta, Indices all_coordinates, const Indices& sizes)
    : ids(range(0, length(sizes))),
      first{0},
      coordinates(std::move(all_coordinates)),
      directions(theta(coordinates)),
      distances(length(sizes)) {
  for (Index size : sizes) {
    if (size < 1) throw std::invalid_argument("a term has no coordinates");
    first.push_back(first.back() + size);
  }
  if (first.back() != length(coordinates)) throw std::invalid_argument("the terms' sizes do not add up");
  for (Index term = 0; term < count(); ++term) {
    auto part = directions.segment(first[term], size(term));
    distances[term] = part.stableNorm();
    if (distances[term] > 0) {
      part /= distances[term];
    } else {
      part[0] = 1;
    }
  }
}

Vector Terms::values(const Vector& at) const {
  Vector result(directions.size());
  for (Index term = 0; term < count(); ++term) {
    for (Index i = first[term]; i < first[term + 1]; ++i) result[i] = at[term] * directions[i];
  }
  return result;
}

Indices Terms::places(const Indices& terms) const {
  Indices result;
  for (Index term : terms) {
    for (Index i = first[term]; i < first[term + 1]; ++i) result.push_back(i);
  }
  return result;
}

Terms Terms::subset(const Indices& terms) const {
  Terms result;
  result.first = {0};
  for (Index term : terms) {
    result.ids.push_back(ids[term]);
    result.first.push_back(result.first.back() + size(term));
  }
  const Indices chosen = places(terms);
  for (Index i : chosen) result.coordinates.push_back(coordinates[i]);
  result.directions = directions(chosen);
  result.distances = distances(terms);
  return result;
}

Nearest nearest(const Vector& reach) {
  const double least = reach.minCoeff(), tied = least + 1e-6 * std::max(1.0, least);
  for (Index term = 0; term < reach.size() && least < kInfinity; ++term) {
    if (reach[term] <= tied) return {term, least};
  }
  throw ConvergenceError("the standard errors are not finite");
}

}  // namespace bisector
