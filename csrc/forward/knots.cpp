#include "forward/knots.hpp"

namespace bisector::forward {

namespace {

// Calls visit(place in the order, first row, size) for each group that a knot stores.
template <class Visit>
void for_each_group(const Path& path, const Groups& groups, const Knot& knot, Visit visit) {
  for (Index place = 0, row = 0; row < knot.coefficients.rows(); ++place) {
    const Index size = groups.size(path.order[place]);
    visit(place, row, size);
    row += size;
  }
}

// Per knot, how far each group's coefficients have travelled.
std::vector<Vector> distances(const Path& path, const Groups& groups) {
  std::vector<Vector> result(path.knots.size(), Vector::Zero(length(path.order)));
  parallel_for(length(path.knots) - 1, [&](Index step) {
    const Matrix& before = path.knots[step].coefficients;
    Matrix move = path.knots[step + 1].coefficients;
    move.topRows(before.rows()) -= before;
    const Vector squares = move.rowwise().squaredNorm();
    for_each_group(path, groups, path.knots[step + 1], [&](Index place, Index row, Index size) {
      result[step + 1][place] = std::sqrt(squares.segment(row, size).sum());
    });
  });
  for (Index step = 1; step < length(result); ++step) result[step] += result[step - 1];
  return result;
}

}  // namespace

// A group costs one degree of freedom on entry, and the rest in proportion to the distance travelled.
void complete(Path& path, const Groups& groups) {
  const Index responses = path.knots[0].coefficients.cols();
  const bool scalar = responses == 1 && groups.count() == groups.columns();
  const std::vector<Vector> travelled = scalar ? std::vector<Vector>() : distances(path, groups);
  parallel_for(length(path.knots), [&](Index step) {
    Knot& knot = path.knots[step];
    for_each_group(path, groups, knot, [&](Index place, Index row, Index size) {
      auto block = knot.coefficients.middleRows(row, size);
      if ((block.array() == 0).all()) return;
      knot.groups += 1, knot.freedom += 1;
      if (!scalar) knot.freedom += (block.size() - 1) * travelled[step][place] / travelled.back()[place];
      groups.transform(path.order[place], block);
    });
  });
}

}  // namespace bisector::forward
