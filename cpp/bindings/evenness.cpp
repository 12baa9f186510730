// The part of the core behind discrepancies and designs.
#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "koksma/cube_kernel.h"
#include "koksma/latin.h"
#include "koksma/pair_rows.h"
#include "koksma/pair_sum.h"
#include "koksma/piecewise.h"

namespace py = pybind11;
using namespace koksma;

// A class in Python, although pybind11/stl.h would convert a variant.
PYBIND11_MAKE_OPAQUE(koksma::PairKernel)

/// Gives nothing if a point is outside the unit cube, or if the result overflows.
static std::optional<std::pair<double, double>> even_point_terms(const CubeKernel& kernel,
                                                                 const Points& points) {
  if (!(points.array() >= 0 && points.array() <= 1).all()) return {};
  const Index n = points.rows();
  using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  const Eigen::Map<const Matrix, 0, Strides> unit(points.data(), points.cols(), n,
                                                  Strides(1, points.outerStride()));
  const DoubleDouble terms = kernel.point_terms(unit, Vector::Constant(n, 1.0 / n));
  if (!std::isfinite(terms.rounded())) return {};
  return std::pair(terms.high, terms.low);
}

void bind_evenness(py::module_& m) {
  const py::call_guard<py::gil_scoped_release> without_gil;

  py::class_<DoubleDouble>(m, "DoubleDouble", py::module_local())
      .def_readonly("high", &DoubleDouble::high)
      .def_readonly("low", &DoubleDouble::low);

  py::class_<PairKernel>(m, "PairKernel", py::module_local())
      .def_static("of", [](const Kernel& kernel,
                           bool squared) { return PairKernel(AnyKernel{kernel, squared}); })
      .def("pair_sum", &pair_sum, without_gil)
      .def("pair_sum_increments", &pair_sum_increments, without_gil)
      .def("weighted_sums", &weighted_sums, without_gil)
      .def("weighted_sum_gradients", &weighted_sum_gradients, without_gil)
      .def("solve_gram", &solve_gram, without_gil);

  py::class_<AxisLaw>(m, "AxisLaw", py::module_local())
      .def(py::init<double, double, Vector, Matrix>());

  py::class_<CubeKernel>(m, "CubeKernel", py::module_local())
      .def(py::init<const MatrixView&, bool, std::vector<AxisLaw>>())
      .def_property_readonly("pair", &CubeKernel::pair)
      .def_property_readonly("own_means", &CubeKernel::own_means)
      .def("encode", &CubeKernel::encode, without_gil)
      .def("diagonal", &CubeKernel::diagonal, without_gil)
      .def("means", &CubeKernel::means, without_gil)
      .def("axis_means", &CubeKernel::axis_means, without_gil)
      .def("point_terms", &CubeKernel::point_terms, without_gil)
      .def("even_point_terms", &even_point_terms, without_gil);

  m.def("all_within", [](const Points& points, const VectorView& lows, const VectorView& highs) {
    if (points.cols() != lows.size()) throw py::value_error("Pass one column per axis.");
    bool inside = true;  // NaN is not.
    for (const auto x : points.rowwise()) {
      for (Index j = 0; j < x.size(); ++j) inside &= (lows[j] <= x[j]) & (x[j] <= highs[j]);
    }
    return inside;
  });
  m.def("compensated_sum", [](const VectorView& terms) {
    return compensated_sum({terms.data(), std::size_t(terms.size())});
  });
  m.def(
      "erf",
      [](const VectorView& x) { return Vector(x.unaryExpr([](double t) { return std::erf(t); })); },
      without_gil);
  m.def("evaluate_piecewise", &evaluate_piecewise, without_gil);
  m.def("exchange_coordinates", &exchange_coordinates, without_gil);
}
