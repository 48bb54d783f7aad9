#include "forward/groups.hpp"

#include <stdexcept>

#include "linalg/cholesky.hpp"

namespace bisector::forward {

Groups::Groups(const Indices& sizes, Index columns) : first_(sizes.size() + 1), transform_of_(sizes.size()) {
  std::partial_sum(sizes.begin(), sizes.end(), first_.begin() + 1);
  if (first_.back() != columns ||
      std::any_of(sizes.begin(), sizes.end(), [](Index size) { return size < 1; })) {
    throw std::invalid_argument("the groups must divide up the columns");
  }
}

void Groups::find_transforms(const std::function<Matrix(Index)>& gram) {
  for (Index group = 0; group < count(); ++group) {
    if (size(group) == 1) continue;
    const Cholesky factor(gram(group));
    if (!factor.is_definite()) throw std::invalid_argument("a group's columns must be independent");
    transform_of_[group] = length(transforms_);
    transforms_.emplace_back(group, factor.inverse_factor().transpose());
    checkpoint();
  }
}

Index Groups::group_of(Index column) const {
  return std::upper_bound(first_.begin(), first_.end(), column) - first_.begin() - 1;
}

void Groups::transform(Index group, MatrixRef coefficients) const {
  if (size(group) > 1) coefficients = transforms_[transform_of_[group]].second * coefficients;
}

void Groups::orthonormalise_rows(MatrixRef products) const {
  parallel_for(length(transforms_), [&](Index place) {
    const auto& [group, transform] = transforms_[place];
    auto rows = products.middleRows(first(group), size(group));
    rows = size(group) < 16 ? transform.transpose() * rows : product(transposed(view(transform)), view(rows));
  });
}

namespace {

class GramGroups : public Groups {
 public:
  GramGroups(MatrixRef gram, const Indices& sizes) : Groups(sizes, gram.cols()), gram_(gram) {
    if (gram.rows() != gram.cols()) throw std::invalid_argument("X'X must be square");
    if (count() == columns()) return;
    find_transforms([&](Index j) { return gram_.block(first(j), first(j), size(j), size(j)); });
    orthonormalise_rows(gram_);
    gram_.transposeInPlace();
    orthonormalise_rows(gram_);
  }

  Vector products(const Indices& chosen, Index column) override { return gram_.col(column)(chosen); }

  Matrix correlate(const Indices& chosen, const View& coefficients) const override {
    return product(pick_columns(view(gram_), chosen), coefficients);
  }

 private:
  MatrixRef gram_;
};

// Keeps a dense copy of only those columns of Q that have been asked for.
class RowGroups : public Groups {
 public:
  RowGroups(const Design& design, Indices columns, Vector weights, const Indices& sizes)
      : Groups(sizes, length(columns)),
        design_(design),
        columns_(std::move(columns)),
        all_(design.select(columns_)),
        roots_(weights.cwiseSqrt()),
        copies_(design.rows(), 0),
        copy_of_(columns_.size(), -1) {
    if (weights.size() != design.rows()) throw std::invalid_argument("each row needs one weight");
    find_transforms(
        [&](Index group) { return design.select(members(group))->gram(weights, Precision::kDouble); });
  }

  Vector products(const Indices& chosen, Index column) override {
    if (copy_of_[column] < 0) copy(group_of(column));
    const Indices places = copies_of(chosen);
    return product(transposed(pick_columns(view(copies_), places)), view(copies_.col(copy_of_[column])));
  }

  Matrix correlate(const Indices& chosen, const View& coefficients) const override {
    const Indices places = copies_of(chosen);
    const Matrix fitted = roots_.asDiagonal() * product(pick_columns(view(copies_), places), coefficients);
    Matrix result = Matrix::Zero(columns(), fitted.cols());
    all_->add_transposed_times(0, fitted, result, Precision::kDouble);
    orthonormalise_rows(result);
    return result;
  }

 private:
  Indices members(Index group) const {
    return Indices(columns_.begin() + first(group), columns_.begin() + first(group + 1));
  }

  Indices copies_of(Indices chosen) const {
    for (Index& column : chosen) column = copy_of_[column];
    return chosen;
  }

  void copy(Index group) {
    const Index width = size(group);
    if (copied_ + width > copies_.cols())
      copies_.conservativeResize(Eigen::NoChange, 3 * (copied_ + width) / 2);
    Matrix coefficients = Matrix::Identity(width, width);
    transform(group, coefficients);
    copies_.middleCols(copied_, width) = roots_.asDiagonal() * times(design_, members(group), coefficients);
    for (Index i = 0; i < width; ++i) copy_of_[first(group) + i] = copied_++;
  }

  const Design& design_;
  const Indices columns_;
  const std::unique_ptr<Columns> all_;
  const Vector roots_;
  Matrix copies_;
  Indices copy_of_;
  Index copied_ = 0;
};

}  // namespace

std::unique_ptr<Groups> gram_groups(MatrixRef gram, const Indices& sizes) {
  return std::make_unique<GramGroups>(gram, sizes);
}

std::unique_ptr<Groups> row_groups(const Design& design, Indices columns, Vector weights,
                                   const Indices& sizes) {
  return std::make_unique<RowGroups>(design, std::move(columns), std::move(weights), sizes);
}

}  // namespace bisector::forward
