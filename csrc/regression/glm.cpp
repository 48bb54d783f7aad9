#include "regression/glm.hpp"

#include <atomic>
#include <map>

#include "linalg/product.hpp"

namespace bisector {

class Glm::Expansion : public Point {
 public:
  Expansion(const Glm& glm, const Vector& theta)
      : glm_(glm),
        design_(*glm.design_),
        storage_(large_matrix(design_.rows(), 1 + glm.family_->cache_columns())),
        predictor_(storage_.leftCols(1)),
        cache_(storage_.rightCols(storage_.cols() - 1)) {
    const Indices used = nonzero(theta);
    const std::unique_ptr<Columns> columns = design_.select(used);
    const Vector coefficients = theta(used);
    parallel_runs(design_.rows(), rows_per_slice(design_.rows(), 1), [&](Index slice, Index slice_rows) {
      in_blocks(slice, slice_rows, 2048, [&](Index first, Index count) {
        columns->times(first, coefficients, predictor_.middleRows(first, count), Precision::kDouble);
        predictor_.col(0).segment(first, count) += glm.offset_.segment(first, count);
        if (!glm.family_->expand(rows(first, count), cache_.middleRows(first, count))) feasible_ = false;
      });
    });
  }

  ~Expansion() override { recycle(std::move(storage_)); }

  bool is_feasible() const { return feasible_; }

  // Each block of rows goes through both products and the family while it is in the cache.
  Changes change(const Trials& trials) const override {
    const std::unique_ptr<Columns> moved = design_.select(trials.moved),
                                   wanted = design_.select(trials.wanted);
    const Index width = trials.moves.cols(), derivatives = length(trials.wanted);
    const Matrix sums = sum_over_rows(
        design_.rows(), derivatives + 1, width, [&](Index slice, Index slice_rows, Matrix& sum) {
          Matrix shifts;
          in_blocks(slice, slice_rows, width == 1 ? 1500 : 480, [&](Index first, Index count) {
            shifts.resize(count, width);
            moved->times(first, trials.moves, shifts, trials.precision);
            const FamilyRows block = rows(first, count);
            for (Index trial = 0; trial < width; ++trial) {
              sum(derivatives, trial) += glm_.family_->change(
                  trials.objective, block, cache_.middleRows(first, count), shifts.col(trial));
            }
            wanted->add_transposed_times(first, shifts, sum.topRows(derivatives), trials.precision);
          });
        });
    return {sums.row(derivatives).transpose(), sums.topRows(derivatives)};
  }

  Matrix information(const Indices& coordinates, Precision precision) const override {
    return design_.select(coordinates)->gram(cache_.col(0), precision);
  }

  std::optional<Vector> diagonal(const Indices& coordinates) const override {
    return design_.rough_squares(coordinates, cache_.col(0));
  }

  // By differences of each row's slope, which serves every family. Concave rows count as almost flat.
  std::optional<Matrix> curvature(const Indices& moved, const Vector& move) const override {
    if (glm_.family_->is_canonical()) return std::nullopt;
    const Vector shifts = times(design_, moved, move);
    const double step = 1e-5 * shifts.cwiseAbs().maxCoeff();
    Vector above = shifts.array() + step, below = shifts.array() - step;
    for (Vector* slopes : {&above, &below}) {
      glm_.family_->change(Objective::kDivergence, rows(0, design_.rows()), cache_, *slopes);
    }
    const Vector weights = (above - below) / (2 * step);
    if (!weights.allFinite()) return std::nullopt;
    return design_.select(moved)->gram(weights.cwiseMax(1e-6 * cache_.col(0)), Precision::kDouble);
  }

  double largest_shift(const Indices& moved, const Vector& move) const override {
    return glm_.family_->largest_shift(rows(0, design_.rows()), times(design_, moved, move).col(0));
  }

 private:
  FamilyRows rows(Index first, Index count) const {
    return {glm_.y_.segment(first, count), glm_.weights_.segment(first, count),
            predictor_.col(0).segment(first, count)};
  }

  const Glm& glm_;
  const Design& design_;
  Matrix storage_;
  MatrixRef predictor_, cache_;
  std::atomic<bool> feasible_{true};
};

Glm::Glm(std::shared_ptr<const Design> design, std::shared_ptr<const Family> family, Vector y, Vector weights,
         Vector offset)
    : design_(std::move(design)),
      family_(std::move(family)),
      y_(std::move(y)),
      weights_(std::move(weights)),
      offset_(std::move(offset)) {
  const Index rows = design_->rows();
  if (rows == 0 || y_.size() != rows || weights_.size() != rows || offset_.size() != rows) {
    throw std::invalid_argument("y, the weights and the offset need one entry per row");
  }
}

// An inverse link needs a predictor of one sign, which a large enough intercept gives.
std::optional<Vector> Glm::inside(const Vector& theta, const Indices& /*kept*/) const {
  if (theta[0] == 0) return std::nullopt;  // the model has no intercept
  const Indices used = nonzero(theta);
  const double reach = (times(*design_, used, Vector(theta(used))) + offset_).cwiseAbs().maxCoeff();
  for (const double shift : {0.0, 2 * reach, -2 * reach}) {
    Vector shifted = theta;
    shifted[0] += shift;
    if (at(shifted)) return shifted;
  }
  return std::nullopt;
}

// Late on a sparse path most rows are blank. Those with the same response and offset count as one.
std::shared_ptr<Model> Glm::narrowed(const Indices& used) const {
  constexpr Index kMostKinds = 64;
  const Indices blank = design_->blank_rows(used);
  if (4 * length(blank) < design_->rows()) return nullptr;
  Vector weights = weights_;
  std::map<std::pair<double, double>, Index> first_alike;
  Indices merged, rows;
  for (Index row : blank) {
    const auto alike = first_alike.find({y_[row], offset_[row]});
    if (alike != first_alike.end()) {
      weights[alike->second] += weights[row];
      merged.push_back(row);
    } else if (length(first_alike) < kMostKinds) {
      first_alike[{y_[row], offset_[row]}] = row;
    }
  }
  if (5 * length(merged) < design_->rows()) return nullptr;
  const Indices all = range(0, design_->rows());
  std::set_difference(all.begin(), all.end(), merged.begin(), merged.end(), std::back_inserter(rows));
  return std::make_shared<Glm>(design_->part(rows, used), family_, y_(rows), weights(rows), offset_(rows));
}

std::unique_ptr<Point> Glm::at(const Vector& theta) const {
  auto point = std::make_unique<Expansion>(*this, theta);
  return point->is_feasible() ? std::move(point) : nullptr;
}

}  // namespace bisector
