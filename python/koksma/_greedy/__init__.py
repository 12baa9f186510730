"""Greedy approximation: short sums of atoms whose weights have a bounded total size."""

from dataclasses import replace

import numpy as np

from .._arrays import Array, frozen
from .._contents import Contents
from .._fitting.rows import Rows
from .._fitting.solvers import Greedy
from .._machine import one_blas_thread
from .._progress import Progress
from .corrective import fit_corrective
from .dictionaries import make_dictionary
from .problem import Problem
from .relaxed import fit_relaxed


def fit_greedy(
    reference: Contents, rows: Rows, solver: Greedy, report: Progress, margins: Array
) -> Contents:
    """`reference` supplies the kernel and the posterior, and `rows` must have their noise.

    The corrective step aims at each output's margin times its usual residual.
    """
    dictionary = make_dictionary(solver.atoms, reference.kernel, rows.sites.points)
    run = fit_relaxed if solver.step == "relaxed" else fit_corrective
    with one_blas_thread():
        sums = [
            run(Problem.of(rows, k, dictionary, margin), solver, report)
            for k, margin in enumerate(margins)
        ]
    # Each output has its own atoms, and gives the others' a weight of zero.
    owners = np.repeat(np.arange(len(sums)), [len(found.weights) for found in sums])
    weights = np.concatenate([found.weights for found in sums])
    parameters, d = (
        dictionary.in_user_units(np.vstack([found.atoms for found in sums])),
        rows.X.shape[1],
    )
    return replace(
        reference,
        kernel=dictionary.atoms,
        centers=frozen(parameters[:, :d]),
        shapes=frozen(parameters[:, d:]) if parameters.shape[1] > d else None,
        weights=frozen(weights[:, None] * (owners[:, None] == np.arange(len(sums)))),
        offsets=frozen([found.offset for found in sums]),
        histories=tuple(found.history for found in sums),
    )
