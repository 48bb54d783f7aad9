#pragma once

// All that the engine knows of a model. Coordinates are named by their positions in theta.

#include <memory>
#include <optional>
#include <stdexcept>

#include "linalg/types.hpp"

namespace bisector {

// An iteration reached its cap.
struct ConvergenceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Objective {
  kLoss,        // the data's negative log-likelihood
  kDivergence,  // the Kullback-Leibler divergence D(point || other)
};

// A batch of trial points: each column of `moves` is added to the point's `moved` coordinates.
struct Trials {
  Objective objective;
  const Indices& moved;
  ConstMatrixRef moves;
  const Indices& wanted;  // the coordinates whose derivatives are needed; may be empty
  Precision precision = Precision::kDouble;
};

struct Changes {
  Vector values;     // the objective at each trial less that at the point; not finite outside the domain
  Matrix gradients;  // wanted by trials
};

struct Covariance {
  Matrix matrix;
  double inflation;        // as in Cholesky
  double rounding;         // the relative error of its standard errors
  Precision precision;     // of the products that made it
  Matrix leading_columns;  // of the information, whole
};

// A model at one value of theta. Its methods may be called from several threads at once.
class Point {
 public:
  virtual ~Point() = default;

  virtual Changes change(const Trials& trials) const = 0;

  // The Fisher information, which is the divergence's Hessian. Only the lower triangle is read.
  virtual Matrix information(const Indices& coordinates, Precision precision) const = 0;

  // Optional: the whole inverse of information(coordinates), where the model has a faster way to it.
  // The `accuracy` is that wanted of the standard errors, relatively, and `leading` counts the columns
  // wanted.
  virtual std::optional<Covariance> covariance(const Indices& /*coordinates*/, double /*accuracy*/,
                                               Index /*leading*/) const {
    return std::nullopt;
  }

  // Optional, where it costs about one gradient and its entries change independently: roughly the
  // information's diagonal.
  virtual std::optional<Vector> diagonal(const Indices& /*coordinates*/) const { return std::nullopt; }

  // Optional, for a link that is not canonical, where Fisher scoring may not converge: the divergence's own
  // Hessian after a move of these coordinates, or a positive stand-in. Only the lower triangle is read.
  // A model without it is taken to be an exponential family with natural parameters theta.
  virtual std::optional<Matrix> curvature(const Indices& /*moved*/, const Vector& /*move*/) const {
    return std::nullopt;
  }

  // Optional, for models whose MLE may not exist: the largest change that a move makes to any log mean or
  // log odds. A Newton step that changes none by as much as 1 proves that the MLE exists.
  virtual double largest_shift(const Indices& /*moved*/, const Vector& /*move*/) const { return 0; }

  // Optional: how much of a move, up to 1, a fit may make before it needs a new information. The loss alone
  // would let small means collapse while large ones improve, which leaves the information singular.
  virtual double trusted_share(const Indices& /*moved*/, const Vector& /*move*/) const { return 1; }
};

class Model {
 public:
  virtual ~Model() = default;

  virtual Index size() const = 0;

  // Null outside the domain. The model must outlive the point.
  virtual std::unique_ptr<Point> at(const Vector& theta) const = 0;

  // Optional, for a narrow domain: theta, with the kept coordinates moved so that it lies inside.
  virtual std::optional<Vector> inside(const Vector& /*theta*/, const Indices& /*kept*/) const {
    return std::nullopt;
  }

  // Optional: a cheaper model that equals this one wherever only these coordinates differ from 0. It does not
  // need this one to outlive it.
  virtual std::shared_ptr<Model> narrowed(const Indices& /*used*/) const { return nullptr; }

  // Optional, where users read something other than theta, such as a table's log means: the largest change
  // that a move makes to it, in its standard errors. The tolerance then covers that too.
  virtual double reported_change(const Indices& /*moved*/, const Vector& /*move*/) const { return 0; }

  // Optional: about how many gradients cost as much as the factorised information of so many coordinates.
  virtual double information_cost(Index coordinates) const { return 1 + coordinates / 100.0; }
};

}  // namespace bisector
