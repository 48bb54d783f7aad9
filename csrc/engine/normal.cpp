#include "engine/normal.hpp"

#include <cmath>

#include "engine/conditioning.hpp"
#include "engine/elimination.hpp"
#include "engine/trace.hpp"
#include "linalg/product.hpp"

namespace bisector {

namespace {

// With an unknown variance, shrinking a coefficient by the share d raises the variance by the share
// v = x d (2 - d), where x is that rise at d = 1. Twice the divergence per observation is then
// log(1 + v) - v / (1 + v) + x d^2 / (1 + v). Returns the share of the natural parameter that is left when
// this equals `target`.
double share_left(double x, double target) {
  if (!(x > 0)) return 0;
  double d = std::min(1.0, std::sqrt(target / (x * (1 + 2 * x)))), low = 0, high = 1;
  for (int iteration = 0; iteration < 100 && d > 0; ++iteration) {
    const double v = x * d * (2 - d), shrink = 1 / (1 + v), u = v * shrink;
    const double spread = u < 2e-3 ? u * u * (1.0 / 2 + u * (1.0 / 3 + u * (1.0 / 4 + u * (1.0 / 5 + u / 6))))
                                   : std::log1p(v) - u;
    const double excess = spread + x * d * d * shrink - target;
    const double slope = 2 * x * d * shrink * (1 + 2 * x * square(1 - d) * shrink);
    (excess > 0 ? high : low) = d;
    const double next = d - excess / slope;
    const bool inside = next >= low && next <= high, done = inside && std::abs(next - d) <= 1e-6 * d;
    d = inside ? next : (low + high) / 2;
    if (done || high - low <= 1e-15) break;
  }
  return (1 - d) / (1 + x * d * (2 - d));
}

// x'Ax for a symmetric A, as x's entries go to zero one by one. The others are packed at the front.
class QuadraticForm {
 public:
  explicit QuadraticForm(Matrix a) : a_(std::move(a)), entry_(range(0, a_.rows())) {}

  void remove(Index entry) {
    const Index place = std::find(entry_.begin(), entry_.end(), entry) - entry_.begin(),
                last = length(entry_) - 1;
    a_(last, place) = a_(place, last) = a_(last, last);
    a_.col(place).head(last) = a_.col(last).head(last);
    a_.row(place).head(last) = a_.col(place).head(last).transpose();
    entry_[place] = entry_[last];
    entry_.pop_back();
  }

  double operator()(const Vector& x) const {
    constexpr Index kRun = 64;
    const Vector packed = x(entry_);
    Vector sums(divide_up(packed.size(), kRun));
    parallel_runs(packed.size(), kRun, [&](Index first, Index count) {
      Vector weights = 2 * packed.tail(packed.size() - first), row = Vector::Zero(count);
      weights.head(count) /= 2;
      kernels().add_product(transposed(view(a_.block(first, first, weights.size(), count))), weights.data(),
                            row.data());
      sums[first / kRun] = row.dot(packed.segment(first, count));
    });
    return sums.sum();
  }

 private:
  Matrix a_;
  Indices entry_;
};

// The state of the path, in the natural parameters theta = beta * precision.
class NormalWalker {
 public:
  NormalWalker(const NormalRegression& problem, const Vector& beta, double variance, const Indices& sizes)
      : problem_(problem),
        precision_(1 / variance),
        terms_(split_free(beta / variance, range(0, beta.size()), sizes).second),
        kept_(beta.size() - length(terms_.coordinates)),
        distances_(terms_.distances),
        covariance_(problem.factor.inverse()),
        current_(terms_),
        elimination_(std::in_place, covariance_, current_) {
    const Cholesky kept_factor(problem.gram.topLeftCorner(kept_, kept_));
    const Matrix coupling =
        along_terms(problem.gram.bottomLeftCorner(length(terms_.coordinates), kept_)).transpose();
    kept_alone_ = kept_factor.solve(problem.cross.head(kept_));
    kept_slopes_ = kept_factor.solve(coupling);
    if (problem.known_variance) return;
    const Index size = length(terms_.coordinates);
    Matrix form = along_terms(problem.gram.bottomRightCorner(size, size));
    form.transposeInPlace();
    form = along_terms(form);
    multiply_add(transposed(view(coupling)), view(kept_slopes_), form, -1.0);
    explained_.emplace(std::move(form));
    // The sum of squares about the kept fit, as the start has it: exact even where the residual's is not.
    total_ = (*explained_)(distances_) / square(precision_) + problem.count / precision_;
  }

  const Terms& terms() const { return terms_; }
  const Vector& distances() const { return distances_; }
  double variance() const { return 1 / precision_; }
  Vector standard_errors() const { return elimination_->speeds() * std::sqrt(precision_); }
  Vector kept_values() const { return kept_alone_ - kept_slopes_ * distances_ / precision_; }

  // Returns the term that leaves, by its first number.
  Nearest step(double largest_radius = kInfinity) {
    Vector distances = distances_(current_.ids);
    const Vector straight = elimination_->reach(distances) / std::sqrt(precision_);
    const Vector reach = explained_ ? bent(straight) : straight;
    const Nearest next = nearest(reach);
    const double radius = std::min(next.radius, largest_radius);
    parallel_runs(distances.size(), 256, [&](Index first, Index count) {
      for (Index term = first; term < first + count; ++term) {
        if (distances[term] == 0) continue;
        const double per_row = current_.size(term) / problem_.count;
        distances[term] *= explained_ ? share_left(square(straight[term]) * per_row, square(radius) * per_row)
                                      : std::max(0.0, 1 - radius / straight[term]);
      }
    });
    const Index id = current_.ids[next.term];
    distances_(current_.ids) = distances;
    if (next.radius <= largest_radius) drop(next.term, reach);
    if (explained_) {
      const double n = problem_.count, explained = std::max(0.0, (*explained_)(distances_));
      precision_ = (n + std::sqrt(n * n + 4 * explained * total_)) / (2 * total_);
    }
    return {id, radius};
  }

 private:
  Matrix along_terms(const ConstMatrixRef& rows) const {
    Matrix result = large_matrix(terms_.count(), rows.cols());
    parallel_runs(rows.cols(), 64, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        for (Index term = 0; term < terms_.count(); ++term) {
          double sum = 0;
          for (Index i = terms_.first[term]; i < terms_.first[term + 1]; ++i)
            sum += terms_.directions[i] * rows(i, j);
          result(term, j) = sum;
        }
      }
    });
    return result;
  }

  // At zero, twice the divergence is n log(1 + x).
  Vector bent(const Vector& straight) const {
    Array rows(straight.size());
    for (Index term = 0; term < rows.size(); ++term) rows[term] = problem_.count / current_.size(term);
    Array rise = straight.array().square() / rows;
    kernels().log1p(rise.size(), rise.data(), rise.data());
    return (rows * rise).sqrt();
  }

  void drop(Index term, const Vector& reach) {
    distances_[current_.ids[term]] = 0;
    if (explained_) explained_->remove(current_.ids[term]);
    elimination_->drop(term, reach);
    if (elimination_->dropped_coordinates() < std::max<Index>(64, covariance_.rows() / 4)) return;
    // Looking left gets slower as it goes, so start afresh on what remains.
    const Indices remaining = elimination_->remaining();
    covariance_ = elimination_->remaining_covariance();
    current_ = current_.subset(remaining);
    elimination_.emplace(covariance_, current_);
  }

  const NormalRegression& problem_;
  double precision_, total_ = 0;
  const Terms terms_;
  const Index kept_;
  Vector distances_, kept_alone_;
  Matrix covariance_, kept_slopes_;
  Terms current_;
  std::optional<Elimination> elimination_;
  std::optional<QuadraticForm> explained_;  // only if the variance is unknown
};

}  // namespace

NormalPath trace_normal(const NormalRegression& problem, const Vector& beta, double variance,
                        const Indices& sizes, double tolerance) {
  NormalWalker walker(problem, beta, variance, sizes);
  // The natural parameters are divided by a precision that falls along the path, by up to this factor.
  const double fall =
      problem.known_variance ? 1 : 1 + std::abs(beta.dot(problem.cross)) / (problem.count * variance);
  const double slack =
      std::min(1e-3 * tolerance, conditioning::knot_slack(tolerance, problem.factor.inflation()));
  PathRecorder recorder(walker.terms(), slack / fall * walker.standard_errors());
  NormalPath result;
  for (Index step = 0;; ++step) {
    recorder.kept(step, walker.kept_values());
    result.variances.push_back(walker.variance());
    report_progress(step, length(sizes));
    if (step == length(sizes)) break;
    const auto [term, radius] = walker.step();
    recorder.step(walker.terms(), term, radius, walker.distances());
  }
  result.path = recorder.finish(rounding_unit(Precision::kDouble) * problem.factor.inflation());
  return result;
}

std::pair<Vector, double> trace_normal_part(const NormalRegression& problem, const Vector& beta,
                                            double variance, const Indices& sizes, double radius) {
  NormalWalker walker(problem, beta, variance, sizes);
  walker.step(radius);
  Vector result(beta.size());
  result << walker.kept_values(), walker.terms().values(walker.distances()) * walker.variance();
  return {result, walker.variance()};
}

}  // namespace bisector
