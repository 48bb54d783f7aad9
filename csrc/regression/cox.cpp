#include "regression/cox.hpp"

#include <cmath>

#include "linalg/product.hpp"

namespace bisector {

namespace {

constexpr double kRounding = 2e-14;  // of a standardised column's information, per event

// A risk set couples all rows, so whole columns are held: this many at once.
Index batch_size(const Design& design) { return 8 * std::clamp<Index>((1 << 20) / design.rows(), 1, 24); }

Indices part(const Indices& all, Index first, Index count) {
  return {all.begin() + first, all.begin() + first + count};
}

class Expansion : public Point {
 public:
  Expansion(const Design& design, const RiskSets& sets, const Vector& predictor)
      : design_(design), likelihood_(sets, predictor) {}

  Changes change(const Trials& trials) const override {
    const Index count = trials.moves.cols(), batch = batch_size(design_);
    Changes changes{Vector(count), Matrix(length(trials.wanted), count)};
    for (Index first = 0; first < count; first += batch) {
      const Index run = std::min(batch, count - first);
      Matrix shifts = times(design_, trials.moved, trials.moves.middleCols(first, run), trials.precision);
      parallel_for(run, [&](Index i) {
        changes.values[first + i] = likelihood_.change(trials.objective == Objective::kLoss, shifts.col(i));
      });
      changes.gradients.middleCols(first, run) =
          transposed_times(design_, trials.wanted, shifts, trials.precision);
    }
    return changes;
  }

  // X' (H X), a batch of columns at a time: H is dense, but takes linear time to apply.
  Matrix information(const Indices& coordinates, Precision precision) const override {
    constexpr Index kRead = 8;  // columns that one product with an identity reads from the design
    const Index count = length(coordinates), batch = batch_size(design_);
    Matrix result = Matrix::Zero(count, count),
           columns = large_matrix(design_.rows(), std::min(batch, count));
    for (Index first = 0; first < count; first += batch) {
      const Index run = std::min(batch, count - first);
      parallel_runs(run, kRead, [&](Index start, Index width) {
        const std::unique_ptr<Columns> read = design_.select(part(coordinates, first + start, width));
        const Matrix identity = Matrix::Identity(width, width);
        in_blocks(0, design_.rows(), 2048, [&](Index top, Index rows) {
          read->times(top, identity, columns.block(top, start, rows, width), Precision::kDouble);
        });
        for (Index i = start; i < start + width; ++i) likelihood_.apply_hessian(columns.col(i));
      });
      result.block(first, first, count - first, run) = transposed_times(
          design_, part(coordinates, first, count - first), columns.leftCols(run), precision);
    }
    // The entries are differences. What is left of them in a tail is rounding, which must not pass for a
    // maximum.
    result.diagonal() = (result.diagonal().array() - kRounding * likelihood_.events()).max(0.0);
    return result;
  }

  double largest_shift(const Indices& moved, const Vector& move) const override {
    const Matrix shifts = times(design_, moved, move);
    return shifts.maxCoeff() - shifts.minCoeff();
  }

 private:
  const Design& design_;
  const PartialLikelihood likelihood_;
};

class Cox : public Model {
 public:
  Cox(std::shared_ptr<const Design> design, RiskSets sets, Vector offset)
      : design_(std::move(design)), sets_(std::move(sets)), offset_(std::move(offset)) {
    if (offset_.size() != design_->rows()) throw std::invalid_argument("the offset needs one entry per row");
  }

  Index size() const override { return design_->cols(); }

  std::unique_ptr<Point> at(const Vector& theta) const override {
    const Indices used = nonzero(theta);
    const Vector predictor = times(*design_, used, Vector(theta(used))) + offset_;
    return predictor.allFinite() ? std::make_unique<Expansion>(*design_, sets_, predictor) : nullptr;
  }

 private:
  const std::shared_ptr<const Design> design_;
  const RiskSets sets_;
  const Vector offset_;
};

}  // namespace

std::shared_ptr<Model> cox_model(std::shared_ptr<const Design> design, RiskSets sets, Vector offset) {
  return std::make_shared<Cox>(std::move(design), std::move(sets), std::move(offset));
}

}  // namespace bisector
