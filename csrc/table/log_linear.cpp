#include "table/log_linear.hpp"

#include <cmath>

#include "linalg/product.hpp"

namespace bisector {

namespace {

constexpr Index kCellsPerTask = 1 << 14;
// Marks a pair of parameters that share no cell. The sum of one per factor stays negative and cannot
// overflow.
constexpr int kDisjoint = -(1 << 26);
constexpr Index kMostFactors = 32;
constexpr double kLongestFall = 8;  // of a log mean, on one information

const Indices& checked(const Indices& shape, const Indices& parameters, Index cells,
                       const Indices& excluded) {
  const auto outside = [&](Index cell) { return cell < 0 || cell >= cells; };
  if (length(shape) > kMostFactors || cells < 1 || cells > -kDisjoint || cell_count(shape) != cells ||
      std::any_of(parameters.begin(), parameters.end(), outside) ||
      std::any_of(excluded.begin(), excluded.end(), outside)) {
    throw std::invalid_argument("the table is too large, or its shape, counts and cells do not match");
  }
  return shape;
}

}  // namespace

class LogLinear::Expansion : public Point {
 public:
  Expansion(const LogLinear& model, const Vector& theta) : model_(model), means_(model.log_means(theta)) {
    kernels().exp(means_.size(), means_.data(), means_.data());
    for (Index cell : model.excluded_) means_[cell] = 0;
    excess_ = means_ - model.counts_;
  }

  bool is_feasible() const { return std::isfinite(means_.sum()); }

  Changes change(const Trials& trials) const override {
    const Index width = trials.moves.cols(), cells = means_.size();
    const double* const tilt = trials.objective == Objective::kLoss ? excess_.data() : nullptr;
    Changes changes{Vector(width), Matrix(length(trials.wanted), width)};
    parallel_runs(width, divide_up(kCellsPerTask, cells), [&](Index first, Index count) {
      Vector work(cells);
      for (Index trial = first; trial < first + count; ++trial) {
        model_.shift(trials.moved, trials.moves.col(trial), work);
        changes.values[trial] = kernels().exponential_change(cells, means_.data(), tilt, work.data());
        if (trials.wanted.empty()) continue;
        model_.parameter_sums_.over_supersets(work);
        for (Index i = 0; i < length(trials.wanted); ++i) {
          changes.gradients(i, trial) = work[model_.parameters_[trials.wanted[i]]];
        }
      }
    });
    return changes;
  }

  // An entry is the total mean of the cells that both parameters add to: the supersets of their union.
  Matrix information(const Indices& coordinates, Precision) const override {
    Vector margins = means_;
    model_.all_sums_.over_supersets(margins);
    const Index size = length(coordinates);
    const Eigen::ArrayXXi offsets = model_.offsets_(coordinates, Eigen::all);
    const Eigen::ArrayXi cells = offsets.rowwise().sum();
    Matrix result = large_matrix(size, size);
    parallel_runs(size, 128, [&](Index first, Index count) {
      Eigen::ArrayXi unions(size);
      for (Index j = first; j < first + count; ++j) {
        std::copy(cells.begin(), cells.end(), unions.begin());
        for (Index factor = 0; factor < offsets.cols(); ++factor) {
          const int own = offsets(j, factor), *const others = &offsets(0, factor);
          if (own == 0) continue;
          for (Index i = j; i < size; ++i)
            unions[i] += others[i] == 0 ? own : others[i] == own ? 0 : kDisjoint;
        }
        result.col(j).head(j).setZero();
        for (Index i = j; i < size; ++i) result(i, j) = unions[i] < 0 ? 0.0 : margins[unions[i]];
      }
    });
    return result;
  }

  // Only an empty cell's mean can escape to 0.
  double largest_shift(const Indices& moved, const Vector& move) const override {
    Vector shifts(means_.size());
    model_.shift(moved, move, shifts);
    return (model_.counts_.array() == 0).select(shifts.array().abs(), 0.0).maxCoeff();
  }

  // The line search guards against a rise, because that makes the loss explode.
  double trusted_share(const Indices& moved, const Vector& move) const override {
    if (-move.cwiseMin(0.0).sum() <= kLongestFall) return 1;
    Vector shifts(means_.size());
    model_.shift(moved, move, shifts);
    return kLongestFall / std::max(kLongestFall, -shifts.minCoeff());
  }

 private:
  const LogLinear& model_;
  Vector means_, excess_;
};

LogLinear::LogLinear(const Indices& shape, Indices parameters, Vector counts, Indices excluded)
    : parameters_(std::move(parameters)),
      counts_(std::move(counts)),
      excluded_(std::move(excluded)),
      all_sums_(checked(shape, parameters_, counts_.size(), excluded_)),
      parameter_sums_(shape, parameters_),
      offsets_(length(parameters_), length(shape)) {
  for (Index factor = 0, stride = counts_.size(); factor < length(shape); ++factor) {
    stride /= shape[factor];
    for (Index i = 0; i < offsets_.rows(); ++i) {
      offsets_(i, factor) = int(parameters_[i] / stride % shape[factor] * stride);
    }
  }
}

std::unique_ptr<Point> LogLinear::at(const Vector& theta) const {
  auto point = std::make_unique<Expansion>(*this, theta);
  return point->is_feasible() ? std::move(point) : nullptr;
}

// The standard error of a log count is 1 over the count's root.
double LogLinear::reported_change(const Indices& moved, const Vector& move) const {
  Vector shifts(counts_.size());
  shift(moved, move, shifts);
  return std::sqrt((shifts.array().square() * counts_.array()).maxCoeff());
}

double LogLinear::information_cost(Index coordinates) const {
  const double p = coordinates, cells = counts_.size();
  return 1 + (p * p * (2 + p / 60) + 5 * cells) / (p * p / 2 + 3 * cells + 2000);
}

Vector LogLinear::log_means(const Vector& theta) const {
  if (theta.size() != size()) throw std::invalid_argument("theta needs one entry per parameter");
  Vector result = Vector::Zero(counts_.size());
  result(parameters_) = theta;
  parameter_sums_.over_subsets(result);
  return result;
}

void LogLinear::shift(const Indices& moved, const ConstVectorRef& move, Vector& shifts) const {
  shifts.setZero();
  if (moved.empty()) return;
  for (Index i = 0; i < length(moved); ++i) shifts[parameters_[moved[i]]] = move[i];
  parameter_sums_.over_subsets(shifts);
  for (Index cell : excluded_) shifts[cell] = 0;
}

}  // namespace bisector
