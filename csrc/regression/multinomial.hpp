#pragma once

#include "engine/model.hpp"
#include "regression/design.hpp"

namespace bisector {

// Multinomial logistic regression. `shares` and `offset` have one column per class. Theta has, for each
// column of the design in turn, one coefficient per row of `contrasts`, which takes them to the classes.
std::shared_ptr<Model> multinomial_model(std::shared_ptr<const Design> design, Matrix contrasts,
                                         Matrix shares, Vector weights, Matrix offset);

}  // namespace bisector
