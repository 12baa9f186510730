// One point at a time, from Python and through C function pointers.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <limits>

#include "koksma/expansion.h"

namespace py = pybind11;
using namespace koksma;

namespace {

bool accepts(const Expansion& expansion, const double* x, Index size) {
  return size == expansion.dimension() && Eigen::Map<const Vector>(x, size).allFinite();
}

void values_for_c(int size, const double* x, double* out, void* data) noexcept {
  const auto& expansion = *static_cast<const Expansion*>(data);
  if (accepts(expansion, x, size)) return expansion.evaluate_one(x, out);
  std::fill_n(out, expansion.outputs(), std::numeric_limits<double>::quiet_NaN());
}

double value_for_c(int size, const double* x, void* data) noexcept {
  double value;
  values_for_c(size, x, &value, data);
  return value;
}

py::object evaluate(const Expansion& expansion, const double* x, Index size) {
  if (!accepts(expansion, x, size)) return py::none();
  if (expansion.outputs() == 1) {
    double value;
    expansion.evaluate_one(x, &value);
    return py::float_(value);
  }
  py::array_t<double> values(expansion.outputs());
  expansion.evaluate_one(x, values.mutable_data());
  return values;
}

py::object evaluate_numbers(const Expansion& expansion, PyObject* const* items, Index size) {
  std::array<double, 128> x;
  if (size > std::ssize(x)) return py::none();
  for (Index j = 0; j < size; ++j) {
    if (PyFloat_Check(items[j])) {
      x[j] = PyFloat_AS_DOUBLE(items[j]);
    } else {
      int overflow = 0;
      if (!PyLong_CheckExact(items[j])) return py::none();
      x[j] = double(PyLong_AsLongLongAndOverflow(items[j], &overflow));
      if (overflow) return py::none();
    }
  }
  return evaluate(expansion, x.data(), size);
}

/// The value at a finite point given as a plain float64 vector, or as Python's numbers. Anything
/// else gives None, and Python converts it or explains the fault.
py::object evaluate_plain_point(const Expansion& expansion, PyObject* x) {
  if (Py_IS_TYPE(x, py::detail::npy_api::get().PyArray_Type_)) {
    using Plain = py::array_t<double, py::array::c_style>;
    if (!Plain::check_(x)) return py::none();
    const auto point = py::reinterpret_borrow<Plain>(x);
    return point.ndim() == 1 ? evaluate(expansion, point.data(), point.size()) : py::none();
  }
  if (PyList_CheckExact(x) || PyTuple_CheckExact(x)) {
    return evaluate_numbers(expansion, PySequence_Fast_ITEMS(x), PySequence_Fast_GET_SIZE(x));
  }
  return evaluate_numbers(expansion, &x, 1);
}

struct Owner {
  py::object object;
  const Expansion& expansion;
};

/// Goes around pybind11's dispatcher, which would take as long as a hundred centers.
PyObject* call_from_python(PyObject* capsule, PyObject* x) {
  try {
    const auto* owner = static_cast<const Owner*>(PyCapsule_GetPointer(capsule, nullptr));
    return evaluate_plain_point(owner->expansion, x).release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

py::object point_evaluator(const py::object& expansion) {
  static PyMethodDef method{"evaluate_plain_point", call_from_python, METH_O, nullptr};
  const py::capsule capsule(new Owner{expansion, expansion.cast<const Expansion&>()},
                            [](void* owner) { delete static_cast<Owner*>(owner); });
  PyObject* function = PyCFunction_New(&method, capsule.ptr());
  if (!function) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(function);
}

}  // namespace

void bind_calls(py::module_& m) {
  m.def("point_evaluator", &point_evaluator);
  m.def("c_addresses", [](const Expansion& expansion) {
    return std::pair(
        expansion.outputs() == 1 ? std::uintptr_t(&value_for_c) : std::uintptr_t(&values_for_c),
        std::uintptr_t(&expansion));
  });
}
