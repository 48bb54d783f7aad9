#include "forward/criterion.hpp"

namespace bisector::forward {

namespace {

// Solves |u + tau * w| = level, from <u, u>, <u, w> and <w, w>, free of cancellation.
double root(double uu, double uw, double ww, double level) {
  if (ww == 0) return kInfinity;
  const double gap = std::max(0.0, square(level) - uu), radical = std::sqrt(square(uw) + ww * gap);
  return uw > 0 ? gap / (uw + radical) : (radical - uw) / ww;
}

// The sum of lengths is convex in tau, so Newton's iterates fall to the root from above.
double root_of_sum(const ConstMatrixRef& u, const ConstMatrixRef& w, double level) {
  constexpr int kMostIterations = 200;  // even a double root halves the error each time
  double tau = (level + strength(Norm::kOne, u)) / strength(Norm::kOne, w);
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    double excess = -level, slope = 0;
    for (Index k = 0; k < u.cols(); ++k) {
      const auto piece = u.col(k) + tau * w.col(k);
      const double piece_length = piece.norm();
      excess += piece_length;
      if (piece_length > 0) slope += piece.dot(w.col(k)) / piece_length;
    }
    const double next = std::max(0.0, tau - excess / slope);
    if (!(slope > 0 && next < tau)) break;
    tau = next;
  }
  return tau;
}

}  // namespace

double crossing(Norm norm, const ConstMatrixRef& u, const ConstMatrixRef& w, double level) {
  if (norm == Norm::kTwo) return root(u.squaredNorm(), u.cwiseProduct(w).sum(), w.squaredNorm(), level);
  if (norm == Norm::kOne) return root_of_sum(u, w, level);
  double tau = kInfinity;
  for (Index k = 0; k < u.cols(); ++k) {
    tau = std::min(tau, root(u.col(k).squaredNorm(), u.col(k).dot(w.col(k)), w.col(k).squaredNorm(), level));
  }
  return tau;
}

}  // namespace bisector::forward
