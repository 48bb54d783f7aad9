#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "linalg/types.hpp"

namespace bisector {

namespace py = pybind11;
using namespace pybind11::literals;

// Runs `work` without the GIL, with the threads and the observer of a Python Runtime.
template <class Work>
auto run_released(const py::object& runtime, Work work) {
  const int threads = runtime.attr("threads").cast<int>();
  const py::object observe = runtime.attr("observe");
  observe(0, 0);  // A stopped job may be a long run of short calls.
  const py::gil_scoped_release released;
  const Session session(threads, [&](Index done, Index total) {
    const py::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    observe(done, total);
  });
  return work();
}

}  // namespace bisector
