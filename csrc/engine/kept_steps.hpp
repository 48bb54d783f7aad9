#pragma once

#include "engine/block.hpp"

namespace bisector {

// The kept coordinates at each step of a block, kept by steps, to `tolerance` in their standard errors.
// Both stations have all of the block's terms, and their kept columns.
Matrix settle_block(const Model& model, const Station& start, const Station& end, const Block& block,
                    double tolerance);

}  // namespace bisector
