"""Write a table again as CSV, with a model's prediction for each row in the last column."""

import argparse

import numpy as np

from .._model import load
from .._progress import progress_bar, quiet
from ._domain_check import DomainCheck
from ._extend import NewColumns, open_extended_table
from ._options import (
    add_force_argument,
    add_table_arguments,
    require_model_first,
    require_training_rows,
)

EXAMPLES = """\
examples:
  koksma predict model.npz new.csv --std -o predicted.csv
  simulate_inputs | koksma predict model.npz -"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from koksma fit -o")
    add("data", metavar="DATA", help="a table with the model's inputs, or - for standard input")
    add("-o", "--output", metavar="FILE", help="write here instead of to standard output")
    add_force_argument(parser)
    add("--std", action="store_true", help="add the estimated standard deviation, without noise")
    text = "what to do about rows outside the model's domain; default: count"
    add("--outside", choices=["count", "mark", "refuse"], default="count", help=text)
    add("--json", action="store_true", help="write only the new columns, as JSON")
    add_table_arguments(parser)


def run(options: argparse.Namespace) -> None:
    require_model_first(options)
    model = load(options.model)
    if options.std:
        require_training_rows(model, options.model, "--std")
        new = NewColumns(
            ["std", "predicted"], lambda X: np.column_stack(model.predict(X, True)[::-1])
        )
    else:
        new = NewColumns(["predicted"], lambda X: np.column_stack([model.predict(X)]))
    domain = DomainCheck(model._contents, options.outside)
    with (
        open_extended_table(options.data, model, options) as (table, file),
        progress_bar(quiet if file.isatty() else None) as progress,  # A bar would garble the rows.
    ):
        table.write(file, new, progress, domain, options.json)
    domain.print_count()
