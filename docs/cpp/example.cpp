// The bisector path of a logistic regression in which only column 2 matters, so that it should leave last.

#include <cmath>
#include <iostream>
#include <random>

#include "engine/trace.hpp"
#include "linalg/product.hpp"
#include "regression/dense_design.hpp"
#include "regression/glm.hpp"

using namespace bisector;

int main() {
  const Index n = 1000, p = 5;
  std::mt19937 random(1);
  std::normal_distribution<> normal;
  const Matrix x = Matrix::NullaryExpr(n, p, [&] { return normal(random); });
  const Vector y = x.col(2).unaryExpr(
      [&](double score) { return double(std::bernoulli_distribution(1 / (1 + std::exp(-score)))(random)); });

  const Session session(2);  // Lends two threads to the calls below.
  const auto design = std::make_shared<DenseDesign>(view(x), Vector::Zero(p), Vector::Ones(p));
  const Glm model(design, logistic_family(), y, Vector::Ones(n), Vector::Zero(n));

  // Coordinate 0 is the intercept, which is kept. Each of the others is a term of size 1.
  const TraceOptions options;
  const Fit full = minimise(model, Vector::Zero(p + 1), range(0, p + 1), start_options(options, 1));
  if (!full.exists) return 1;
  const Path path = trace(model, full, Indices(p, 1), options);

  for (Index step = 0; step < p; ++step) {
    std::cout << "column " << path.order[step] << " leaves at radius " << path.radii[step] << '\n';
  }
  return path.order.back() == 2 ? 0 : 1;
}
