#include "forward/trace.hpp"

#include <stdexcept>
#include <utility>

namespace bisector::forward {

namespace {

constexpr double kTie = 1e-10;    // relative to the current level
constexpr double kNoise = 1e-12;  // relative to the first level

// A step covers the share tau / (1 + tau) of the way to the active groups' least-squares fit.
struct Step {
  double tau = kInfinity;
  Index entering = -1;

  double rest() const { return 1 / (1 + tau); }
  double share() const { return tau == kInfinity ? 1 : tau / (1 + tau); }
};

class Tracer {
 public:
  Tracer(Groups& groups, Matrix correlations, const Options& options)
      : groups_(groups),
        options_(options),
        scalar_(correlations.size() == groups.count()),
        correlations_(std::move(correlations)),
        coefficients_(Matrix::Zero(correlations_.rows(), correlations_.cols())),
        level_(greatest_strength()),
        noise_(kNoise * level_),
        active_(groups, correlations_, coefficients_, options.method, options.most_rank, options.independent,
                noise_),
        was_active_(groups.count()),
        has_entered_(groups.count()) {}

  Path run() {
    path_.knots.push_back({level_, 0, {}, {}, Matrix(0, coefficients_.cols())});
    const Index most_rounds = 2 * options_.most_steps + groups_.count();
    Index entering = -1;
    for (Index round = 0; level_ > noise_ && round < most_rounds; ++round) {
      const Indices tied = tied_groups(entering);
      active_.admit(tied);
      if (!open_knot()) break;
      const Matrix direction = active_.direction();
      const Step step = shortened(next_entry(tied), direction);
      advance(step, direction);
      entering = step.entering;
      report_progress(std::min(active_.fit().size(), options_.most_rank - 1), options_.most_rank);
    }
    path_.rank = active_.fit().size(), path_.finished = level_ <= noise_;
    report_progress(options_.most_rank, options_.most_rank);
    return std::move(path_);
  }

 private:
  double weight(Index group) const { return std::sqrt(double(groups_.size(group))); }

  template <class Expression>
  double strength_of(Index group, const Expression& all) const {
    if (scalar_) return std::abs(all(group, 0));
    return strength(options_.norm, all.middleRows(groups_.first(group), groups_.size(group))) / weight(group);
  }

  double greatest_strength() const {
    double greatest = 0;
    for (Index group = 0; group < groups_.count(); ++group) {
      greatest = std::max(greatest, strength_of(group, correlations_));
    }
    return greatest;
  }

  bool is_waiting(Index group) const { return !active_.contains(group) && !active_.is_spanned(group); }

  Indices tied_groups(Index entering) const {
    Indices tied;
    for (Index group = 0; group < groups_.count(); ++group) {
      if (!is_waiting(group)) continue;
      if (group == entering || strength_of(group, correlations_) >= level_ * (1 - kTie))
        tied.push_back(group);
    }
    return tied;
  }

  // If the active set is as before, the path does not bend, and the last step just goes on.
  bool open_knot() {
    Knot knot;
    for (Index group = 0; group < groups_.count(); ++group) {
      if (active_.contains(group) == bool(was_active_[group])) continue;
      (was_active_[group] ? knot.left : knot.entered).push_back(group);
      was_active_[group] ^= 1;
    }
    if (knot.entered.empty() && knot.left.empty()) return true;
    if (length(path_.knots) > options_.most_steps) return false;
    for (const Index group : knot.entered) {
      if (std::exchange(has_entered_[group], true)) continue;
      path_.order.push_back(group);
      for (Index i = 0; i < groups_.size(group); ++i) stored_.push_back(groups_.first(group) + i);
    }
    path_.knots.push_back(std::move(knot));
    return true;
  }

  // Strength is convex along a step, so only a group that is over the level at its end can cut it short.
  Step next_entry(const Indices& tied) {
    Step step;
    const Matrix& slopes = active_.fit().slopes();
    if (active_.fit().is_full()) return step;
    const auto at_end = correlations_ - slopes;
    double share = 1, level = 0;
    for (Index group = 0; group < groups_.count(); ++group) {
      if (!is_waiting(group) || strength_of(group, correlations_ - share * slopes) <= level) continue;
      if (strength_of(group, at_end) <= noise_) continue;
      // A tied column that was refused can only come back with the other sign.
      if (std::binary_search(tied.begin(), tied.end(), group) &&
          at_end(group, 0) * correlations_(group, 0) > 0) {
        continue;
      }
      const Index first = groups_.first(group), size = groups_.size(group);
      const double tau = crossing(options_.norm, correlations_.middleRows(first, size),
                                  at_end.middleRows(first, size), level_ * weight(group));
      if (tau >= step.tau) continue;
      step = {tau, group};
      share = step.share(), level = level_ * step.rest();
    }
    return step;
  }

  // The share of the step at which a lasso coefficient reaches zero.
  double zero_at(Index column, const Matrix& direction) const {
    const double share = -coefficients_(column, 0) / direction(column, 0);
    return options_.method == Method::kLasso && share > 0 ? share : kInfinity;
  }

  Step shortened(Step step, const Matrix& direction) {
    for (const Index column : active_.fit().columns()) {
      const double share = zero_at(column, direction);
      if (share < step.share()) step = {share / (1 - share), -1};
    }
    return step;
  }

  void advance(const Step& step, const Matrix& direction) {
    const double share = step.share();
    Indices zeroed;
    for (const Index column : active_.fit().columns()) {
      if (zero_at(column, direction) <= share * (1 + kTie)) zeroed.push_back(column);
    }
    Knot& knot = path_.knots.back();
    knot.gain += share * (2 - share) * direction.cwiseProduct(correlations_).sum();
    coefficients_ += share * direction;
    coefficients_(zeroed, Eigen::all).setZero();
    correlations_ -= share * active_.fit().slopes();
    active_.fit().shrink(step.rest());
    for (const Index column : zeroed) active_.release(column);
    knot.level = level_ *= step.rest();
    knot.coefficients = coefficients_(stored_, Eigen::all);
  }

  Groups& groups_;
  const Options options_;
  const bool scalar_;
  Matrix correlations_, coefficients_;
  double level_;
  const double noise_;
  ActiveSet active_;
  std::vector<char> was_active_, has_entered_;
  Indices stored_;  // the columns of the groups that have entered
  Path path_;
};

}  // namespace

Path trace(Groups& groups, Matrix cross, const Options& options) {
  if (cross.rows() != groups.columns() || (options.most_rank < 1 && groups.count() > 0)) {
    throw std::invalid_argument("X'Y needs one row per column, and the rank must be positive");
  }
  if (options.method != Method::kLeastAngle && cross.size() != groups.count()) {
    throw std::invalid_argument("the lasso and stagewise need one response, and groups of one column");
  }
  groups.orthonormalise_rows(cross);
  Path path = Tracer(groups, std::move(cross), options).run();
  complete(path, groups);
  return path;
}

}  // namespace bisector::forward
