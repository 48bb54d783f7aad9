// Compiled once per instruction set. All that it includes has internal linkage.

#include "kernels/columns.inc"
#include "kernels/elementwise.inc"
#include "kernels/products.inc"

namespace bisector {

extern const Kernels BISECTOR_KERNELS;
const Kernels BISECTOR_KERNELS = {
    kInstructionSet,
    panel_kernels<float>(),
    panel_kernels<double>(),
    add_product,
    map<vector_exp>,
    map<vector_expm1>,
    map<vector_log>,
    map<vector_log1p>,
    exponential_change,
    logistic_change,
    column_kernels<double>(),
    column_kernels<float>(),
    column_kernels<std::int8_t>(),
};

}  // namespace bisector
