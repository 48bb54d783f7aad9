#include "bindings/bindings.hpp"

namespace bisector {

void bind_linalg(py::module_& module);
void bind_engine(py::module_& module);
void bind_python_model(py::module_& module);
void bind_designs(py::module_& module);
void bind_regression(py::module_& module);
void bind_families(py::module_& module);
void bind_selection(py::module_& module);
void bind_averaging(py::module_& module);
void bind_graph(py::module_& module);
void bind_table(py::module_& module);
void bind_forward(py::module_& module);
void bind_optimal_design(py::module_& module);

}  // namespace bisector

PYBIND11_MODULE(_core, module) {
  pybind11::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::bad_alloc&) {
      const auto error = pybind11::module_::import("bisector.foundations.limits").attr("out_of_memory")();
      PyErr_SetObject(PyExc_MemoryError, error.ptr());
    }
  });
  bisector::bind_linalg(module);
  bisector::bind_engine(module);
  bisector::bind_python_model(module);
  bisector::bind_designs(module);
  bisector::bind_regression(module);
  bisector::bind_families(module);
  bisector::bind_selection(module);
  bisector::bind_averaging(module);
  bisector::bind_graph(module);
  bisector::bind_table(module);
  bisector::bind_forward(module);
  bisector::bind_optimal_design(module);
}
