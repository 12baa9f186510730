"""Writes a model as C or Fortran source.

`routines` and `forms` hold the logic once, in a small subset of Python. `constants` fills it in for
a model, and `c` and `fortran` print the result.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .._atomic import FilePath, replacing
from .c import C
from .checksum import append_checksum
from .constants import constants_of
from .forms import routines_for
from .fortran import Fortran
from .names import function_name
from .preface import preface
from .printer import Printer
from .program import Program

if TYPE_CHECKING:
    from .._model import Model

_PRINTERS: dict[str, type[Printer]] = {"c": C, "fortran": Fortran}


def _printer_for(path: FilePath, language: str | None) -> type[Printer]:
    if language is not None:
        if str(language).lower() not in _PRINTERS:
            raise ValueError(f"language is {language!r}. Pass 'c' or 'fortran'.")
        return _PRINTERS[language.lower()]
    for printer in _PRINTERS.values():
        if Path(path).suffix.lower() in printer.SUFFIXES:
            return printer
    raise ValueError(
        f"The name {os.fspath(path)!r} does not tell the language. "
        "End it in .c or .f90, or give the language: 'c' or 'fortran'."
    )


def export(model: "Model", path: FilePath, name: str | None, language: str | None) -> str:
    printer_class, name = _printer_for(path, language), function_name(path, name)
    constants = constants_of(model)
    printer = printer_class(name, Program(routines_for(model._contents), constants))
    lines = printer.file(preface(model, name, printer.usage()))
    with replacing(path) as file:
        encoded = (line.encode("ascii") + b"\n" for line in lines)
        file.writelines(append_checksum(encoded, printer.COMMENT_FORMAT))
    return name
