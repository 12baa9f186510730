"""Compression of long fields, and of models of real data."""

from functools import partial

import numpy as np

import koksma
from measure import apart, time_and_memory
from problems import cloud
from timing import amount, duration, row, table, timed

from . import real_data


def _field(size: int, d: int, kernel: koksma.Kernel) -> tuple[str, ...]:
    points = cloud(size, d)
    f = koksma.Model(kernel, points, (0.5 + np.sin(points[:, 0])) / size)
    seconds, memory, result = time_and_memory(partial(koksma.compress, f, n=300))
    peak = np.abs(f.predict(result.model.centers)).max()
    return duration(seconds), amount(memory), f"{result.error / peak:.2g}"


FIELDS = [
    (100_000, 2, koksma.Gaussian(0.5)),
    (100_000, 3, koksma.Matern(2.5, 2.0)),
    (100_000, 8, koksma.Gaussian(3.0)),
    (1_000_000, 2, koksma.Gaussian(0.5)),
    (1_000_000, 3, koksma.Matern(2.5, 2.0)),
]


def long_fields(fields: list[tuple[int, int, koksma.Kernel]] = FIELDS) -> None:
    columns = "Terms", "d", "Kernel", "Time", "Memory", "Proven error over the field's peak"
    table("Signed fields to 300 terms", *columns)
    for size, d, kernel in fields:
        row(f"{size:,}", d, kernel.family, *apart(_field, size, d, kernel))


SETS = "airfoil", "concrete", "energy", "irsn5d", "sic2004", "yacht", "kin8nm", "power", "ato"


def real_models(names: tuple[str, ...] = SETS) -> None:
    if not real_data.DATA.exists():
        print(f"\nSkipped the real data sets: {real_data.DATA} is absent.")
        return
    table(
        "Default fits, within a tenth of their noise", "Set", "Kernel", "Terms",
        "Proven everywhere", "Time", "Enough for the RMS at the test rows",
    )  # fmt: skip
    for name in names:
        data = real_data.load(name)
        model = koksma.fit(data.X, data.y)
        tol, expected = model.noise / 10, model.predict(data.X_test)
        seconds, result = timed(partial(koksma.compress, model, tol=tol), budget=1e-3)
        too_few, enough = 0, len(result.model.centers)
        while enough - too_few > max(1, 0.05 * enough):
            n = (too_few + enough) // 2
            values = koksma.compress(model, n=n, moves=0).model.predict(data.X_test)
            is_close = np.sqrt(np.mean((values - expected) ** 2)) <= tol
            too_few, enough = (too_few, n) if is_close else (n, enough)
        sizes = len(model.centers), len(result.model.centers)
        row(name, model.kernel.family, *(f"{n:,}" for n in sizes), duration(seconds), f"{enough:,}")


def run() -> None:
    long_fields()
    real_models()
