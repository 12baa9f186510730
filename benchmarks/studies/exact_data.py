"""The default fit to values without noise, against the most accurate peer."""

from functools import partial

import koksma
from peers import fit_pylibkriging, fit_sklearn
from problems import sample
from timing import duration, row, table, timed


def run() -> None:
    table("Default fit, no noise, N = 500", "Function", "Time", "Error over the best peer's")
    fits = [partial(fit_sklearn, noise_floor=floor) for floor in (1e-6, 1e-10, 1e-14)]
    for name in ("reactor", "arm", "piston", "franke", "kink"):
        data = sample(name, 500, 0)
        ours, model = timed(partial(koksma.fit, data.X, data.y), 0.3)
        best = min(data.error(fit(data.X, data.y)) for fit in [*fits, fit_pylibkriging])
        row(name, duration(ours), f"{data.error(model.predict) / best:.2f}")
