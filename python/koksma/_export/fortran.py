"""Prints a program as a Fortran 2008 module. Arrays count from 0, with their indices reversed."""

import textwrap
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from .._arrays import Array
from .printer import Printer, indented
from .program import Routine, Variable

_TYPES = {
    "Real": "real(real64)", "In": "real(real64)", "Out": "real(real64)",
    "Count": "integer(int32)", "Index": "integer(int64)", "Bits": "integer(int64)",
}  # fmt: skip
_INTERFACE_TYPES = _TYPES | {"Count": "integer"}
"""Callers pass and receive default integers. No other default kind appears in the code."""
_LINE_WIDTH = 120
_NUMBERS_PER_STATEMENT = 600  # The standard allows 255 continuation lines.


def _bounds(shape: tuple[int, ...]) -> str:
    return f"({', '.join(f'0:{size - 1}' for size in reversed(shape))})" if shape else ""


def _continued(line: str) -> str:
    margin = " " * (len(line) - len(line.lstrip()) + 4)
    parts = textwrap.wrap(
        line, _LINE_WIDTH, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
    )
    return " &\n".join(parts)


class Fortran(Printer):
    SUFFIXES = (".f90", ".f95", ".f03", ".f08")
    COMMENT_FORMAT = "! {}"
    SPELLINGS: ClassVar = {
        "assign": "{0} = {1}",
        "for": "do {0} = 0, {1} - 1",
        "for_in_steps": "do {0} = {1}, {2} - 1, {3}",
        "end_for": "end do",
        "if": "if ({0}) then",
        "else": "else",
        "end_if": "end if",
        "call": "call {0}({1})",
        "return": "answer = {0}",
        "choose": "merge({1}, {2}, {0})",
        "min": "min({0}, {1})",
        "max": "max({0}, {1})",
        "abs": "abs({0})",
        "copysign": "sign({0}, {1})",
        "log1p": "asinh({0} * (2 + {0}) / (2 + 2 * {0}))",
        "square_roots": "{1} = sqrt({0})",
        "int": "int({0}, int32)",
        "float": "real({0}, real64)",
        "widen": "int({0}, int64)",
        "bits": "transfer({0}, 0_int64)",
        "from_bits": "transfer({0}, {name}_zero)",
        "LShift": "shiftl({0}, {1})",
        "RShift": "shiftr({0}, {1})",
    }

    def real(self, number: float) -> str:
        return f"{number!r}_real64"

    def element(self, array: str, indices: list[str]) -> str:
        return f"{array}({', '.join(reversed(indices))})"

    def usage(self) -> list[str]:
        name, d, k = self.name, self.program.constants["D"], self.program.constants["K"]
        return [
            f"use {name}_model",
            f"y = {name}(x)" if k == 1 else f"call {name}(x, out)",
            f"  The {'value' if k == 1 else f'{k} outputs'} at the point x({d}). Reals are real64.",
            f"call {name}_gradient(x, out)",
            f"  The derivatives at x, to out({d}{'' if k == 1 else f', {k}'}).",
            f"call {name}_batch(n, x, out)",
            f"  The values at the points x({d}, n), to out({'' if k == 1 else f'{k}, '}n).",
            f"misses = {name}_check()",
            "  How many stored results of the model this build misses. It should be 0.",
            "",
            "For speed: gfortran -O3 -march=native -c FILE.",
        ]

    def _data(self, name: str, table: Array) -> Iterator[str]:
        for outer in np.ndindex(table.shape[:-1]):
            for start in range(0, table.shape[-1], _NUMBERS_PER_STATEMENT):
                numbers = table[outer][start : start + _NUMBERS_PER_STATEMENT]
                section = [*map(str, outer), f"{start}:{start + len(numbers) - 1}"]
                yield f"data {self.element(name, section)} / &"
                yield from (f"  {line} &" for line in self.number_lines(numbers))
                yield "/"

    def _argument(self, argument: Variable) -> str:
        intent = "out" if argument.kind == "Out" else "in"
        bounds = "" if argument.kind == "Count" else _bounds(argument.shape) or "(0:*)"
        return f"{_INTERFACE_TYPES[argument.kind]}, intent({intent}) :: {argument.name}{bounds}"

    def _routine(self, routine: Routine) -> Iterator[str]:
        kind, name = "function" if routine.result else "subroutine", self.global_name(routine.name)
        arguments = ", ".join(argument.name for argument in routine.arguments)
        result = " result(answer)" if routine.result else ""
        # Without "recursive", large local arrays would be shared between threads.
        yield f"pure recursive {kind} {name}({arguments}){result}"
        yield from indented(map(self._argument, routine.arguments))
        if routine.result:
            yield f"  {_INTERFACE_TYPES[routine.result]} :: answer"
        for variable in routine.locals:
            yield f"  {_TYPES[variable.kind]} :: {variable.name}{_bounds(variable.shape)}"
        yield from self.body(routine)
        yield f"end {kind} {name}"

    def file(self, preface: list[str]) -> Iterator[str]:
        program = self.program
        yield from (f"! {line}".rstrip() for line in preface)
        yield f"module {self.name}_model"
        yield "  use, intrinsic :: iso_fortran_env, only: int32, int64, real64"
        yield from ["  implicit none", "  private"]
        yield "  ! A static assertion: flags that change real64 itself would break the transfers."
        yield "  real(merge(real64, -1, storage_size(0.0_real64) == 64)), parameter :: &"
        yield f"    {self.name}_zero = 0"
        yield from (f"  public :: {self.global_name(routine.name)}" for routine in program.routines)
        for name, table in program.tables.items():
            yield f"\n  real(real64), save :: {self.global_name(name)}{_bounds(table.shape)}"
            yield from indented(self._data(self.global_name(name), table))
        yield "\ncontains"
        for routine in program.routines:
            yield from ["", *map(_continued, indented(self._routine(routine)))]
        yield f"\nend module {self.name}_model"
