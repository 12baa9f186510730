"""Prints a program as C99, which is also C++."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from .._arrays import Array
from .printer import Printer, indented
from .program import Routine

_TYPES = {
    "Real": "double ", "In": "const double *", "Out": "double *",
    "Count": "int ", "Index": "size_t ", "Bits": "unsigned long long ",
}  # fmt: skip

_INCLUDES = """\
#include <stddef.h>

/* GCC and Clang need no header of the C library, whose identifiers could collide with ours. */
#ifdef __GNUC__
#define {name}_libc(function) __builtin_##function
#else
#define {name}_libc(function) function
#include <math.h>
#include <string.h>
#if defined(__AVX__) || defined(__SSE2__)
#include <immintrin.h>
#endif
#endif"""

_HELPERS = {
    "bits": """
static unsigned long long {name}_bits(double number) {{
  unsigned long long bits;
  {name}_libc(memcpy)(&bits, &number, sizeof bits);
  return bits;
}}""",
    "from_bits": """
static double {name}_from_bits(unsigned long long bits) {{
  double number;
  {name}_libc(memcpy)(&number, &bits, sizeof number);
  return number;
}}""",
    "square_roots": """
/* Compilers do not vectorize sqrt while it has to set errno. */
static void {name}_square_roots(const double *u, double *t) {{
  size_t i;
#if defined(__GNUC__) && defined(__AVX__)
  typedef double pack_t __attribute__((__vector_size__(32), __aligned__(8), __may_alias__));
  for (i = 0; i < {lanes}; i += 4)
    __asm__("vsqrtpd %0, %0" : "=x"(*(pack_t *)(t + i)) : "0"(*(const pack_t *)(u + i)));
#elif defined(__GNUC__) && defined(__SSE2__)
  typedef double pack_t __attribute__((__vector_size__(16), __aligned__(8), __may_alias__));
  for (i = 0; i < {lanes}; i += 2)
    __asm__("sqrtpd %0, %0" : "=x"(*(pack_t *)(t + i)) : "0"(*(const pack_t *)(u + i)));
#elif defined(__AVX__)
  for (i = 0; i < {lanes}; i += 4) _mm256_storeu_pd(t + i, _mm256_sqrt_pd(_mm256_loadu_pd(u + i)));
#elif defined(__SSE2__)
  for (i = 0; i < {lanes}; i += 2) _mm_storeu_pd(t + i, _mm_sqrt_pd(_mm_loadu_pd(u + i)));
#else
  for (i = 0; i < {lanes}; i++) t[i] = {name}_libc(sqrt)(u[i]);
#endif
}}""",
}


def _brackets(sizes: Iterable[object]) -> str:
    return "".join(f"[{size}]" for size in sizes)


class C(Printer):
    SUFFIXES = (".c", ".cpp")
    COMMENT_FORMAT = "/* {} */"
    SPELLINGS: ClassVar = {
        "assign": "{0} = {1};",
        "for": "for ({0} = 0; {0} < {1}; {0}++) {{",
        "for_in_steps": "for ({0} = {1}; {0} < {2}; {0} += {3}) {{",
        "end_for": "}}",
        "if": "if ({0}) {{",
        "else": "}} else {{",
        "end_if": "}}",
        "call": "{0}({1});",
        "return": "return {0};",
        "choose": "(({0}) ? {1} : {2})",
        "min": "({0} < {1} ? {0} : {1})",
        "max": "({0} > {1} ? {0} : {1})",
        "abs": "{name}_libc(fabs)({0})",
        "copysign": "{name}_libc(copysign)({0}, {1})",
        "log1p": "{name}_libc(log1p)({0})",
        "square_roots": "{name}_square_roots({0}, {1});",
        "int": "(int){0}",
        "float": "(double){0}",
        "widen": "(unsigned long long){0}",
        "bits": "{name}_bits({0})",
        "from_bits": "{name}_from_bits({0})",
        "LShift": "({0} << {1})",
        "RShift": "({0} >> {1})",
    }

    def real(self, number: float) -> str:
        return repr(number)

    def element(self, array: str, indices: list[str]) -> str:
        return array + _brackets(indices)

    def _signature(self, routine: Routine) -> str:
        types = _TYPES | {"Count": "size_t "}
        arguments = ", ".join(
            types[argument.kind] + argument.name for argument in routine.arguments
        )
        result = _TYPES[routine.result] if routine.result else "void "
        return f"{result}{self.global_name(routine.name)}({arguments or 'void'})"

    def usage(self) -> list[str]:
        d, k = self.program.constants["D"], self.program.constants["K"]
        signatures = {routine.name: self._signature(routine) for routine in self.program.routines}
        return [
            f"{signatures['value']};",
            f"  The {'value' if k == 1 else f'{k} outputs'} at the point x[{d}].",
            f"{signatures['gradient']};",
            f"  The derivatives at x, to out{_brackets((d,) if k == 1 else (k, d))}.",
            f"{signatures['batch']};",
            f"  The values at the points x[n][{d}], to out[n]{'' if k == 1 else f'[{k}]'}.",
            f"{signatures['check']};",
            "  How many stored results of the model this build misses. It should be 0.",
            "",
            "For speed: cc -O3 -march=native -c FILE. Link with -lm.",
        ]

    def _initializer(self, table: Array) -> Iterator[str]:
        if table.ndim == 1:
            yield from self.number_lines(table)
        else:
            for part in table:
                yield "{"
                yield from indented(self._initializer(part))
                yield "},"

    def file(self, preface: list[str]) -> Iterator[str]:
        yield from ["/*", *(f" * {line}".rstrip() for line in preface), " */"]
        yield _INCLUDES.format(name=self.name)
        yield from ["", "#ifdef __cplusplus", 'extern "C" {', "#endif"]
        yield from (self._signature(routine) + ";" for routine in self.program.routines)
        yield from ["#ifdef __cplusplus", "}", "#endif"]
        for call, helper in _HELPERS.items():
            if call in self.program.names:
                yield helper.format(name=self.name, lanes=self.program.constants["LANES"])
        for name, table in self.program.tables.items():
            yield f"\nstatic const double {self.global_name(name)}{_brackets(table.shape)} = {{"
            yield from indented(self._initializer(table))
            yield "};"
        for routine in self.program.routines:
            yield f"\n{self._signature(routine)} {{"
            yield from (f"  {_TYPES[v.kind]}{v.name}{_brackets(v.shape)};" for v in routine.locals)
            yield from self.body(routine)
            yield "}"
