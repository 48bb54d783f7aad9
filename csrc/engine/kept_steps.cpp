#include "engine/kept_steps.hpp"

#include <cmath>

#include "engine/conditioning.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

// More nodes cost a gradient each, and fewer a second round. The batch bounds the memory.
constexpr Index kFirstNodes = 12, kBatch = 240;
constexpr int kSharedIterations = 6;  // after which a step's own Newton fit is the quicker way

// The kept coordinates are a linear function of the terms plus a smooth remainder. The remainder is solved
// for at some steps, and interpolated between them as soon as that proves accurate.
class KeptSolver {
 public:
  KeptSolver(const Model& model, const Station& start, const Station& end, const Block& block,
             double tolerance)
      : model_(model),
        start_(start),
        block_(block),
        tolerance_(tolerance),
        count_(length(start.kept)),
        information_(start.kept_columns.topRows(count_)),
        early_(information_),
        late_(end.kept_columns.topRows(count_)),
        times_(block.steps() + 1),
        moves_(count_, block.steps() + 1),
        remainders_(Matrix::Zero(count_, block.steps() + 1)) {
    times_[0] = 0;
    std::partial_sum(block.radii.begin(), block.radii.end(), times_.begin() + 1);
    if (block.radius() > 0) times_ /= block.radius();
    const Terms& terms = start.terms;
    Matrix coupling = Matrix::Zero(count_, terms.count());
    for (Index term = 0; term < terms.count(); ++term) {
      const auto rows = start.kept_columns.middleRows(count_ + terms.first[term], terms.size(term));
      coupling.col(term) = -rows.transpose() * terms.direction(term);
    }
    coupling = early_.solve(coupling);
    const Vector origin = coupling * terms.distances;
    const Vector bow = (end.theta - start.theta)(start.kept) - (coupling * end.terms.distances - origin);
    moves_.col(0).setZero();
    moves_.rightCols(block.steps()) = product(view(coupling), view(block.distances)).colwise() - origin;
    moves_ += bow * times_.cwiseAbs2().transpose();
  }

  Matrix solve() {
    const Index steps = block_.steps();
    Indices nodes{0};
    for (Index wanted = kFirstNodes;; wanted *= 4) {
      const Index count = 2 * wanted > steps ? steps : wanted;
      Indices fresh;
      for (Index i = 1; i <= count; ++i) {
        const Index step = i * steps / count;
        if (!std::binary_search(nodes.begin(), nodes.end(), step)) fresh.push_back(step);
      }
      for (Index first = 0; first < length(fresh); first += kBatch) {
        solve_at({fresh.begin() + first, fresh.begin() + std::min(first + kBatch, length(fresh))});
      }
      nodes.insert(nodes.end(), fresh.begin(), fresh.end());
      std::sort(nodes.begin(), nodes.end());
      if (count == steps || interpolate(nodes) <= tolerance_) break;
    }
    return (moves_ + remainders_).rightCols(steps).colwise() + start_.theta(start_.kept);
  }

 private:
  double size_of(const Vector& move) const { return std::sqrt(move.dot(information_ * move)); }

  Vector between(Index low, Index step, Index high) const {
    const double span = times_[high] - times_[low],
                 share = span > 0 ? (times_[step] - times_[low]) / span : 0;
    return (1 - share) * remainders_.col(low) + share * remainders_.col(high);
  }

  // Fills in between the nodes. Returns the error with which each node's neighbours would give it.
  double interpolate(const Indices& nodes) {
    double error = 0;
    for (Index i = 1; i < length(nodes); ++i) {
      for (Index step = nodes[i - 1] + 1; step < nodes[i]; ++step) {
        remainders_.col(step) = between(nodes[i - 1], step, nodes[i]);
      }
      if (i + 1 == length(nodes)) break;
      error =
          std::max(error, size_of(remainders_.col(nodes[i]) - between(nodes[i - 1], nodes[i], nodes[i + 1])));
    }
    return error;
  }

  Vector move_to(Index step) const {
    Vector move(length(start_.active));
    move << moves_.col(step) + remainders_.col(step),
        start_.terms.values(block_.distances.col(step - 1) - start_.terms.distances);
    return move;
  }

  void solve_at(Indices steps) {
    const Precision precision =
        conditioning::precision_for(length(start_.active) * start_.inflation, tolerance_);
    for (int iteration = 0; iteration < kSharedIterations && !steps.empty(); ++iteration) {
      Matrix moves(length(start_.active), length(steps));
      for (Index i = 0; i < length(steps); ++i) moves.col(i) = move_to(steps[i]);
      const Changes changes =
          start_.point->change({Objective::kLoss, start_.active, moves, start_.kept, precision});
      const Matrix early = early_.solve(changes.gradients), late = late_.solve(changes.gradients);
      Indices open;
      for (Index i = 0; i < length(steps); ++i) {
        const Vector correction = early.col(i) + times_[steps[i]] * (late.col(i) - early.col(i));
        const double size = size_of(correction),
                     error = size_of(late.col(i) - early.col(i)) / 2 + size * (size + 0.01);
        if (std::isfinite(changes.values[i]) && size < 1) remainders_.col(steps[i]) -= correction;
        if (!(error <= tolerance_) || !std::isfinite(changes.values[i])) open.push_back(steps[i]);
      }
      steps = std::move(open);
    }
    for (Index step : steps) {
      Vector theta = start_.theta;
      theta(start_.active) += move_to(step);
      theta = settle(model_, start_.theta, theta, start_.kept, tolerance_);
      remainders_.col(step) = (theta - start_.theta)(start_.kept) - moves_.col(step);
    }
  }

  const Model& model_;
  const Station& start_;
  const Block& block_;
  const double tolerance_;
  const Index count_;
  const Matrix information_;
  const Cholesky early_, late_;
  Vector times_;
  Matrix moves_, remainders_;  // from the start, at step 0 and after each step
};

}  // namespace

Matrix settle_block(const Model& model, const Station& start, const Station& end, const Block& block,
                    double tolerance) {
  if (start.kept.empty()) return Matrix(0, block.steps());
  return KeptSolver(model, start, end, block, tolerance).solve();
}

}  // namespace bisector
