"""Estimate the error of a saved model, and bound it under the assumptions that you state."""

import argparse
import contextlib
import textwrap
from typing import Any

import numpy as np

from .._arrays import Frame, as_confidence
from .._certifying.certify import certify
from .._model import Model, load
from .._outputs import per_output
from .._progress import part_of, progress_bar
from ._extend import NewColumns, open_extended_table
from ._inputs_file import read_inputs
from ._options import (
    KERNELS,
    add_force_argument,
    add_lengths_argument,
    add_table_arguments,
    named_kernel,
    numbers,
    require_model_first,
    whole_number,
)
from ._output import print_report
from ._report_file import report_file
from ._runs import Runs, read_runs_of

EXAMPLES = """\
examples:
  koksma certify model.npz runs.csv --norm 60 --noise 0.002
  koksma certify model.npz runs.csv --validation other_runs.csv
  koksma certify model.npz runs.csv --runs-for 0.001
  koksma certify model.npz runs.csv --norm 60 --band new.csv -o bands.csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from koksma fit -o or koksma compress -o")
    add("data", metavar="DATA", help="the runs that it was fitted to, or - for standard input")
    add("--target", action="append", metavar="NAME", help="an output; default: the model's")
    add("--drop-missing", action="store_true", help="leave out rows with an empty or NaN cell")

    group = parser.add_argument_group(
        "what you state", "A proven bound needs the norm and the noise."
    )
    add = group.add_argument
    add("--norm", type=numbers, metavar="R,...", help="a bound on each function's kernel norm")
    add("--noise", metavar="SD", help="a standard deviation or a column; default: the model's")
    add("--kernel", choices=KERNELS, type=str.lower, help="of the norm; default: the model's")
    add_lengths_argument(group)
    add("--inputs", metavar="TOML", help="where to measure the error; default: the model's")
    add("--validation", metavar="DATA", help="independent runs that were not fitted")
    text = "no new run is further than this from its prediction"
    add("--residual-range", type=numbers, metavar="B,...", help=text)
    add("--confidence", type=float, default=0.95, metavar="P", help="of the bounds; default: 0.95")
    add("--seed", type=whole_number, default=0, help="for the draws from the inputs; default: 0")

    group = parser.add_argument_group("what to write")
    add = group.add_argument
    add("--runs-for", type=numbers, metavar="E,...", help="estimate the runs that this error needs")
    add("--band", metavar="DATA", help="bound the error at each row of this table; needs -o")
    add("-o", "--output", metavar="FILE", help="the CSV file for --band")
    add("--report", metavar="HTML", help="write the certificate and plots to this page")
    add("--json", action="store_true", help="print the certificate as JSON")
    add_force_argument(group)
    add_table_arguments(parser)


def _check(options: argparse.Namespace, outputs: int) -> None:
    """Refuse before the work what would be refused after it."""
    if (options.band is None) != (options.output is None):
        raise ValueError("--band and -o go together: the points, and the file for their bounds.")
    if options.band and options.norm is None:
        raise ValueError("--band rests on a norm. State one with --norm.")
    if options.noise == "varying":
        raise ValueError("--noise varying belongs to fit. Leave it out to use the model's noise.")
    if 0 in per_output(options.runs_for, "--runs-for", outputs):
        raise ValueError("--runs-for is 0, which no number of runs reaches. Pass a positive error.")
    per_output(options.norm, "--norm", outputs)
    as_confidence(options.confidence)


def _in_model_terms(model: Model, runs: Runs) -> tuple[Any, Any]:
    """The columns are in the model's order already, whatever the table calls them."""
    return runs.X, Frame(runs.y, model.targets) if model.targets else runs.y


def run(options: argparse.Namespace) -> None:
    require_model_first(options)
    model, kernel = load(options.model), named_kernel(options.kernel, options.lengths)
    _check(options, model._contents.outputs)
    with (
        report_file(options.report, options.force) as write_page,
        progress_bar() as progress,
        contextlib.ExitStack() as stack,
    ):
        inputs = read_inputs(options.inputs, options).as_argument() if options.inputs else None
        if options.band:
            opened = open_extended_table(options.band, model, options, is_main=False)
            band_table, band_file = stack.enter_context(opened)
        runs = read_runs_of(model, options.data, options, part_of(progress, 0, 0.1))
        validation: Any = None
        if options.validation:
            other = read_runs_of(
                model, options.validation, options, part_of(progress, 0.1, 0.2), False
            )
            validation = _in_model_terms(model, other)
            validation += (other.noise,) if np.ndim(other.noise) else ()
        with runs.conflicts_by_position():
            certificate = certify(
                model,
                *_in_model_terms(model, runs),
                norm=options.norm,
                noise=runs.noise,
                inputs=inputs,
                kernel=kernel,
                validation=validation,
                residual_range=options.residual_range,
                confidence=options.confidence,
                rng=options.seed,
                progress=part_of(progress, 0.2, 0.6),
            )
        data, text = certificate.to_dict(), str(certificate)
        if options.runs_for is not None:
            forecast = certificate.runs_needed(options.runs_for)
            data["runs_needed"], text = (
                forecast.runs,
                f"{text}\n\n{textwrap.fill(str(forecast), 80)}",
            )
        if options.band:
            new = NewColumns(
                ["band", "predicted"],
                lambda X: np.column_stack([certificate.band(X), model.predict(X)]),
            )
            band_table.write(band_file, new, part_of(progress, 0.6, 0.8))
        if options.report:
            facts = runs.describe(model, certificate)
            write_page(model, runs, certificate, facts, part_of(progress, 0.8, 1))
    print_report(options, data, text)
