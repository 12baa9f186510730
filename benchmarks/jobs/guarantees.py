"""Certificates and compression. The size is the number of rows or terms."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import koksma
from contest import Contest, Job, Peer
from known_functions import typical_fit
from koksma._compressing.norms import norm_bounds
from peers import whole_and_in_chunks
from problems import cloud, cube

TITLE = "Certificates and compression"
D, LENGTH = 5, 1.5


def _of_fit(function: Callable[..., Any], n: int, **options: Any) -> Job:
    model, X, y, _ = typical_fit(2.5, n, D, seed=n)
    return partial(function, model, X, y, **options)


def _process(n: int) -> tuple[Any, Any, Any]:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    model, X, y, _ = typical_fit(2.5, n, D, seed=n)
    kernel = kernels.Matern(float(model.kernel.lengths), nu=2.5)
    return GaussianProcessRegressor(kernel, alpha=1e-4, optimizer=None), X, y


def _deviations(n: int) -> list[Job]:
    process, X, y = _process(n)
    process.fit(X, y)
    return whole_and_in_chunks(lambda Z: process.predict(Z, return_std=True)[1], cube(20_000, D))


def _cross_validation(n: int) -> Job:
    from sklearn.model_selection import cross_val_predict

    return partial(cross_val_predict, *_process(n), cv=5)


def _mean_of_bumps(n: int) -> koksma.Model:
    return koksma.Model(koksma.Gaussian(LENGTH), cloud(n, D), np.full(n, 1 / n))


def _compress(n: int) -> Job:
    f = _mean_of_bumps(n)
    return lambda: koksma.compress(f, n=math.isqrt(n)).model


def _thin(n: int) -> Job:
    from goodpoints.compress import compresspp_kt

    points, options = cloud(n, D), {"k_params": np.array([2 * LENGTH**2]), "g": 4, "seed": 0}
    return lambda: points[compresspp_kt(points, b"gaussian", **options)]


def _kernel_distance(n: int, result: Any) -> float:
    f = _mean_of_bumps(n)
    if not isinstance(result, koksma.Model):
        result = koksma.Model(f.kernel, result, np.full(len(result), 1 / len(result)))
    both = np.vstack([f.centers, result.centers]), np.r_[f.weights, -result.weights]
    return norm_bounds(f.kernel, *both, slack=1)[1]


CONTESTS = [
    Contest(
        "Estimate, Matérn 2.5, d = 5",
        [30, 300, 3000],
        partial(_of_fit, koksma.estimate_error),
        [Peer("scikit-learn, 5 folds", _cross_validation)],
    ),
    Contest(
        "Proven bounds",
        [30, 300, 3000],
        partial(_of_fit, koksma.certify, norm=2),
        [Peer("scikit-learn, 20,000 deviations", _deviations)],
    ),
    Contest(
        "Compress to √N terms, d = 5",
        [256, 4096, 65_536],
        _compress,
        [Peer("Compress++", _thin)],
        error=_kernel_distance,
    ),
]
