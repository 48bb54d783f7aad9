#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "linalg/types.hpp"

namespace bisector {

namespace py = pybind11;
using namespace pybind11::literals;

// Runs `work` without the GIL, with the threads and the progress callback of a bisector._runtime.Runtime.
template <class Work>
auto run_released(const py::object& runtime, Work work) {
  const int threads = runtime.attr("threads").cast<int>();
  const py::object progress = runtime.attr("progress");
  const py::gil_scoped_release released;
  const Session session(threads, [&](Index done, Index total) {
    const py::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (total > 0 && !progress.is_none()) progress(done, total);
  });
  return work();
}

}  // namespace bisector
