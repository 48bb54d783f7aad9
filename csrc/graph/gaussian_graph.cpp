#include "graph/gaussian_graph.hpp"

#include <cmath>

#include "engine/minimise.hpp"
#include "graph/information.hpp"

namespace bisector {

namespace {

constexpr Index kLargestWideCore = 128;
constexpr double kHarmlessRounding = 1e-10;

// A precision matrix in the slots of a plan that has room for its nonzero entries and for some others.
struct Factorised {
  std::shared_ptr<const SparseFactor> plan;
  std::vector<Lanes<1>> entries, inverse;
  double log_determinant;

  Factorised(const GaussianGraph& model, const Vector& theta, const Indices& others, bool invert) {
    Eigen::Array<bool, Eigen::Dynamic, 1> needed = theta.array() != 0;
    needed(others) = true;
    Indices present;
    for (Index c = 0; c < theta.size(); ++c) {
      if (needed[c]) present.push_back(c);
    }
    plan = model.plan(present);
    entries.assign(plan->slots(), Lanes<1>::Zero());
    for (Index c : present) entries[plan->slot(c)][0] = theta[c];
    inverse = entries;
    log_determinant = plan->factorise(inverse.data(), invert)[0];
  }

  bool holds(const Indices& coordinates) const {
    return std::all_of(coordinates.begin(), coordinates.end(), [&](Index c) { return plan->slot(c) >= 0; });
  }
};

// Evaluates trials. Either objective is n/2 (tr(target K) - log det K), for its own target covariance.
class Batch {
 public:
  Batch(const GaussianGraph& model, const Factorised& base, const Trials& trials)
      : model_(model),
        base_(base),
        trials_(trials),
        moved_(side(trials.moved)),
        wanted_(side(trials.wanted)) {}

  Changes run() const {
    const Index count = trials_.moves.cols();
    Changes changes{Vector(count), Matrix(length(trials_.wanted), count)};
    const Index wide = base_.plan->core() <= kLargestWideCore ? count / kWideLanes : 0;
    parallel_for(wide + count - wide * kWideLanes, [&](Index task) {
      if (task < wide) return evaluate<kWideLanes>(task * kWideLanes, changes);
      evaluate<1>(wide * kWideLanes + task - wide, changes);
    });
    return changes;
  }

 private:
  struct Side {
    Indices slots;
    Vector weights, targets;
  };

  Side side(const Indices& coordinates) const {
    Side result{{}, Vector(length(coordinates)), Vector(length(coordinates))};
    for (Index i = 0; i < length(coordinates); ++i) {
      const Index c = coordinates[i];
      result.slots.push_back(base_.plan->slot(c));
      result.weights[i] = model_.count() / 2 * model_.multiplicity(c);
      result.targets[i] = trials_.objective == Objective::kLoss
                              ? model_.sample()(model_.pairs().rows[c], model_.pairs().cols[c])
                              : base_.inverse[result.slots[i]][0];
    }
    return result;
  }

  template <int Width>
  void evaluate(Index first, Changes& changes) const {
    std::vector<Lanes<Width>> slots(base_.entries.size());
    for (Index s = 0; s < length(slots); ++s) slots[s].setConstant(base_.entries[s][0]);
    Lanes<Width> linear = Lanes<Width>::Zero();
    for (Index i = 0; i < length(moved_.slots); ++i) {
      const Lanes<Width> move = trials_.moves.row(i).segment<Width>(first).transpose();
      slots[moved_.slots[i]] += move;
      linear += moved_.weights[i] * moved_.targets[i] * move;
    }
    const Lanes<Width> logs = base_.plan->factorise(slots.data(), !wanted_.slots.empty());
    changes.values.segment<Width>(first) = linear - model_.count() / 2 * (logs - base_.log_determinant);
    for (Index i = 0; i < length(wanted_.slots); ++i) {
      changes.gradients.row(i).segment<Width>(first) =
          (wanted_.weights[i] * (wanted_.targets[i] - slots[wanted_.slots[i]])).transpose();
    }
  }

  const GaussianGraph& model_;
  const Factorised& base_;
  const Trials& trials_;
  const Side moved_, wanted_;
};

class GraphPoint : public Point {
 public:
  GraphPoint(const GaussianGraph& model, const Vector& theta)
      : model_(model), theta_(theta), base_(model, theta, {}, true) {}

  bool is_definite() const { return std::isfinite(base_.log_determinant); }

  Changes change(const Trials& trials) const override {
    Changes changes = evaluate(trials);
    if (trials.objective == Objective::kDivergence) sharpen(trials, changes.values);
    return changes;
  }

  Matrix information(const Indices& coordinates, Precision) const override {
    return graph_information(model_.precision(theta_), model_.pairs().subset(coordinates), model_.count());
  }

  std::optional<Covariance> covariance(const Indices& coordinates, double accuracy,
                                       Index leading) const override {
    return graph_covariance(model_.precision(theta_), model_.pairs().subset(coordinates), model_.count(),
                            accuracy, leading);
  }

 private:
  Changes evaluate(const Trials& trials) const {
    if (base_.holds(trials.moved) && base_.holds(trials.wanted)) return Batch(model_, base_, trials).run();
    Indices others = trials.moved;
    others.insert(others.end(), trials.wanted.begin(), trials.wanted.end());
    return Batch(model_, Factorised(model_, theta_, others, true), trials).run();
  }

  // With many rows or strong correlations, a small divergence is lost in the rounding of the determinants.
  // The slope two thirds of the way gives it instead, exactly for a cubic.
  void sharpen(const Trials& trials, Vector& values) const {
    const double inflation = theta_.head(model_.nodes()).cwiseProduct(model_.sample().diagonal()).maxCoeff();
    const double rounding = 1e-15 * inflation;  // per row
    if (rounding * model_.count() < kHarmlessRounding) return;
    Indices small;
    for (Index trial = 0; trial < values.size(); ++trial) {
      if (square(values[trial] / model_.count()) < rounding) small.push_back(trial);
    }
    const Matrix moves = trials.moves(Eigen::all, small) * (2.0 / 3);
    const Matrix gradients = evaluate({trials.objective, trials.moved, moves, trials.moved}).gradients;
    values(small) = gradients.cwiseProduct(moves).colwise().sum().transpose() * (9.0 / 8);
  }

  const GaussianGraph& model_;
  const Vector theta_;
  const Factorised base_;
};

}  // namespace

GaussianGraph::GaussianGraph(Matrix sample, double count, const Pairs& edges)
    : sample_(std::move(sample)), count_(count), pairs_{range(0, nodes()), range(0, nodes())} {
  if (sample_.cols() != nodes() || length(edges.cols) != edges.size())
    throw std::invalid_argument("the covariance must be square, and each edge must have two ends");
  for (Index e = 0; e < edges.size(); ++e) {
    const auto [low, high] = std::minmax(edges.rows[e], edges.cols[e]);
    if (low < 0 || low == high || high >= nodes()) throw std::invalid_argument("an edge must join two nodes");
    pairs_.rows.push_back(low), pairs_.cols.push_back(high);
  }
}

std::unique_ptr<Point> GaussianGraph::at(const Vector& theta) const {
  auto point = std::make_unique<GraphPoint>(*this, theta);
  return point->is_definite() ? std::move(point) : nullptr;
}

// Scales the edges down until the diagonal dominates, and then doubles and refits in turn, as an interior
// point method does. From a distant start, Newton's method would crawl along the boundary.
std::optional<Vector> GaussianGraph::inside(const Vector& theta, const Indices& kept) const {
  Vector result = theta;
  result(kept).setZero();
  const int doublings = int(std::ceil(std::log2(1 + 2 * result.lpNorm<1>() * sample_.diagonal().maxCoeff())));
  result *= std::ldexp(1.0, -doublings);
  result.head(nodes()) = sample_.diagonal().cwiseInverse();
  FitOptions rough;
  rough.tolerance = 0.1 * std::sqrt(count_), rough.certify = false;
  for (int i = 0; i < doublings; ++i) result = 2 * minimise(*this, result, kept, rough).theta;
  return result;
}

Matrix GaussianGraph::precision(const Vector& theta) const {
  Matrix result = Matrix::Zero(nodes(), nodes());
  for (Index c = 0; c < size(); ++c)
    result(pairs_.rows[c], pairs_.cols[c]) = result(pairs_.cols[c], pairs_.rows[c]) = theta[c];
  return result;
}

double GaussianGraph::loss(const Vector& theta) const {
  double trace = 0;
  for (Index c = 0; c < size(); ++c)
    trace += multiplicity(c) * theta[c] * sample_(pairs_.rows[c], pairs_.cols[c]);
  return count_ / 2 * (trace - Factorised(*this, theta, {}, false).log_determinant);
}

std::shared_ptr<const SparseFactor> GaussianGraph::plan(const Indices& present) const {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!plan_ || present != planned_) {
    plan_ = std::make_shared<SparseFactor>(nodes(), pairs_, present);
    planned_ = present;
  }
  return plan_;
}

}  // namespace bisector
