"""Compiles exported code into a library that Python can call. The tests use it too."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np

import koksma

Array = np.ndarray

_C_LOOP = """
#include "{file}"
void each_point(size_t n, const double *x, double *out) {{
  for (size_t i = 0; i < n; i++) {call};
}}
void each_gradient(size_t n, const double *x, double *out) {{
  for (size_t i = 0; i < n; i++) {name}_gradient(x + i * {d}, out + i * {k} * {d});
}}
void all_points(size_t n, const double *x, double *out) {{ {name}_batch(n, x, out); }}
int misses(void) {{ return {name}_check(); }}
"""
_FORTRAN_LOOP = """
module caller
  use iso_c_binding
  use {name}_model
  implicit none
contains
  subroutine each_point(n, x, out) bind(c)
    integer(c_size_t), value :: n
    real(c_double) :: x({d}, n), out({k}, n)
    integer(c_size_t) :: i
    do i = 1, n
      {call}
    end do
  end subroutine
  subroutine each_gradient(n, x, out) bind(c)
    integer(c_size_t), value :: n
    real(c_double) :: x({d}, n), out({d}, {k}, n)
    integer(c_size_t) :: i
    do i = 1, n
      call {name}_gradient(x(:, i), out(:, :, i))
    end do
  end subroutine
  subroutine all_points(n, x, out) bind(c)
    integer(c_size_t), value :: n
    real(c_double) :: x({d}, n), out({k}, n)
    call {name}_batch(int(n), x, out)
  end subroutine
  integer(c_int) function misses() bind(c)
    misses = {name}_check()
  end function
end module
"""


class Compiled:
    """A model's exported code, behind loops that call it as its manual says."""

    def __init__(self, model: koksma.Model, path: Path, command: str) -> None:
        name = model.export(path)
        self._d, self._k = d, k = model.centers.shape[1], np.size(model.offset)
        if path.suffix == ".c":
            text, sources = _C_LOOP, []
            call = f"out[i] = {name}(x + i * {d})"
            call = call if k == 1 else f"{name}(x + i * {d}, out + i * {k})"
        else:
            text, sources = _FORTRAN_LOOP, [f"./{path.name}"]
            call = f"out(1, i) = {name}(x(:, i))" if k == 1 else f"call {name}(x(:, i), out(:, i))"
        caller = path.with_name(f"caller{path.suffix}")
        caller.write_text(text.format(file=path.name, name=name, d=d, k=k, call=call))
        compiler, *flags = command.split()
        objects = []
        for i, source in enumerate([*sources, caller.name]):
            objects.append(f"part{i}.o")
            arguments = [compiler, *flags, "-fPIC", "-c", source, "-o", objects[-1]]
            subprocess.run(arguments, cwd=path.parent, check=True)
        # Linking with -ffast-math would change the rounding of this whole process.
        library = path.with_name(f"{path.name}.so")
        link = [compiler, "-shared", *objects, "-lm", "-o", library]
        subprocess.run(link, cwd=path.parent, check=True)
        self._library = ctypes.CDLL(str(library))

    def _run(self, routine: str, X: Array, *shape: int) -> Array:
        X = np.ascontiguousarray(X, dtype=float)
        out = np.empty((len(X), *([self._k] if self._k > 1 else []), *shape))
        self._library[routine](ctypes.c_size_t(len(X)), X.ctypes, out.ctypes)
        return out

    def each_point(self, X: Array) -> Array:
        return self._run("each_point", X)

    def batch(self, X: Array) -> Array:
        return self._run("all_points", X)

    def gradient(self, X: Array) -> Array:
        return self._run("each_gradient", X, self._d)

    def misses(self) -> int:
        return self._library.misses()
