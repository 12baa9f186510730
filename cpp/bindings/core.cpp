// Compiled once per instruction set. The Python package validates every argument first.
#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "koksma/expansion.h"
#include "koksma/parallel.h"
#include "koksma/tikhonov.h"

namespace py = pybind11;
using namespace koksma;

void bind_calls(py::module_& m);
void bind_certificates(py::module_& m);
void bind_compression(py::module_& m);
void bind_evenness(py::module_& m);
void bind_low_rank(py::module_& m);
void bind_tuning(py::module_& m);

namespace {

unsigned long main_thread;

void raise_pending_signal() {
  if (PyThread_get_thread_ident() != main_thread) return;
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

PYBIND11_MODULE(KOKSMA_MODULE, m) {
  const py::call_guard<py::gil_scoped_release> without_gil;

  m.def("start_threading", [](int default_limit, unsigned long main_thread_id) {
    main_thread = main_thread_id;
    start_threading(default_limit, raise_pending_signal);
  });
  m.def("products", &products, without_gil);
  m.def("matern_table", [](double nu) {
    const auto table = MaternTable::of(nu);
    const auto as_matrix = [](const MaternTable::Pieces& pieces) {
      return Matrix(Matrix::Map(pieces[0].data(), pieces.size(), pieces[0].size()));
    };
    return std::tuple(table->first_piece(), as_matrix(table->exponents()),
                      as_matrix(table->log_slopes()));
  });
  m.def("thread_count", &thread_count);
  py::register_local_exception<NotPositiveDefinite>(m, "NotPositiveDefinite",
                                                    PyExc_ArithmeticError);

  py::class_<Kernel>(m, "Kernel", py::module_local())
      .def_static("matern", &Kernel::matern)
      .def_static("anchored", &Kernel::anchored)
      .def_static("wide_gaussians", &Kernel::wide_gaussians)
      .def_static("sigmoids", &Kernel::sigmoids)
      .def_property_readonly("scales", [](const Kernel& kernel) { return kernel.scales(); })
      .def("mapped", py::overload_cast<const Points&>(&Kernel::mapped, py::const_))
      .def("unmapped", &Kernel::unmapped)
      .def("map_slopes", &Kernel::map_slopes)
      .def("weighted_gradients", &Kernel::weighted_gradients, without_gil)
      .def("fill_matrix", &Kernel::fill_matrix, without_gil);

  py::class_<Expansion>(m, "Expansion", py::module_local())
      .def(py::init([](const Kernel& kernel, const Points& centers, const MatrixView& weights,
                       const VectorView& offsets, std::pair<double, double> range) {
        const py::gil_scoped_release released;
        return std::make_unique<Expansion>(kernel, centers, weights, offsets, range);
      }))
      .def_property_readonly("by_products", &Expansion::by_products)
      .def("evaluate", &Expansion::evaluate, without_gil);

  using Solution = TikhonovSystem::Solution;
  py::class_<Solution>(m, "Solution", py::module_local())
      .def_readonly("weights", &Solution::weights)
      .def_readonly("offset", &Solution::offset)
      .def_readonly("quadratic", &Solution::quadratic);

  using Explained = TikhonovSystem::Explained;
  py::class_<Explained>(m, "Explained", py::module_local())
      .def_readonly("white", &Explained::white)
      .def_readonly("offset_share", &Explained::offset_share);

  py::class_<TikhonovSystem>(m, "TikhonovSystem", py::module_local())
      .def(py::init([](const Kernel& kernel, const Points& points, const VectorView& ridge,
                       bool offset, std::optional<const TikhonovSystem*> earlier) {
        const py::gil_scoped_release released;
        return std::make_unique<TikhonovSystem>(kernel, points, ridge, offset,
                                                earlier.value_or(nullptr));
      }))
      .def(py::init([](const MatrixView& matrix, const VectorView& constant) {
        const py::gil_scoped_release released;
        return std::make_unique<TikhonovSystem>(matrix, constant);
      }))
      .def("solve", &TikhonovSystem::solve, without_gil)
      .def("log_determinant", &TikhonovSystem::log_determinant)
      .def("precision_diagonal", &TikhonovSystem::precision_diagonal, without_gil)
      .def("variance", &TikhonovSystem::variance, without_gil)
      .def("prediction_weights", &TikhonovSystem::prediction_weights, without_gil)
      .def("explained", &TikhonovSystem::explained, without_gil);

  bind_calls(m);
  bind_certificates(m);
  bind_compression(m);
  bind_evenness(m);
  bind_low_rank(m);
  bind_tuning(m);
}
