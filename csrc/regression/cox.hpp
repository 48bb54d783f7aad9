#pragma once

#include "engine/model.hpp"
#include "regression/design.hpp"
#include "regression/risk_sets.hpp"

namespace bisector {

// Cox's proportional hazards model. Theta is laid out as a Glm's, but coordinate 0 has no effect.
std::shared_ptr<Model> cox_model(std::shared_ptr<const Design> design, RiskSets sets, Vector offset);

}  // namespace bisector
