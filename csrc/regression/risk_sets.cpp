#include "regression/risk_sets.hpp"

#include <cmath>

#include "kernels/kernels.hpp"
#include "regression/family.hpp"

namespace bisector {

namespace {

constexpr double kLongMove = 200;  // beyond it, risks could overflow in their present units

}  // namespace

RiskSets::RiskSets(const ConstVectorRef& times, const ConstVectorRef& events, Vector weights, bool repeated)
    : weights_(std::move(weights)) {
  if (events.size() != times.size() || weights_.size() != times.size() || !times.allFinite() ||
      !weights_.allFinite()) {
    throw std::invalid_argument("each row needs a finite time, an event and a finite weight");
  }
  deaths_ = weights_.cwiseProduct(events);
  for (Index i = 0; i < times.size(); ++i) {
    if (deaths_[i] > 0) event_times_.push_back(times[i]);
  }
  std::sort(event_times_.begin(), event_times_.end());
  event_times_.erase(std::unique(event_times_.begin(), event_times_.end()), event_times_.end());
  Vector tied = Vector::Zero(length(event_times_) + 1), tied_rows = tied;
  for (Index i = 0; i < times.size(); ++i) {
    const auto time =
        std::upper_bound(event_times_.begin(), event_times_.end(), times[i]) - event_times_.begin();
    pools_.push_back(int(2 * time + (deaths_[i] > 0)));
    tied[time] += deaths_[i], tied_rows[time] += deaths_[i] > 0;
  }
  for (int time = 1; time < tied.size(); ++time) {
    const double count = repeated ? tied[time] : tied_rows[time];
    add_factors(count);
    for (size_t i = factor_times_.size(); i < powers_.size(); ++i) powers_[i] *= tied[time] / count;
    factor_times_.resize(powers_.size(), time);
  }
}

// Efron's d tied events leave one by one, so that d, d - 1, ... of them are still at risk. Among many, a run
// of 3% of the factors is summed by the two-point Gauss rule, which is good to 1e-9 and bounds the work.
void RiskSets::add_factors(double deaths) {
  for (double left = deaths; left > 0;) {
    const double run = std::max(1.0, std::floor(left / 32));
    if (run == 1) {
      powers_.push_back(std::min(left, 1.0));
      shares_.push_back(left / deaths);
    } else {
      const double middle = left - (run - 1) / 2, spread = run * std::sqrt((1 - 1 / square(run)) / 12);
      powers_.insert(powers_.end(), 2, run / 2);
      shares_.insert(shares_.end(), {(middle + spread) / deaths, (middle - spread) / deaths});
    }
    left -= run;
  }
}

PartialLikelihood::PartialLikelihood(const RiskSets& sets, const ConstVectorRef& predictor)
    : sets_(sets), powers_(sets.powers_.data(), length(sets.powers_)), predictor_(predictor) {
  const Index times = length(sets.event_times_) + 1, rows = length(sets.pools_);
  if (predictor.size() != rows) throw std::invalid_argument("the predictor needs one entry per row");
  levels_ = Array::Constant(times + 1, -kInfinity);
  for (Index i = 0; i < rows; ++i) {
    double& level = levels_[sets.pools_[i] / 2];
    level = std::max(level, predictor[i]);
    if (sets.pools_[i] > sets.pools_[last_row_]) last_row_ = i;
  }
  for (Index time = times - 1; time >= 0; --time) levels_[time] = std::max(levels_[time], levels_[time + 1]);
  decays_ = mapped(kernels().exp, levels_.tail(times) - levels_.head(times));
  Array relative(rows);
  for (Index i = 0; i < rows; ++i) relative[i] = predictor[i] - levels_[sets.pools_[i] / 2];
  risks_ = sets.weights_.array() * mapped(kernels().exp, relative);
  const Array totals = sum_at_risk(risks_);
  inverse_totals_ = totals.inverse();
  expected_ = risks_ * sum_of_factors(powers_ * inverse_totals_);
  loss_ = (powers_ * mapped(kernels().log, totals)).sum() - (sets.deaths_.array() * relative).sum();
}

Array PartialLikelihood::sum_at_risk(const Array& values) const {
  Array pooled = Array::Zero(2 * decays_.size()), sums(powers_.size());
  for (Index i = 0; i < values.size(); ++i) pooled[sets_.pools_[i]] += values[i];
  double later = 0;
  for (Index time = decays_.size() - 1; time > 0; --time) {
    const double censored = pooled[2 * time], carried = decays_[time] * later;
    pooled[2 * time] = censored + carried;
    later = (censored + pooled[2 * time + 1]) + carried;
  }
  for (Index factor = 0; factor < sums.size(); ++factor) {
    const Index pool = 2 * sets_.factor_times_[factor];
    sums[factor] = pooled[pool] + sets_.shares_[factor] * pooled[pool + 1];
  }
  return sums;
}

Array PartialLikelihood::sum_of_factors(const Array& values) const {
  Array pooled = Array::Zero(2 * decays_.size()), sums(risks_.size());
  for (Index factor = 0; factor < values.size(); ++factor) {
    const Index pool = 2 * sets_.factor_times_[factor];
    pooled[pool] += values[factor];
    pooled[pool + 1] += sets_.shares_[factor] * values[factor];
  }
  double earlier = 0;
  for (Index time = 1; time < decays_.size(); ++time) {
    const double carried = decays_[time - 1] * earlier;
    pooled[2 * time + 1] += carried;
    earlier = pooled[2 * time] += carried;
  }
  for (Index i = 0; i < sums.size(); ++i) sums[i] = pooled[sets_.pools_[i]];
  return sums;
}

Vector PartialLikelihood::log_hazards() const {
  Array jumps = Array::Zero(length(sets_.event_times_));
  for (Index factor = 0; factor < powers_.size(); ++factor) {
    jumps[sets_.factor_times_[factor] - 1] += powers_[factor] * inverse_totals_[factor];
  }
  return jumps.log() - levels_.segment(1, jumps.size());
}

double PartialLikelihood::change(bool observed, VectorRef move) const {
  const Eigen::Map<const Array> events(observed ? sets_.deaths_.data() : expected_.data(), move.size());
  if (!move.allFinite()) return kInfinity;
  if (move.cwiseAbs().maxCoeff() > kLongMove) {
    const PartialLikelihood there(sets_, predictor_ + move);
    const double value = there.loss_ - loss_ + ((sets_.deaths_.array() - events) * move.array()).sum();
    move = there.expected_ - events;
    return value;
  }
  const Array risks = risks_ * mapped(kernels().exp, move), totals = sum_at_risk(risks);
  const double value =
      (powers_ * mapped(kernels().log, totals * inverse_totals_)).sum() - (events * move.array()).sum();
  move = risks * sum_of_factors(powers_ / totals) - events;
  return value;
}

void PartialLikelihood::apply_hessian(VectorRef x) const {
  // The Hessian ignores a constant. Taking it out makes the result exactly 0 if x is constant among those at
  // risk.
  x.array() -= double(x[last_row_]);
  const Array means = sum_at_risk(risks_ * x.array()) * inverse_totals_;
  x = expected_ * x.array() - risks_ * sum_of_factors(powers_ * inverse_totals_ * means);
}

}  // namespace bisector
