// The part of the core behind short sums: compressions and greedy fits.
#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "koksma/ball.h"
#include "koksma/herding.h"
#include "koksma/newton_basis.h"

namespace py = pybind11;
using namespace koksma;

namespace {

using WithoutGil = py::call_guard<py::gil_scoped_release>;

template <class AnyKernel>
void bind_basis(py::module_& m, const char* name) {
  using Basis = NewtonBasis<AnyKernel>;
  py::class_<Basis>(m, name, py::module_local())
      .def("take_first", &Basis::take_first, WithoutGil())
      .def("grow", &Basis::grow, WithoutGil())
      .def("chosen", &Basis::chosen)
      .def("losses", &Basis::losses)
      .def("weights", &Basis::weights, WithoutGil());
  m.def(
      "newton_basis",
      [](const AnyKernel& kernel, const Points& candidates, const ExtendedMatrix& values,
         const ExtendedMatrix& squares, double ridge) {
        return std::make_unique<Basis>(kernel, candidates, values, squares, ridge);
      },
      WithoutGil());
}

}  // namespace

void bind_compression(py::module_& m) {
  py::class_<ExtendedKernel>(m, "ExtendedKernel", py::module_local())
      .def_static("matern", &ExtendedKernel::matern, WithoutGil())
      .def_static("anchored", &ExtendedKernel::anchored)
      .def("error", &ExtendedKernel::error)
      .def("cycles", &ExtendedKernel::cycles)
      .def("sums", &ExtendedKernel::sums, WithoutGil())
      .def("gradients", &ExtendedKernel::gradients, WithoutGil())
      .def(
          "pair_sums",
          [](const ExtendedKernel& kernel, const Points& centers, const MatrixView& weights,
             Index begin, Index end) { return kernel.pair_sums(centers, weights, {begin, end}); },
          WithoutGil());

  bind_basis<Kernel>(m, "NewtonBasis");
  bind_basis<ExtendedKernel>(m, "ExtendedNewtonBasis");

  m.def("nearest_in_ball", &nearest_in_ball, WithoutGil());

  py::class_<Herding>(m, "Herding", py::module_local())
      .def(py::init<const Kernel&, const Points&, const VectorView&, const VectorView&, double>())
      .def("grow", &Herding::grow, WithoutGil())
      .def("chosen", &Herding::chosen)
      .def("signs", &Herding::signs)
      .def("squared_distance", &Herding::squared_distance);
}
