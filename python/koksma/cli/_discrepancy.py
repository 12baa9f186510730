"""Measure how evenly the rows of a table represent the inputs, beside random points."""

import argparse
from dataclasses import asdict

from .._digits import json_number
from .._evenness.kinds import KINDS
from .._evenness.measures import compare_with_random
from .._inputs import Inputs
from .._progress import progress_bar
from ._inputs_file import read_inputs
from ._options import KERNELS, add_lengths_argument, add_table_arguments, named_kernel, numbers
from ._output import print_report
from ._roles import select_measurements
from ._tables.files import open_table

EXAMPLES = """\
examples:
  koksma discrepancy runs.csv --inputs inputs.toml
  koksma discrepancy unit_points.csv --kind centered --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a table with one point per row, or - for standard input")
    add("--inputs", metavar="TOML", help="the distribution of the inputs; default: the unit cube")
    add(
        "--kind",
        choices=[*KINDS, *KERNELS],
        type=str.lower,
        default="anchored",
        metavar="KIND",
        help=f"{', '.join([*KINDS, *KERNELS])}; default: anchored",
    )
    add("--anchor", type=numbers, default=1.0, metavar="A,...", help="in [0, 1]; default: 1")
    add("--importance", type=numbers, default=1.0, metavar="G,...", help="of each axis; default: 1")
    add_lengths_argument(parser)
    add("--weights", metavar="NAME", help="the column of weights; default: equal ones")
    add("--confidence", type=float, default=0.95, metavar="P", help="of the sampling allowance")
    add("--json", action="store_true", help="print the report as JSON")
    add_table_arguments(parser)


def run(options: argparse.Namespace) -> None:
    kind = named_kernel(options.kind if options.kind in KERNELS else None, options.lengths)
    with progress_bar() as progress, open_table(options.data, options, progress) as table:
        weight_names = [options.weights] if options.weights else []
        retained = table.list_columns(options.ignore + weight_names)
        if options.inputs:
            inputs = read_inputs(options.inputs, options)
        else:
            retained = select_measurements(table, retained)
            inputs = Inputs.unit_cube(len(retained))
        columns = table.match(inputs.names, inputs.dimension, retained)
        rows = table.read(columns, table.find(weight_names))
        points, weights = rows.groups
        remedy = None if options.inputs else "Give the range of each input with --inputs."
        table.require_inside(inputs, columns, rows, remedy)
        progress(0, "Summing over pairs")
        comparison = compare_with_random(
            points,
            inputs.as_argument(),
            kind=kind or options.kind,
            anchor=options.anchor,
            importance=options.importance,
            weights=weights if weight_names else None,
            confidence=options.confidence,
        )
    data = {name: json_number(value) for name, value in asdict(comparison).items()}
    print_report(options, data, comparison)
