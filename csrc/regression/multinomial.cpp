#include "regression/multinomial.hpp"

#include <cmath>

#include "linalg/product.hpp"
#include "regression/family.hpp"

namespace bisector {

namespace {

struct Problem {
  std::shared_ptr<const Design> design;
  Matrix contrasts, shares;
  Vector weights;
  Matrix offset;

  Index width() const { return contrasts.rows(); }
  Index classes() const { return contrasts.cols(); }
};

// Some coordinates as entries of a table, which has a column per design column and a row per contrast.
class Table {
 public:
  Table(const Problem& problem, const Indices& coordinates) : problem_(problem) {
    const Index width = problem.width();
    Indices place(problem.design->cols(), -1);
    for (Index coordinate : coordinates) place.at(coordinate / width) = 0;
    for (Index column = 0; column < length(place); ++column) {
      if (place[column] < 0) continue;
      place[column] = length(columns);
      columns.push_back(column);
    }
    for (Index coordinate : coordinates) {
      entries.push_back(place[coordinate / width] * width + coordinate % width);
    }
  }

  // From coordinates by trials, to design columns by the classes of each trial in turn.
  Matrix to_classes(const ConstMatrixRef& values) const {
    const Index classes = problem_.classes();
    Matrix result(length(columns), classes * values.cols());
    Matrix table = Matrix::Zero(problem_.width(), length(columns));
    for (Index trial = 0; trial < values.cols(); ++trial) {
      table.reshaped()(entries) = values.col(trial);
      result.middleCols(trial * classes, classes) = table.transpose() * problem_.contrasts;
    }
    return result;
  }

  // The transpose of that map.
  Matrix from_classes(const ConstMatrixRef& values) const {
    const Index classes = problem_.classes();
    Matrix result(length(entries), values.cols() / classes), table;
    for (Index trial = 0; trial < result.cols(); ++trial) {
      table = problem_.contrasts * values.middleCols(trial * classes, classes).transpose();
      result.col(trial) = table.reshaped()(entries);
    }
    return result;
  }

  Indices columns, entries;

 private:
  const Problem& problem_;
};

// Turns each row's scores into probabilities, and returns the logarithms of the normalisers.
Array softmax(MatrixRef scores) {
  Array largest = scores.col(0), total = Array::Zero(scores.rows());
  for (auto column : scores.colwise()) largest = largest.max(column.array());
  for (auto column : scores.colwise()) {
    column.array() -= largest;
    kernels().exp(column.size(), column.data(), column.data());
    total += column.array();
  }
  const Array inverse = total.inverse();
  for (auto column : scores.colwise()) column.array() *= inverse;
  return largest + mapped(kernels().log, total);
}

class Expansion : public Point {
 public:
  Expansion(const Problem& problem, const Vector& theta) : problem_(problem) {
    const Indices used = nonzero(theta);
    log_probabilities_ = scores(used, theta(used)) + problem.offset;
    probabilities_ = log_probabilities_;
    log_probabilities_.array().colwise() -= softmax(probabilities_);
  }

  bool is_feasible() const { return std::isfinite(log_probabilities_.sum()); }

  Changes change(const Trials& trials) const override {
    const Table moved(problem_, trials.moved), wanted(problem_, trials.wanted);
    const Index classes = problem_.classes(), count = trials.moves.cols();
    const Index batch = divide_up(kProductWidth, classes);
    Changes changes{Vector(count), Matrix(length(trials.wanted), count)};
    for (Index first = 0; first < count; first += batch) {
      const Index run = std::min(batch, count - first);
      const Matrix sums = sum_changes(trials, moved.columns, wanted.columns,
                                      moved.to_classes(trials.moves.middleCols(first, run)));
      changes.values.segment(first, run) = sums.bottomRows<1>().head(run);
      changes.gradients.middleCols(first, run) = wanted.from_classes(sums.topRows(sums.rows() - 1));
    }
    return changes;
  }

  // Among the classes, a row's information is the Laplacian of a graph with edge weights p_k p_l. Summing it
  // edge by edge needs no negative weight, and nothing cancels.
  Matrix information(const Indices& coordinates, Precision precision) const override {
    const Table table(problem_, coordinates);
    const Index classes = problem_.classes(), count = length(table.columns);
    const std::unique_ptr<Columns> columns = problem_.design->select(table.columns);
    Matrix laplacian = Matrix::Zero(classes * count, classes * count);
    const auto block = [&](Index k, Index l) { return laplacian.block(k * count, l * count, count, count); };
    for (Index k = 0; k < classes; ++k) {
      const Vector weights = problem_.weights.cwiseProduct(probabilities_.col(k));
      for (Index l = 0; l < k; ++l) {
        Matrix gram = columns->gram(weights.cwiseProduct(probabilities_.col(l)), precision);
        mirror_lower(gram);
        block(k, k) += gram, block(l, l) += gram;
        block(k, l) = block(l, k) = -gram;
      }
    }
    Indices places;
    for (Index entry : table.entries)
      places.push_back(entry % problem_.width() * count + entry / problem_.width());
    const Matrix half = to_contrasts(laplacian)(Eigen::all, places).transpose();
    return to_contrasts(half)(Eigen::all, places);
  }

  double largest_shift(const Indices& moved, const Vector& move) const override {
    const Matrix shifts = scores(moved, move);
    return (shifts.rowwise().maxCoeff() - shifts.rowwise().minCoeff()).maxCoeff();
  }

 private:
  static constexpr Index kProductWidth = 192;

  Matrix scores(const Indices& coordinates, const Vector& values) const {
    const Table table(problem_, coordinates);
    return times(*problem_.design, table.columns, table.to_classes(values));
  }

  // From a block of columns per class to a block per contrast.
  Matrix to_contrasts(const Matrix& blocks) const {
    const Index count = blocks.cols() / problem_.classes();
    Matrix result(blocks.rows(), count * problem_.width());
    Eigen::Map<Matrix> out(result.data(), blocks.rows() * count, problem_.width());
    const Eigen::Map<const Matrix> in(blocks.data(), out.rows(), problem_.classes());
    parallel_runs(out.rows(), 4800, [&](Index first, Index run) {
      multiply(view(in.middleRows(first, run)), transposed(view(problem_.contrasts)),
               out.middleRows(first, run));
    });
    return result;
  }

  // The derivatives by class, above a last row that starts with the trials' values.
  Matrix sum_changes(const Trials& trials, const Indices& moved_columns, const Indices& wanted_columns,
                     const Matrix& moves) const {
    const Design& design = *problem_.design;
    const std::unique_ptr<Columns> moved = design.select(moved_columns),
                                   wanted = design.select(wanted_columns);
    const Matrix& targets = trials.objective == Objective::kLoss ? problem_.shares : probabilities_;
    const Index classes = problem_.classes(), derivatives = wanted->size();
    return sum_over_rows(
        design.rows(), derivatives + 1, moves.cols(), [&](Index slice, Index rows, Matrix& sum) {
          Matrix shifts;
          in_blocks(slice, rows, 288, [&](Index first, Index count) {
            shifts.resize(count, moves.cols());
            moved->times(first, moves, shifts, trials.precision);
            for (Index trial = 0; trial < moves.cols() / classes; ++trial) {
              sum(derivatives, trial) += change_rows(first, targets.middleRows(first, count),
                                                     shifts.middleCols(trial * classes, classes));
            }
            wanted->add_transposed_times(first, shifts, sum.topRows(derivatives), trials.precision);
          });
        });
  }

  // As Family::change.
  double change_rows(Index first, const ConstMatrixRef& targets, MatrixRef shifts) const {
    const auto weights = problem_.weights.segment(first, shifts.rows()).array();
    Array linear = Array::Zero(shifts.rows());
    for (Index k = 0; k < shifts.cols(); ++k) linear += targets.col(k).array() * shifts.col(k).array();
    shifts += log_probabilities_.middleRows(first, shifts.rows());
    const double value = (weights * (softmax(shifts) - linear)).sum();
    // The residuals sum to 0. Imposing that gives a class of probability near 1 the digits of the others.
    Array excess = Array::Zero(shifts.rows());
    for (Index k = 0; k < shifts.cols(); ++k) excess += (shifts.col(k) - targets.col(k)).array();
    for (Index k = 0; k < shifts.cols(); ++k) {
      shifts.col(k) = weights * ((shifts.col(k) - targets.col(k)).array() - shifts.col(k).array() * excess);
    }
    return value;
  }

  const Problem& problem_;
  Matrix log_probabilities_, probabilities_;
};

class Multinomial : public Model {
 public:
  explicit Multinomial(Problem problem) : problem_(std::move(problem)) {}

  Index size() const override { return problem_.design->cols() * problem_.width(); }

  std::unique_ptr<Point> at(const Vector& theta) const override {
    auto point = std::make_unique<Expansion>(problem_, theta);
    return point->is_feasible() ? std::move(point) : nullptr;
  }

 private:
  const Problem problem_;
};

}  // namespace

std::shared_ptr<Model> multinomial_model(std::shared_ptr<const Design> design, Matrix contrasts,
                                         Matrix shares, Vector weights, Matrix offset) {
  const Index rows = design->rows(), classes = contrasts.cols();
  if (contrasts.size() == 0 || shares.rows() != rows || weights.size() != rows || offset.rows() != rows ||
      shares.cols() != classes || offset.cols() != classes) {
    throw std::invalid_argument("the shares and the offset need one entry per row and class");
  }
  return std::make_shared<Multinomial>(Problem{std::move(design), std::move(contrasts), std::move(shares),
                                               std::move(weights), std::move(offset)});
}

}  // namespace bisector
