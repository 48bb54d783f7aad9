#include "averaging/chain.hpp"

#include <chrono>
#include <map>

#include "linalg/cholesky.hpp"

namespace bisector::averaging {

namespace {

// Of the response's variance. Below this, the residuals' squares are lost in the rounding of the sums.
constexpr double kLeastNoise = 1e-12;

}  // namespace

Chain::Chain(std::shared_ptr<const PriorTerms> terms, Index columns, const Hyperprior& prior, double odds,
             double slab, std::uint64_t seed)
    : terms_(std::move(terms)),
      prior_(prior),
      random_(seed),
      theta_(Vector::Zero(columns)),
      singles_(Vector::Zero(length(terms_->singles))),
      widths_(terms_->count(), -1),
      odds_(odds),
      slab_(slab) {
  for (const Block& block : terms_->blocks) blocks_.push_back(Vector::Zero(block.basis.cols()));
  std::map<double, double> counts;
  for (Index term = 0; term < terms_->count(); ++term) {
    if (!is_kept(term)) ++counts[terms_->weights[term]];
  }
  weight_counts_.assign(counts.begin(), counts.end());
}

void Chain::begin(const Target& target, const Noise& noise, Index sweeps, Index draws) {
  target_ = &target, sweeps_ = sweeps, done_ = 0, noise_freedom_ = noise.freedom;
  if (noise_ == 0 || noise.freedom <= 0) noise_ = noise.variance;
  run_ = {Vector::Zero(theta_.size()), Vector::Zero(terms_->count()), Matrix(theta_.size(), draws)};
}

bool Chain::advance(double seconds) {
  const auto until = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  if (done_ == 0) {
    state_ = target_->squares->origin;
    for (Index column : nonzero(theta_)) target_->squares->move(column, theta_[column], state_);
  }
  while (done_ < sweeps_) {
    sweep();
    if (const Index draws = run_.draws.cols()) run_.draws.col(done_ * draws / sweeps_) = theta_;
    ++done_;
    if (std::chrono::steady_clock::now() > until) break;
  }
  return done_ == sweeps_;
}

Run Chain::finish() {
  run_.mean /= sweeps_, run_.inclusion /= sweeps_;
  run_.noise /= sweeps_, run_.size /= sweeps_;
  return std::move(run_);
}

void Chain::sweep() {
  for (Index term = 0; term < singles_.size(); ++term) draw_single(term);
  for (Index block = 0; block < length(blocks_); ++block) draw_block(block);
  draw_jointly();
  draw_slab();
  rescale();
  draw_odds();
  run_.noise += noise_;
}

// A term that is out has no width, so it tries one from the prior.
Chain::Slab Chain::slab_of(Index term) {
  if (is_kept(term)) return {terms_->variances[term] * noise_, kInfinity};
  if (widths_[term] < 0) {
    const double place = random_.uniform();
    widths_[term] = (place > kWidthShares[0]) + (place > kWidthShares[0] + kWidthShares[1]);
  }
  return {slab_ * kWidths[widths_[term]] * terms_->variances[term], odds_ * terms_->weights[term]};
}

// Draws the width of a term that is in, given its squared length.
void Chain::note(Index term, bool included, double squares, Index size) {
  if (!included || is_kept(term)) return void(widths_[term] = -1);
  static const double kLogStep = std::log(kWidths[1] / kWidths[0]);
  const int from = widths_[term], to = from + (random_.uniform() < 0.5 ? -1 : 1);
  if (to < 0 || to >= length(kWidths)) return;
  const double fit = squares / (slab_ * terms_->variances[term]) * (1 / kWidths[from] - 1 / kWidths[to]);
  const double ratio =
      kWidthShares[to] / kWidthShares[from] * std::exp((fit - size * kLogStep * (to - from)) / 2);
  if (random_.uniform() < ratio) widths_[term] = to;
}

void Chain::draw_single(Index term) {
  const LeastSquares& squares = *target_->squares;
  const Index column = terms_->singles[term];
  const auto [variance, odds] = slab_of(term);
  const double curvature = squares.diagonal[column], old = singles_[term];
  const double pull = squares.slope(column, state_) + curvature * old;
  const double share = 1 / (noise_ + variance * curvature), mean = variance * share * pull;
  const double chance = odds * std::sqrt(noise_ * share);
  const double inclusion = odds == kInfinity ? 1 : chance / (chance + std::exp(-mean * pull / (2 * noise_)));
  run_.mean[column] += inclusion * mean, run_.inclusion[term] += inclusion;
  const bool included = random_.uniform() < inclusion;
  // The sign makes the draws of a column and of its negative mirror images.
  const double spread = included ? std::copysign(std::sqrt(variance * noise_ * share), pull) : 0;
  const double value = included ? mean + spread * random_.normal() : 0;
  if (value != old) squares.move(column, value - old, state_), theta_[column] += value - old;
  singles_[term] = value;
  note(term, included, square(value), 1);
}

void Chain::draw_block(Index block) {
  const LeastSquares& squares = *target_->squares;
  const Index term = singles_.size() + block;
  const Indices& columns = terms_->blocks[block].columns;
  const TurnedBlock& turned = target_->blocks[block];
  const auto [variance, odds] = slab_of(term);
  Vector slopes(length(columns));
  for (Index i = 0; i < length(columns); ++i) slopes[i] = squares.slope(columns[i], state_);
  const Array old = turned.turn.transpose() * blocks_[block];
  const Array pull = (turned.basis.transpose() * slopes).array() + turned.curvatures * old;
  const Array share = (noise_ + variance * turned.curvatures).inverse(), mean = variance * share * pull;
  const double evidence = ((noise_ * share).log() + mean * pull / noise_).sum() / 2;
  const double inclusion = 1 / (1 + std::exp(-evidence - std::log(odds)));
  run_.mean(columns) += inclusion * (turned.basis * mean.matrix()), run_.inclusion[term] += inclusion;
  const bool included = random_.uniform() < inclusion;
  Array value = Array::Zero(old.size());
  for (Index i = 0; included && i < value.size(); ++i)
    value[i] = mean[i] + std::copysign(std::sqrt(variance * noise_ * share[i]), pull[i]) * random_.normal();
  if (included || (old != 0).any()) {
    const Vector moves = turned.basis * (value - old).matrix();
    for (Index i = 0; i < length(columns); ++i) squares.move(columns[i], moves[i], state_);
    theta_(columns) += moves, blocks_[block] = turned.turn * value.matrix();
  }
  note(term, included, value.square().sum(), value.size());
}

// One at a time, nearly collinear columns hardly move. So some of those in the model are drawn together.
void Chain::draw_jointly() {
  const LeastSquares& squares = *target_->squares;
  Indices chosen = nonzero(singles_), columns;
  const Index count = std::min(length(chosen), squares.affordable_block(theta_.size()));
  if (count < 2) return;
  for (Index i = 0; i < count && count < length(chosen); ++i)
    std::swap(chosen[i], chosen[i + Index(random_.uniform() * (length(chosen) - i))]);
  chosen.resize(count);
  for (Index term : chosen) columns.push_back(terms_->singles[term]);
  Matrix precision = squares.gram(columns);
  Vector pull(count), shocks(count);
  for (Index i = 0; i < count; ++i) {
    const double ridge = noise_ / slab_of(chosen[i]).variance, value = singles_[chosen[i]];
    precision(i, i) += ridge;
    pull[i] = squares.slope(columns[i], state_) - ridge * value;
    shocks[i] = std::copysign(std::sqrt(noise_), value) * random_.normal();
  }
  const Cholesky factor(std::move(precision), 1e-12);
  const auto root = factor.inverse_factor().triangularView<Eigen::Lower>();
  const Vector moves = root.transpose() * Vector(root * pull + shocks);
  for (Index i = 0; i < count; ++i) squares.move(columns[i], moves[i], state_);
  singles_(chosen) += moves, theta_(columns) += moves;
}

void Chain::draw_slab() {
  double squares = prior_.slab * prior_.slab_freedom, freedom = prior_.slab_freedom;
  for (Index term = 0; term < terms_->count(); ++term) {
    if (widths_[term] < 0) continue;
    const Index block = term - singles_.size();
    const double own = block < 0 ? square(singles_[term]) : blocks_[block].squaredNorm();
    squares += own / (kWidths[widths_[term]] * terms_->variances[term]);
    freedom += block < 0 ? 1 : blocks_[block].size();
  }
  slab_ = squares / random_.chi_squared(freedom);
}

// Many small coefficients pin the slab that they were drawn from, so the two are also scaled together, by
// Metropolis steps (Yu and Meng, 2011). Then the noise is drawn.
void Chain::rescale() {
  const LeastSquares& problem = *target_->squares;
  const auto [fitted, cross, residual] = problem.squares(state_, theta_);
  double kept = 0, kept_squares = 0;
  for (Index term = 0; term < terms_->count(); ++term) {
    if (!is_kept(term)) continue;
    const Index block = term - singles_.size();
    kept += block < 0 ? 1 : blocks_[block].size();
    kept_squares +=
        (block < 0 ? square(singles_[term]) : blocks_[block].squaredNorm()) / terms_->variances[term];
  }
  const auto residual_at = [&, fitted = fitted, cross = cross, residual = residual](double factor) {
    return residual + (factor - 1) * ((factor - 1) * fitted - 2 * cross) + kept_squares * square(factor);
  };
  const auto log_density = [&](double log_factor) {
    const double factor = std::exp(log_factor);
    const double pull = prior_.slab_freedom * prior_.slab / (slab_ * square(factor));
    return (kept - prior_.slab_freedom) * log_factor - (residual_at(factor) / noise_ + pull) / 2;
  };
  double log_factor = 0;
  for (int step = 0; step < 4; ++step) {
    const double next = log_factor + 2 * random_.normal() / std::sqrt(std::max(fitted, 0.0) / noise_ + 8);
    if (random_.accepts(log_density(next) - log_density(log_factor))) log_factor = next;
  }
  const double factor = std::exp(log_factor);
  state_ = problem.origin - factor * (problem.origin - state_);
  theta_ *= factor, singles_ *= factor, slab_ *= square(factor);
  for (Vector& block : blocks_) block *= factor;
  if (noise_freedom_ > 0)
    noise_ = std::max(residual_at(factor) / random_.chi_squared(noise_freedom_ + kept), kLeastNoise);
}

void Chain::draw_odds() {
  const double size = std::count_if(widths_.begin(), widths_.end(), [](int width) { return width >= 0; });
  run_.size += size;
  const auto log_density = [&](double log_odds) {
    const double odds = std::exp(log_odds);
    double value =
        (size + prior_.included) * log_odds - (prior_.included + prior_.excluded) * std::log1p(odds);
    for (const auto& [weight, count] : weight_counts_) value -= count * std::log1p(odds * weight);
    return value;
  };
  const double rarer = std::min(size + prior_.included, terms_->count() - size + prior_.excluded);
  double log_odds = std::log(odds_), density = log_density(log_odds);
  for (int step = 0; step < 4; ++step) {
    const double next = log_odds + 2 * random_.normal() / std::sqrt(rarer), there = log_density(next);
    if (random_.accepts(there - density)) log_odds = next, density = there;
  }
  odds_ = std::exp(log_odds);
}

// In turns, so that Ctrl-C is seen whichever thread has the longest chain.
void advance_all(const std::vector<Chain*>& chains) {
  for (std::vector<Chain*> open = chains; !open.empty(); checkpoint()) {
    parallel_for(length(open), [&](Index i) {
      if (open[i]->advance(0.3)) open[i] = nullptr;
    });
    open.erase(std::remove(open.begin(), open.end(), nullptr), open.end());
  }
}

}  // namespace bisector::averaging
