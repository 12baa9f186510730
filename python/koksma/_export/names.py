"""Turns a file's name into an identifier that is safe in C, C++ and Fortran alike."""

import ctypes
import re
import unicodedata
from pathlib import Path

from .._atomic import FilePath

LONGEST_NAME = 40  # Fortran allows 63 characters, with the suffixes.

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
_C_MACROS_AND_OTHERS = """
    alloca assert atexit complex errno fpclassify isfinite isgreater isgreaterequal isless
    islessequal islessgreater isnormal isunordered linux main math_errhandling offsetof pow10
    signbit std uint ulong unix ushort
"""
_USED_IN_FORTRAN = """
    abs answer asinh int32 int64 iso_fortran_env max merge min out real real64 shiftl shiftr sign
    sqrt storage_size transfer x
"""
_TAKEN = {*_KEYWORDS.split(), *_C_MACROS_AND_OTHERS.split(), *_USED_IN_FORTRAN.split()}
_HEADER_NAMES = r"(FP|M|MATH|HUGE|EXIT)_\w+|[A-Z0-9_]+_M(AX|IN)|NAN|INFINITY|NULL|\w+_t"


def _is_taken(name: str) -> bool:
    """A function named like one of the C library's, such as `pipe`, would replace it."""
    return (
        name.lower() in _TAKEN
        or re.fullmatch(_HEADER_NAMES, name) is not None
        or hasattr(ctypes.CDLL(None), name)
    )


def function_name(path: FilePath, name: str | None) -> str:
    """Return `name` if it is fit for use, or without one a name made from the file's."""
    if name is None:
        plain = unicodedata.normalize("NFKD", Path(path).stem).encode("ascii", "ignore").decode()
        name = "_".join(re.findall("[A-Za-z0-9]+", plain)) or "surrogate"
        name = f"f_{name}" if name[0].isdigit() else name
        name = name[:LONGEST_NAME].rstrip("_")
        return f"{name[: LONGEST_NAME - 3]}_fit".lower() if _is_taken(name) else name
    if not isinstance(name, str):
        raise TypeError(f"name is {name!r:.60}. Pass a string.")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or len(name) > LONGEST_NAME:
        raise ValueError(
            f"name is {name!r:.60}. Use up to {LONGEST_NAME} ASCII letters, digits and "
            "underscores, starting with a letter."
        )
    if _is_taken(name):
        raise ValueError(f"name is {name!r}, which C or Fortran already uses. Choose another.")
    return name
