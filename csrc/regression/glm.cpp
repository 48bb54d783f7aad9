#include "regression/glm.hpp"

#include <atomic>

#include "linalg/product.hpp"

namespace bisector {

class Glm::Expansion : public Point {
 public:
  Expansion(const Glm& glm, const Vector& theta)
      : glm_(glm),
        design_(*glm.design_),
        predictor_(large_matrix(design_.rows(), 1)),
        cache_(large_matrix(design_.rows(), glm.family_->cache_columns())) {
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
  Matrix predictor_, cache_;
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

std::unique_ptr<Point> Glm::at(const Vector& theta) const {
  auto point = std::make_unique<Expansion>(*this, theta);
  return point->is_feasible() ? std::move(point) : nullptr;
}

}  // namespace bisector
