"""Fit a model to a table with one run per row, and report how wrong it can be."""

import argparse
import contextlib
import math

from .. import _model_file
from .._arrays import as_confidence, find_columns
from .._certifying.certify import certify
from .._fitting.constraints import Bounds, Constraint, Monotone
from .._fitting.fit import fit
from .._fitting.solvers import Greedy, Tikhonov
from .._outputs import per_output
from .._progress import part_of, progress_bar
from .._summary import as_text
from ._guards import MODEL
from ._inputs_file import read_inputs
from ._options import (
    KERNELS,
    add_force_argument,
    add_lengths_argument,
    add_table_arguments,
    named_kernel,
    number_or_text,
    numbers,
)
from ._output import open_output, print_report, saved_note
from ._report_file import report_file
from ._runs import read_runs

EXAMPLES = """\
examples:
  koksma fit runs.csv -o model.npz --report report.html
  koksma fit runs.xlsx --target lift --target drag --ignore mesh --noise 0.01"""


def _rank(text: str) -> int | str:
    if text != "full" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor full")
    return text if text == "full" else int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a table of runs, or - for standard input")
    add("-o", "--output", metavar="MODEL", help="save the model to this file")
    add("--report", metavar="HTML", help="write the certificate and plots to this page")
    add("--json", action="store_true", help="print the report as JSON")
    add_force_argument(parser)

    add = parser.add_argument_group("the columns").add_argument
    add("--target", action="append", metavar="NAME", help="an output; default: the last column")
    add("--use", action="append", metavar="NAME", help="an input; default: every other column")
    add("--inputs", metavar="TOML", help="their names and distribution, to measure the error there")
    text = "a standard deviation, a column, or varying; default: estimate it"
    add("--noise", metavar="SD", help=text)
    add("--drop-missing", action="store_true", help="leave out rows with an empty or NaN cell")

    group = parser.add_argument_group("the model", "By default all of this is found from the data.")
    add = group.add_argument
    add("--kernel", choices=KERNELS, type=str.lower, help="default: the most likely")
    add_lengths_argument(group)
    add("--solver", choices=["tikhonov", "greedy"], default="tikhonov", help="default: tikhonov")
    add("--alpha", metavar="RULE", help="likelihood (the default), gcv, discrepancy or a number")
    add("--rank", type=_rank, metavar="N", help="the number of centers, or full; default: by size")
    add("--atoms", choices=["translates", "gaussians", "sigmoids"], help="of the greedy solver")
    add("--size", type=int, metavar="N", help="the most atoms for the greedy solver")

    add = parser.add_argument_group("what you know of the function").add_argument
    add("--min", type=float, default=-math.inf, metavar="Y", help="the target is never below this")
    add("--max", type=float, default=math.inf, metavar="Y", help="the target is never above this")
    for direction in ("increasing", "decreasing"):
        text = f"the target is {direction} in this input"
        add(f"--{direction}", action="append", default=[], metavar="NAME", help=text)
    add("--norm", type=numbers, metavar="R,...", help="a bound on its kernel norm, for each target")
    add("--confidence", type=float, default=0.95, metavar="P", help="of the bounds; default: 0.95")
    add_table_arguments(parser)


def _solver(options: argparse.Namespace) -> Tikhonov | Greedy:
    if options.solver == "greedy" and options.alpha is None and options.rank is None:
        return Greedy(atoms=options.atoms or "translates", size=options.size)
    if options.solver == "greedy" or options.atoms or options.size is not None:
        raise ValueError(
            "--alpha and --rank belong to --solver tikhonov, and --atoms and --size to greedy."
        )
    return Tikhonov(number_or_text(options.alpha or "likelihood"), rank=options.rank)


def _constraints(options: argparse.Namespace, names: list[str]) -> list[Constraint]:
    constraints: list[Constraint] = [
        Monotone(j, increasing)
        for requested, increasing in ((options.increasing, True), (options.decreasing, False))
        for j in find_columns(requested, names, "The table of inputs")
    ]
    is_bounded = (options.min, options.max) != (-math.inf, math.inf)
    return [*constraints, Bounds(options.min, options.max)] if is_bounded else constraints


def run(options: argparse.Namespace) -> None:
    solver, kernel = _solver(options), named_kernel(options.kernel, options.lengths)
    confidence = as_confidence(options.confidence)
    with (
        report_file(options.report, options.force) as write_page,
        progress_bar() as progress,
        contextlib.ExitStack() as saving,
    ):
        stated = read_inputs(options.inputs, options) if options.inputs else None
        file = saving.enter_context(open_output(options.output, MODEL, options.force))
        runs = read_runs(options, (stated and stated.names) or (), part_of(progress, 0, 0.1))
        per_output(options.norm, "norm", len(runs.targets))
        with runs.conflicts_by_position():
            model = fit(
                *runs.arguments,
                inputs=stated.as_argument() if stated else None,
                noise=runs.noise,
                kernel=kernel,
                solver=solver,
                constraints=_constraints(options, runs.inputs),
                progress=part_of(progress, 0.1, 0.7),
            )
        if options.output:
            _model_file.write(model._contents, file)
        saving.close()  # A long fit is kept, even if its report fails or is interrupted.
        certificate = certify(
            model,
            *runs.arguments,
            norm=options.norm,
            noise=runs.stated_noise,
            confidence=confidence,
            progress=part_of(progress, 0.7, 0.85),
        )
        data = runs.describe(model, certificate)
        write_page(model, runs, certificate, data, part_of(progress, 0.85, 1))
    saved = saved_note(options.output)
    print_report(
        options, {"model": options.output, **data}, f"{as_text(data, [*certificate])}\n\n{saved}"
    )
