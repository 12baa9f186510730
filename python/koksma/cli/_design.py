"""Write a table of points at which to run the simulation."""

import argparse

from .._evenness.designs import design
from .._model import load
from .._progress import progress_bar
from ._guards import is_pipe, make_design_kind, make_unread_design_kind, require_replaceable
from ._inputs_file import read_inputs
from ._options import add_force_argument, add_table_arguments, require_training_rows, whole_number
from ._output import open_output, write_header, write_rows
from ._tables.cells import NumberCells
from ._tables.files import open_table

EXAMPLES = """\
examples:
  koksma design 200 inputs.toml -o runs.csv
  koksma design 20 inputs.toml --model model.npz -o more_runs.csv

inputs.toml has one line for each input:
  length = [1120, 1680]
  radius = { distribution = "norm", loc = 0.10, scale = 0.016 }"""

_ROWS_AT_ONCE = 2**17


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("n", type=int, metavar="N", help="the number of new runs")
    add("inputs", metavar="INPUTS", help="a TOML file with the range or distribution of each input")
    add("-o", "--output", metavar="FILE", help="write here instead of to standard output")
    add_force_argument(parser)
    add("--existing", metavar="DATA", help="a table of earlier runs, whose gaps the new ones fill")
    add("--model", metavar="MODEL", help="choose the runs that teach this model most")
    add("--seed", type=whole_number, help="makes the design repeatable")
    add_table_arguments(parser)


def run(options: argparse.Namespace) -> None:
    inputs, existing = read_inputs(options.inputs, options), None
    with open_output(options.output, make_design_kind(inputs.names or ()), options.force) as file:
        with progress_bar() as progress:
            if options.existing:
                with open_table(options.existing, options, progress) as table:
                    retained = table.list_columns(options.ignore)
                    columns = table.match(inputs.names, inputs.dimension, retained)
                    numbers = table.read(columns)
                [existing] = numbers.groups
                if options.output and is_pipe(options.existing):
                    kind = make_unread_design_kind(existing)
                    require_replaceable(options.output, kind, options.force)
                if not options.model:
                    table.require_inside(inputs, columns, numbers)
            model = load(options.model) if options.model else None
            if model:
                require_training_rows(model, options.model, "--model")
            progress(0, "Choosing the runs")
            points = design(
                options.n, inputs.as_argument(), existing=existing, model=model, rng=options.seed
            )
        write_header(file, inputs.names or ())
        for start in range(0, len(points), _ROWS_AT_ONCE):
            write_rows(file, [*map(NumberCells, points[start : start + _ROWS_AT_ONCE].T)])
