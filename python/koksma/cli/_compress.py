"""Replace a model by one with fewer terms, and prove how far apart they are at any point."""

import argparse

import numpy as np

from .. import _model_file
from .._compressing.compress import compress
from .._model import load
from ._guards import MODEL
from ._options import add_force_argument, numbers, whole_number
from ._output import open_output, print_report, saved_note

EXAMPLES = """\
examples:
  koksma compress model.npz --tol 0.01 -o small.npz
  koksma compress model.npz -n 100 --method herding --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from koksma fit -o")
    size = parser.add_mutually_exclusive_group(required=True).add_argument
    size("-n", "--n", "--terms", type=int, metavar="N", help="the most terms to keep")
    size("--tol", type=numbers, metavar="E,...", help="the largest error, in each target's units")
    add("-o", "--output", metavar="MODEL", help="save the smaller model to this file")
    text = "save the training X and y too, which predict --std and design --model need"
    add("--include-training-rows", action="store_true", help=text)
    add_force_argument(parser)
    methods = ["orthogonal", "herding", "sample"]
    add("--method", choices=methods, default=methods[0], help="default: orthogonal, the shortest")
    text = "gaussians needs --method sample and a Matérn or Bessel kernel"
    add("--atoms", choices=["translates", "gaussians"], default="translates", help=text)
    add("--confidence", type=float, default=0.95, metavar="P", help="of a sample; default: 0.95")
    add("--seed", type=whole_number, help="makes a sample repeatable")
    add("--json", action="store_true", help="print the report as JSON")


def run(options: argparse.Namespace) -> None:
    model = load(options.model)
    with open_output(options.output, MODEL, options.force) as file:
        result = compress(
            model,
            n=options.n,
            tol=options.tol,
            method=options.method,
            atoms=options.atoms,
            confidence=options.confidence,
            rng=options.seed,
        )
        if options.output:
            _model_file.write(
                result.model._contents, file, include_training_rows=options.include_training_rows
            )
    data = {
        "model": options.output,
        "terms": len(result.model.centers),
        "original_terms": result.original_terms,
        "error": np.asarray(result.error).tolist(),
        "observed": np.asarray(result.observed).tolist(),
        "assumptions": list(result.assumptions),
    }
    print_report(options, data, f"{result}\n{saved_note(options.output)}")
