#include "regression/subset_search.hpp"

#include <Eigen/Cholesky>
#include <cmath>
#include <utility>

#include "engine/terms.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

constexpr Index kNone = -1, kLargestSwapped = 32;

// What a move does to the squares and to the log determinant.
struct Effect {
  double squares = 0, volume = 0;
  Effect operator+(const Effect& other) const { return {squares + other.squares, volume + other.volume}; }
};

// x' block^-1 x, and log det block.
Effect measure(const Matrix& block, const Vector& x) {
  const Eigen::LLT<Matrix> factor(block);
  if (factor.info() != Eigen::Success) return {0, kInfinity};
  return {factor.matrixL().solve(x).squaredNorm(), 2 * factor.matrixLLT().diagonal().array().log().sum()};
}

// One subset's fit, from which the effect of every move follows.
class Neighbourhood {
 public:
  Neighbourhood(const SubsetScores& scores, const Terms& terms, const Indices& subset)
      : scores_(scores), terms_(terms), place_(terms.count(), kNone), holders_(terms.count(), 0) {
    Index width = 0;
    for (Index term : subset) {
      place_[term] = std::exchange(width, width + terms.size(term));
      for (Index inner : scores.contains[term]) ++holders_[inner];
    }
    const Indices inside = terms.places(subset);
    const Matrix rows = scores.matrix(Eigen::all, inside).transpose();
    covariance_ = Cholesky(rows(Eigen::all, inside), 0).inverse();
    slopes_ = product(view(covariance_), view(rows));
    const Vector cross = scores.cross(inside);
    beta_ = covariance_ * cross;
    residual_ = scores.cross - rows.transpose() * beta_;
    squares_ = std::max(scores.total - beta_.dot(cross), floor());
    for (Index term = 0; term < terms.count(); ++term) {
      const Index first = terms.first[term], size = place_[term] == kNone ? terms.size(term) : 0;
      unexplained_.push_back(scores.matrix.block(first, first, size, size));
      multiply_add(transposed(view(rows.middleCols(first, size))), view(slopes_.middleCols(first, size)),
                   unexplained_.back(), -1.0);
    }
  }

  struct Move {
    Index out = kNone, in = kNone;
    double gain = 1e-6;
  };

  Move best_move() const {
    Move best;
    const auto consider = [&](Index out, Index in, Effect effect) {
      const double gain = -change(effect) - scores_.cost * ((in != kNone) - (out != kNone));
      if (gain > best.gain * (1 + 1e-7)) best = {out, in, gain};  // the earlier of two that tie
    };
    for (Index in = 0; in < terms_.count(); ++in) {
      if (can_enter(in, kNone)) consider(kNone, in, entering(unexplained_[in], part(residual_, in)));
    }
    for (Index out = scores_.fixed; out < terms_.count(); ++out) {
      if (place_[out] == kNone || holders_[out] > 0) continue;
      const Index size = terms_.size(out);
      const Matrix block = covariance_.block(place_[out], place_[out], size, size);
      const Effect leaving = measure(block, beta_.segment(place_[out], size));
      consider(out, kNone, leaving);
      if (size > kLargestSwapped) continue;
      const Matrix precision = Cholesky(block, 0).inverse();
      for (Index in = 0; in < terms_.count(); ++in) {
        if (can_enter(in, out) && terms_.size(in) <= kLargestSwapped) {
          consider(out, in, leaving + replacing(out, precision, in));
        }
      }
    }
    return best;
  }

 private:
  double floor() const { return 1e-13 * scores_.total + 1e-300; }
  Vector part(const Vector& all, Index term) const {
    return all.segment(terms_.first[term], terms_.size(term));
  }

  double change(Effect effect) const {
    if (!std::isfinite(effect.volume)) return kInfinity;
    const double ratio = std::max(squares_ + effect.squares, floor()) / squares_;
    return (scores_.observations > 0 ? scores_.observations * std::log(ratio) : effect.squares) +
           scores_.volume_weight * effect.volume;
  }

  bool can_enter(Index term, Index leaving) const {
    const auto stays = [&](Index inner) { return place_[inner] != kNone && inner != leaving; };
    return place_[term] == kNone &&
           std::all_of(scores_.contains[term].begin(), scores_.contains[term].end(), stays);
  }

  static Effect entering(const Matrix& unexplained, const Vector& residual) {
    const Effect effect = measure(unexplained, residual);
    return {-effect.squares, effect.volume};
  }

  // The effect of adding `in` once `out` has left.
  Effect replacing(Index out, const Matrix& precision, Index in) const {
    const auto slopes = slopes_.block(place_[out], terms_.first[in], terms_.size(out), terms_.size(in));
    if (slopes.size() == 1) {  // nearly all pairs, so they allocate nothing
      const double weighted = slopes(0, 0) * precision(0, 0),
                   variance = unexplained_[in](0, 0) + weighted * slopes(0, 0);
      return {-square(residual_[terms_.first[in]] + weighted * beta_[place_[out]]) / variance,
              std::log(variance)};
    }
    const Matrix weighted = slopes.transpose().lazyProduct(precision);
    return entering(unexplained_[in] + weighted.lazyProduct(slopes),
                    part(residual_, in) + weighted * beta_.segment(place_[out], terms_.size(out)));
  }

  const SubsetScores& scores_;
  const Terms& terms_;
  Indices place_, holders_;  // where a term is in the fit, and how many of the fit's terms contain it
  Matrix covariance_, slopes_;
  Vector beta_, residual_;
  double squares_;
  std::vector<Matrix> unexplained_;
};

}  // namespace

Indices improve_subset(const SubsetScores& scores, Indices subset, int most_moves) {
  const Terms terms(scores.cross, range(0, scores.cross.size()), scores.sizes);
  for (int moves = 0; moves < most_moves; ++moves, checkpoint()) {
    const auto move = Neighbourhood(scores, terms, subset).best_move();
    if (move.out == kNone && move.in == kNone) break;
    if (move.out != kNone) subset.erase(std::find(subset.begin(), subset.end(), move.out));
    if (move.in != kNone) subset.push_back(move.in);
  }
  return subset;
}

}  // namespace bisector
