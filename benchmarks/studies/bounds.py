"""How often the bounds fail on functions of known norm, and how tight they are."""

import itertools
import math
import warnings
from collections import defaultdict

import numpy as np

import koksma
from known_functions import trial, typical_fit
from timing import row, table

TRIALS = 2016


def failures(seeds: range) -> None:
    ratios: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for seed in seeds:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            found = trial(seed)
        is_certain = found.noise in ("exact", "conspiring")
        ratios["Not refuted", is_certain].append(math.inf if found.certificate.norm is None else 0)
        if found.certificate.norm is not None:
            ratios["Band", is_certain].append(found.band_ratio)
        for bound, ratio in zip(found.certificate.bounds, found.ratios, strict=True):
            ratios[bound.name, bound.confidence == 1].append(ratio)
    table(
        f"Failures in {len(seeds):,} trials at the true norm and noise",
        "Statement", "Allowed", "Trials", "Failures", "Largest error over bound",
    )  # fmt: skip
    for (name, is_certain), values in sorted(ratios.items()):
        largest = "" if name == "Not refuted" else f"{max(values):.4f}"
        failed = sum(value > 1 for value in values)
        row(name, "0" if is_certain else "5%", f"{len(values):,}", failed, largest)


def tightness() -> None:
    dimensions, found = (2, 4, 8), []
    table(
        "Bound over true error, for a stated norm of 1.05 / 2 times the true one",
        "Kernel, N", *(f"d = {d}" for d in dimensions),
    )  # fmt: skip
    for nu, n in itertools.product((math.inf, 2.5), (200, 1000)):
        for d in dimensions:
            fits = (typical_fit(nu, n, d, seed) for seed in range(5))
            ratios = [
                [koksma.certify(model, X, y, norm=norm).error / error for norm in (1.05, 2)]
                for model, X, y, error in fits
            ]
            found.append(np.median(ratios, axis=0))
        cells = ("{:.1f} / {:.1f}".format(*pair) for pair in found[-len(dimensions) :])
        row(f"{'Gaussian' if nu == math.inf else 'Matérn 5/2'}, {n:,}", *cells)
    print("\nThe medians are {:.1f} and {:.1f}.".format(*np.median(found, axis=0)))


def run() -> None:
    failures(range(TRIALS))
    tightness()
