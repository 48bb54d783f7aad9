#pragma once

#include "averaging/prior.hpp"
#include "averaging/random.hpp"

namespace bisector::averaging {

// What some sweeps found. The means are of each term's conditional mean, which varies less than its draws.
struct Run {
  Vector mean, inclusion;
  Matrix draws;  // columns by evenly spaced sweeps
  double noise = 0, size = 0;
};

// The variance of the residuals is sampled if `freedom` is positive, and is otherwise `variance`.
struct Noise {
  double variance, freedom;
};

// A Gibbs sampler of a normal linear model with a spike and slab on each term. The problem may change
// between runs.
class Chain {
 public:
  // It starts from no terms, but with these odds of inclusion and this slab.
  Chain(std::shared_ptr<const PriorTerms> terms, Index columns, const Hyperprior& prior, double odds,
        double slab, std::uint64_t seed);

  void begin(const Target& target, const Noise& noise, Index sweeps, Index draws);
  // Sweeps until the run is done, or for about this many seconds. Returns whether it is done.
  bool advance(double seconds);
  Run finish();

 private:
  struct Slab {
    double variance, odds;
  };

  Slab slab_of(Index term);
  void note(Index term, bool included, double squares, Index size);
  void draw_single(Index term);
  void draw_block(Index block);
  void draw_jointly();
  void draw_slab();
  void rescale();
  void draw_odds();
  void sweep();
  bool is_kept(Index term) const { return terms_->weights[term] == kInfinity; }

  std::shared_ptr<const PriorTerms> terms_;
  std::vector<std::pair<double, double>> weight_counts_;  // of the candidates
  Hyperprior prior_;
  Random random_;

  Vector theta_, state_;
  Vector singles_;                   // the single terms' own part of theta
  std::vector<Vector> blocks_;       // each block's u
  std::vector<signed char> widths_;  // -1 for a term that is out
  double odds_, slab_, noise_ = 0;

  const Target* target_ = nullptr;
  double noise_freedom_ = 0;
  Index sweeps_ = 0, done_ = 0;
  Run run_;
};

// Runs every chain to the end of what it has begun, on the session's threads.
void advance_all(const std::vector<Chain*>& chains);

}  // namespace bisector::averaging
