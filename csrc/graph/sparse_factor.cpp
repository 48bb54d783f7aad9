#include "graph/sparse_factor.hpp"

#include <array>
#include <cmath>

#include "linalg/cholesky.hpp"

namespace bisector {

namespace {

constexpr Index kMostNeighbours = 40;  // beyond this, the dense kernels are faster
constexpr Index kPivotsPerLog = 12;    // their product cannot overflow
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

using SlotTable = Eigen::Matrix<std::int32_t, Eigen::Dynamic, Eigen::Dynamic>;
constexpr std::int32_t kAbsent = -1, kPresent = -2;

// Minimum-degree elimination. Leaves each eliminated node with the neighbours that it then had.
Indices eliminate_nodes(std::vector<Indices>& neighbours, SlotTable& table) {
  Indices order, degrees;
  for (const Indices& list : neighbours) degrees.push_back(length(list));
  while (length(order) < length(degrees)) {
    const Index node = std::min_element(degrees.begin(), degrees.end()) - degrees.begin();
    if (degrees[node] > kMostNeighbours) break;
    for (Index a : neighbours[node]) {
      Indices& list = neighbours[a];
      list.erase(std::find(list.begin(), list.end(), node));
      for (Index b : neighbours[node]) {
        if (b != a && table(b, a) == kAbsent) table(b, a) = kPresent, list.push_back(b);
      }
      degrees[a] = length(list);
    }
    degrees[node] = std::numeric_limits<Index>::max();
    order.push_back(node);
  }
  return order;
}

}  // namespace

Pairs Pairs::subset(const Indices& chosen) const {
  Pairs result;
  for (Index pair : chosen) result.rows.push_back(rows[pair]), result.cols.push_back(cols[pair]);
  return result;
}

SparseFactor::SparseFactor(Index nodes, const Pairs& pairs, const Indices& present) {
  SlotTable table = SlotTable::Constant(nodes, nodes, kAbsent);
  std::vector<Indices> neighbours(nodes);
  for (Index pair : present) {
    const Index a = pairs.rows[pair], b = pairs.cols[pair];
    if (a == b) continue;
    table(a, b) = table(b, a) = kPresent;
    neighbours[a].push_back(b), neighbours[b].push_back(a);
  }
  const Indices order = eliminate_nodes(neighbours, table);
  for (Index node : order) {
    starts_.push_back(core_start_);
    table(node, node) = core_start_++;
    for (Index other : neighbours[node]) table(node, other) = table(other, node) = core_start_++;
  }
  starts_.push_back(core_start_);

  Indices core;
  for (Index node = 0; node < nodes; ++node) {
    if (table(node, node) == kAbsent) core.push_back(node);
  }
  core_ = length(core);
  for (Index j = 0; j < core_; ++j) {
    for (Index i = 0; i < core_; ++i)
      table(core[i], core[j]) = core_start_ + std::min(i, j) * core_ + std::max(i, j);
  }
  for (Index node : order) {
    const Indices& list = neighbours[node];
    for (Index a = 0; a < length(list); ++a) {
      for (Index b = 0; b <= a; ++b) targets_.push_back(table(list[b], list[a]));
    }
  }
  for (Index pair = 0; pair < pairs.size(); ++pair)
    slot_of_.push_back(table(pairs.cols[pair], pairs.rows[pair]));
}

// Leaves the reciprocal pivots and the multipliers of an LDL' factorisation.
template <int Width>
Lanes<Width> SparseFactor::eliminate(Lanes<Width>* slots) const {
  Lanes<Width> logs = Lanes<Width>::Zero(), product = Lanes<Width>::Ones();
  const std::int32_t* target = targets_.data();
  std::array<Lanes<Width>, kMostNeighbours> entries;
  for (Index node = 0; node + 1 < length(starts_); ++node) {
    Lanes<Width>* const column = slots + starts_[node];
    const Index count = starts_[node + 1] - starts_[node] - 1;
    product *= column[0].max(0.0);
    if (node % kPivotsPerLog == kPivotsPerLog - 1) logs += product.log(), product.setOnes();
    column[0] = column[0].inverse();
    for (Index a = 0; a < count; ++a) {
      entries[a] = column[1 + a];
      const Lanes<Width> multiplier = column[1 + a] *= column[0];
      for (Index b = 0; b <= a; ++b) slots[*target++] -= multiplier * entries[b];
    }
  }
  return logs + product.log();
}

template <int Width>
Lanes<Width> SparseFactor::factorise_core(Lanes<Width>* slots, bool invert) const {
  using Stride = Eigen::InnerStride<Width>;
  Lanes<Width> logs = Lanes<Width>::Zero();
  for (int lane = 0; lane < Width && core_ > 0; ++lane) {
    Eigen::Map<Vector, 0, Stride> entries(slots[core_start_].data() + lane, core_ * core_);
    Matrix core(core_, core_);
    Eigen::Map<Vector>(core.data(), core.size()) = entries;
    const Cholesky factor(std::move(core), 0);
    logs[lane] = factor.is_definite() ? factor.log_determinant() : kNotANumber;
    if (invert) entries = Eigen::Map<const Vector>(factor.inverse().data(), entries.size());
  }
  return logs;
}

template <int Width>
void SparseFactor::substitute_back(Lanes<Width>* slots) const {
  const std::int32_t* first = targets_.data() + targets_.size();
  std::array<Lanes<Width>, kMostNeighbours> inverse;
  for (Index node = length(starts_) - 2; node >= 0; --node) {
    Lanes<Width>* const multipliers = slots + starts_[node] + 1;
    const Index count = starts_[node + 1] - starts_[node] - 1;
    const std::int32_t* target = first -= count * (count + 1) / 2;
    for (Index a = 0; a < count; ++a) {
      Lanes<Width> sum = Lanes<Width>::Zero();
      const Lanes<Width> multiplier = multipliers[a];
      for (Index b = 0; b < a; ++b) {
        const Lanes<Width> entry = slots[*target++];
        sum -= entry * multipliers[b];
        inverse[b] -= entry * multiplier;
      }
      inverse[a] = sum - slots[*target++] * multiplier;
    }
    for (Index a = 0; a < count; ++a) {
      multipliers[-1] -= multipliers[a] * inverse[a];
      multipliers[a] = inverse[a];
    }
  }
}

template <int Width>
Lanes<Width> SparseFactor::factorise(Lanes<Width>* slots, bool invert) const {
  Lanes<Width> logs = eliminate(slots);
  logs += factorise_core(slots, invert);
  if (invert) substitute_back(slots);
  return logs.isFinite().select(logs, kNotANumber);
}

template Lanes<1> SparseFactor::factorise(Lanes<1>*, bool) const;
template Lanes<kWideLanes> SparseFactor::factorise(Lanes<kWideLanes>*, bool) const;

}  // namespace bisector
