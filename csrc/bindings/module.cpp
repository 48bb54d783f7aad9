#include "bindings/bindings.hpp"

namespace bisector {

void bind_linalg(py::module_& module);

}  // namespace bisector

PYBIND11_MODULE(_core, module) { bisector::bind_linalg(module); }
