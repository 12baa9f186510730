"""A model as a C function pointer, and that pointer dressed for SciPy and Numba."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._native import core

_DOUBLES = ctypes.POINTER(ctypes.c_double)
_ONE_OUTPUT = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, _DOUBLES, ctypes.c_void_p)
_SEVERAL_OUTPUTS = ctypes.CFUNCTYPE(None, ctypes.c_int, _DOUBLES, _DOUBLES, ctypes.c_void_p)

# Numba copies the addresses into each caller's machine code, which it never unloads.
_compiled_in: list["CFunction"] = []


class CFunction(NamedTuple):
    """A model as a C function pointer, and the last argument that it takes.

    Any number of threads may call it at once, without the GIL. If d is not the model's number of
    inputs, or x is not finite, the result is NaN.

    Attributes
    ----------
    function : ctypes function pointer
        `double (*)(int d, const double *x, void *data)`, or for several outputs
        `void (*)(int d, const double *x, double *out, void *data)`.
    data : ctypes.c_void_p
        Valid while this object or `function` exists, even if the model is gone.
    """

    function: Any
    data: ctypes.c_void_p

    @classmethod
    def of(cls, expansion: Any, outputs: int) -> "CFunction":
        function_address, data_address = core.c_addresses(expansion)
        function = (_ONE_OUTPUT if outputs == 1 else _SEVERAL_OUTPUTS)(function_address)
        data = ctypes.c_void_p(data_address)
        vars(function)["owner"] = vars(data)["owner"] = expansion
        return cls(function, data)


def low_level_callable(pointer: CFunction) -> Any:
    from scipy import LowLevelCallable

    return LowLevelCallable(pointer.function, pointer.data)


def numba_function(pointer: CFunction, outputs: int) -> Callable[[Any], Any]:
    """Return a function that never raises: `prange` would drop the exception and skip rows."""
    import numba

    _compiled_in.append(pointer)
    function, data = pointer.function, pointer.data.value

    def evaluate_one_output(x: Any) -> Any:
        try:
            point = np.ascontiguousarray(np.asarray(x, np.float64))
        except Exception:  # Nested sequences of unequal lengths. Numba catches no narrower class.
            return np.nan
        return function(point.size, point.ctypes, data)

    def evaluate_all_outputs(x: Any) -> Any:
        try:
            point = np.ascontiguousarray(np.asarray(x, np.float64))
        except Exception:
            return np.full(outputs, np.nan)
        results = np.empty(outputs)
        function(point.size, point.ctypes, results.ctypes, data)
        return results

    return numba.njit(nogil=True)(evaluate_one_output if outputs == 1 else evaluate_all_outputs)
