// The part of the core behind certificates.
#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "koksma/weighted_covariance.h"

namespace py = pybind11;
using namespace koksma;

void bind_certificates(py::module_& m) {
  const py::call_guard<py::gil_scoped_release> without_gil;

  py::class_<WeightedCovariance>(m, "WeightedCovariance", py::module_local())
      .def(py::init([](const std::optional<Kernel>& kernel, const Points& points,
                       const MatrixView& a, const MatrixView& b, const VectorView& weights) {
        const py::gil_scoped_release released;
        return std::make_unique<WeightedCovariance>(kernel, points, a, b, weights);
      }))
      .def("largest_diagonal", &WeightedCovariance::largest_diagonal)
      .def("times", &WeightedCovariance::times, without_gil)
      .def("shifted_form", &WeightedCovariance::shifted_form, without_gil);
}
