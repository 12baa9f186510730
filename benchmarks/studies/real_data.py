"""Test error on public data sets, over the best recorded kernel peer's."""

import csv
from functools import partial
from pathlib import Path

import numpy as np

import koksma
from peers import fit_sklearn
from problems import Split
from timing import duration, row, table, timed

DATA = Path(__file__).parents[3] / "shared" / "data"
COLUMNS = ("Set", "Rows", "Kernel", "Time", "Error over the best peer's")


def load(name: str) -> Split:
    rows = np.loadtxt(DATA / f"{name}.csv", delimiter=",", skiprows=1)
    test = np.arange(len(rows)) // (10 if name == "ato" else 1) % 5 == 0  # ato repeats each point.
    return Split(rows[~test, :-1], rows[~test, -1], rows[test, :-1], rows[test, -1])


def _peers(name: str) -> list[dict[str, str]]:
    """Return the recorded kernel peers, the most accurate first."""
    with open(DATA / "peers.csv") as file:
        peers = [p for p in csv.DictReader(file) if p["data"] == name and "boost" not in p["peer"]]
    return sorted(peers, key=lambda peer: float(peer["rmse"]))


def _fit(name: str, data: Split) -> tuple[list[str], float, float]:
    """Return the first cells of a row, the time, and the error over the best peer's."""
    seconds, model = timed(partial(koksma.fit, data.X, data.y))
    ratio = data.error(model.predict) / float(_peers(name)[0]["rmse"])
    kernel = model.kernel.family + ", warped" * (model.kernel.warps is not None)
    return [name, f"{len(data.y):,}", kernel, duration(seconds), f"{ratio:.2f}"], seconds, ratio


def smaller_sets() -> None:
    table("Real data", *COLUMNS)
    ratios = []
    for name in ("airfoil", "concrete", "energy", "irsn5d", "sic2004", "yacht"):
        cells, _, ratio = _fit(name, load(name))
        ratios.append(ratio)
        row(*cells)
    row("Geometric mean", "", "", "", f"{np.exp(np.mean(np.log(ratios))):.2f}")


def larger_sets() -> None:
    table("Larger real data", *COLUMNS, "That peer's time", "Ratio")
    ratios = []
    for name in ("kin8nm", "power", "ato"):
        data = load(name)
        cells, seconds, ratio = _fit(name, data)
        ratios.append(ratio)
        X, y = (
            (data.X[::10], data.y.reshape(-1, 10).mean(axis=1))
            if name == "ato"
            else (data.X, data.y)
        )
        theirs = timed(partial(fit_sklearn, X, y, tuning_rows=1000))[0]
        row(*cells, duration(theirs), f"{theirs / seconds:.1f}")
    row("Geometric mean", "", "", "", f"{np.exp(np.mean(np.log(ratios))):.2f}", "", "")


def run() -> None:
    if not DATA.exists():
        print(f"\nSkipped the real data sets: {DATA} is absent.")
        return
    smaller_sets()
    larger_sets()
