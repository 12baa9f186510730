#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "koksma/autocorrelation.h"
#include "koksma/descent.h"
#include "koksma/sites.h"

namespace py = pybind11;
using namespace koksma;

void bind_tuning(py::module_& m) {
  const py::call_guard<py::gil_scoped_release> without_gil;

  py::class_<TunedOutput>(m, "TunedOutput", py::module_local())
      .def(py::init<Vector, Vector, double, double, std::optional<double>, double>());

  py::class_<TuningProblem>(m, "TuningProblem", py::module_local())
      .def(py::init<Matrix, std::vector<TunedOutput>, bool, double, std::optional<Kernel>, bool,
                    Matrix, std::vector<Index>>());

  py::class_<Likelihood::Slopes>(m, "Slopes", py::module_local())
      .def_readonly("gradient", &Likelihood::Slopes::gradient)
      .def_readonly("curvature", &Likelihood::Slopes::curvature);

  py::class_<Likelihood>(m, "Likelihood", py::module_local())
      .def(py::init([](const TuningProblem& problem, double nu, const Vector& parameters) {
             const py::gil_scoped_release released;
             return std::make_unique<Likelihood>(problem, nu, parameters);
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("value", &Likelihood::value)
      .def("slopes", &Likelihood::slopes, without_gil)
      .def("leave_one_out_errors", &Likelihood::leave_one_out_errors, without_gil);

  py::class_<Optimum>(m, "Optimum", py::module_local())
      .def_readonly("parameters", &Optimum::parameters)
      .def_readonly("value", &Optimum::value)
      .def_readonly("curvature", &Optimum::curvature)
      .def_readonly("residuals", &Optimum::residuals)
      .def_readonly("is_smoothing", &Optimum::is_smoothing);

  m.def(
      "find_sites",
      [](const Points& rows) {
        Sites sites = find_sites(rows);
        return std::tuple{std::move(sites.first_rows), std::move(sites.of_row),
                          std::move(sites.by_position)};
      },
      without_gil);
  m.def("descend", &descend, without_gil);

  py::class_<Autocorrelation>(m, "Autocorrelation", py::module_local())
      .def_readonly("z_score", &Autocorrelation::z_score)
      .def_readonly("radii", &Autocorrelation::radii)
      .def_readonly("correlation", &Autocorrelation::correlation);
  m.def("find_autocorrelation", &find_autocorrelation, py::arg("points"), py::arg("residuals"),
        py::arg("axis_subsets"), py::arg("min_z_score"), py::arg("min_anticorrelation"),
        without_gil);
}
