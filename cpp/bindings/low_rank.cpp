#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "koksma/neighbours.h"
#include "koksma/nystrom.h"
#include "koksma/pivoting.h"

namespace py = pybind11;
using namespace koksma;

void bind_low_rank(py::module_& m) {
  const py::call_guard<py::gil_scoped_release> without_gil;

  py::class_<Pivoting>(m, "Pivoting", py::module_local())
      .def(py::init<const Kernel&, const Points&, const VectorView&, Index>())
      .def("first", &Pivoting::first, without_gil);

  py::class_<NystromBasis>(m, "NystromBasis", py::module_local())
      .def(py::init([](const Kernel& kernel, const Points& centers, double jitter) {
        const py::gil_scoped_release released;
        return std::make_unique<NystromBasis>(kernel, centers, jitter);
      }))
      .def("features", &NystromBasis::features, without_gil)
      .def("whiten", &NystromBasis::whiten, without_gil)
      .def("center_weights", &NystromBasis::center_weights, without_gil)
      .def("summarize", &NystromBasis::summarize, without_gil);

  m.def("gram", &gram, without_gil);
  m.def("subtract_row_products", &subtract_row_products, without_gil);
  m.def("residual_sums", &residual_sums, without_gil);
  m.def("nearest_points", &nearest_points, without_gil);
  m.def(
      "innovations",
      [](const Kernel& kernel, const Points& points, const MatrixView& features,
         const VectorView& ridge, const Points& queries, const MatrixView& query_features,
         const VectorView& query_ridge, const Eigen::Ref<const Positions>& neighbours) {
        Innovations result = innovations(kernel, {points, features, ridge},
                                         {queries, query_features, query_ridge}, neighbours);
        return std::pair{std::move(result.coefficients), std::move(result.features)};
      },
      without_gil);
}
