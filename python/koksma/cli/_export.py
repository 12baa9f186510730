"""Write a model as one C99 or Fortran file that needs no library."""

import argparse

from .._export.checksum import has_valid_checksum
from .._model import load
from ._guards import OutputKind, require_replaceable
from ._options import add_force_argument
from ._terminal import printable

EXAMPLES = """\
examples:
  koksma export model.npz flow.c      defines flow, flow_gradient, flow_batch and flow_check
  koksma export model.npz flow.f90    defines the same in the module flow_model"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from koksma fit -o or koksma compress -o")
    add("output", metavar="FILE", help="the source file to write, such as flow.c or flow.f90")
    add("--name", help="of the function; default: from the file's name")
    add("--language", choices=["c", "fortran"], type=str.lower, help="default: from the suffix")
    add_force_argument(parser)


def run(options: argparse.Namespace) -> None:
    model = load(options.model)
    kind = OutputKind("unedited code from koksma", has_valid_checksum)
    require_replaceable(options.output, kind, options.force)
    name = model.export(options.output, name=options.name, language=options.language)
    print(
        printable(
            f"Wrote {name}, {name}_gradient, {name}_batch and {name}_check to {options.output}."
        )
    )
