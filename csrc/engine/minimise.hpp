#pragma once

#include "engine/conditioning.hpp"
#include "engine/model.hpp"
#include "linalg/cholesky.hpp"

namespace bisector {

struct FactoredInformation {
  Cholesky factor;
  Matrix leading_columns;  // the information's first columns, whole
  double inflation = 1;    // the factor's
  double rounding = 0;     // the relative error of its standard errors
  Precision precision = Precision::kDouble;
};

// Works in single precision if the result then rounds by at most `accuracy`. An `inflation` known from
// nearby saves trying in vain. A column is dependent if its pivot is at most `rank_tolerance`.
FactoredInformation factor_information(const Point& point, const Indices& coordinates, double accuracy,
                                       double inflation = 1, Index leading = 0,
                                       double rank_tolerance = 1e-14);

struct FitOptions {
  // In standard errors, along any direction.
  double tolerance = 1e-7;
  // Whether to end with the information at the solution, and with proof that the solution is finite.
  bool certify = true;
  // The relative accuracy wanted of that information's standard errors.
  double information_accuracy = 1e-9;
  // The first columns of that information to hold on to.
  Index leading = 0;
  // Stands in for the first information, at any scale.
  const Cholesky* guide = nullptr;
};

struct Fit {
  Vector theta;
  Indices free;
  bool exists = true;
  Vector escape;  // if the minimum does not exist: a direction of the free coordinates towards it
  FactoredInformation information;
};

// Minimises the loss over `free`, by Newton's method with quasi-Newton steps between factorisations.
Fit minimise(const Model& model, Vector start, const Indices& free, const FitOptions& options = {});

// Moves from the feasible `from` to `to`, and solves for the kept coordinates there.
Vector settle(const Model& model, Vector from, const Vector& to, const Indices& kept, double tolerance);

}  // namespace bisector
