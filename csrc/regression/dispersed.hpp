#pragma once

#include "engine/model.hpp"

namespace bisector {

// The base model at dispersion scale^2, with theta in units of the scale. So radii count standard errors,
// while the information, and with it the meaning of a ridge, stays that of the base.
std::shared_ptr<Model> dispersed(std::shared_ptr<const Model> base, double scale);

}  // namespace bisector
