"""Batch predictions from 700 rows. The size is the number of points."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import koksma
from contest import Contest, Job, Peer, first_values
from peers import gaussian_interpolator, gaussian_ridge, gpytorch_model, whole_and_in_chunks
from problems import Array, cube

TITLE = "Prediction in batches"
ROWS, LENGTH, RIDGE = 700, 0.7, 0.01


def rows(d: int) -> tuple[Array, Array]:
    X = cube(ROWS, d, seed=1)
    return X, np.sin(X.sum(axis=1))


def _options(nu: float) -> dict[str, Any]:
    kernel = koksma.Gaussian(LENGTH) if nu == math.inf else koksma.Matern(nu, LENGTH)
    return {"kernel": kernel, "solver": koksma.Tikhonov(RIDGE / ROWS, offset=False)}


def model(nu: float, d: int) -> koksma.Model:
    return koksma.fit(*rows(d), **_options(nu))


def process(nu: float, d: int) -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = kernels.Matern(LENGTH, nu=nu)
    return GaussianProcessRegressor(kernel, alpha=RIDGE, optimizer=None).fit(*rows(d))


def kernel_ridge(d: int) -> Any:
    return gaussian_ridge(*rows(d), LENGTH, RIDGE)


def _keops(nu: float, d: int, n: int, gradient: bool = False) -> Job:
    from pykeops.numpy import Genred

    kernel = "Exp(-SqDist(x, c))"
    if nu == 2.5:
        kernel = "(1 + Norm2(x - c) + SqDist(x, c) / 3) * Exp(-Norm2(x - c))"
    scale = (0.5 if nu == math.inf else 5) ** 0.5 / LENGTH
    formula = f"(c - x) * (2 * w * {kernel})" if gradient else f"w * {kernel}"
    total = Genred(formula, [f"x = Vi({d})", f"c = Vj({d})", "w = Vj(1)"], axis=1)
    fitted, X = model(nu, d), cube(n, d)
    centers, weights = scale * fitted.centers, scale**gradient * fitted.weights[:, None]
    return lambda: total(scale * X, centers, weights, backend="CPU")


def _peer(name: str, make: Callable[[], Any], d: int, largest: float = math.inf) -> Peer:
    return Peer(name, lambda n: whole_and_in_chunks(make(), cube(n, d)), largest)


def _values(title: str, nu: float, d: int, sizes: list[int], *peers: Peer) -> Contest:
    keops = [Peer("KeOps", partial(_keops, nu, d))] if nu in (2.5, math.inf) else []
    return Contest(
        f"{title}, d = {d}",
        sizes,
        lambda n: partial(model(nu, d).predict, cube(n, d)),
        [*keops, *peers],
        values=first_values,
    )


def _gaussian(d: int, sizes: list[int]) -> Contest:
    ridge = _peer("KernelRidge", lambda: kernel_ridge(d).predict, d, 100_000)
    scipy = _peer(
        "RBFInterpolator", lambda: gaussian_interpolator(*rows(d), LENGTH, RIDGE), d, 100_000
    )
    return _values("Gaussian", math.inf, d, sizes, ridge, scipy)


def _matern(nu: float, d: int, sizes: list[int]) -> Contest:
    sklearn = _peer("scikit-learn", lambda: process(nu, d).predict, d, 100_000)
    return _values(f"Matérn {nu}", nu, d, sizes, sklearn)


def _estimator(n: int) -> Job:
    from koksma.sklearn import KoksmaRegressor

    return partial(KoksmaRegressor(**_options(math.inf)).fit(*rows(5)).predict, cube(n, 5))


def _sklearn_deviations() -> Callable[[Array], Array]:
    fitted = process(2.5, 5)
    return lambda X: fitted.predict(X, return_std=True)[1]


def _gpytorch_deviations(n: int) -> Job:
    import gpytorch
    import torch

    fitted, X = gpytorch_model(*rows(5)).eval(), torch.from_numpy(cube(n, 5))

    @torch.no_grad()
    def deviations() -> list[Any]:
        with gpytorch.settings.fast_pred_var(), gpytorch.settings.max_cholesky_size(ROWS + 1):
            return [fitted(chunk).stddev for chunk in X.split(1000)]

    return deviations


CONTESTS = [
    _gaussian(3, [10, 1000, 100_000, 1_000_000]),
    _gaussian(13, [10, 1000, 100_000]),
    _matern(2.5, 5, [10, 1000, 100_000]),
    _matern(1.3, 5, [10, 1000]),
    Contest(
        "Estimator, Gaussian, d = 5",
        [1, 1000, 100_000],
        _estimator,
        [_peer("KernelRidge", lambda: kernel_ridge(5).predict, 5)],
        values=first_values,
    ),
    Contest(
        "Gradient, Gaussian, d = 5",
        [10, 1000, 100_000],
        lambda n: partial(model(math.inf, 5).gradient, cube(n, 5)),
        [Peer("KeOps", partial(_keops, math.inf, 5, gradient=True))],
        values=first_values,
    ),
    Contest(
        "With deviations, Matérn 2.5, d = 5",
        [10, 1000, 30_000],
        lambda n: partial(model(2.5, 5).predict, cube(n, 5), return_std=True),
        [_peer("scikit-learn", _sklearn_deviations, 5), Peer("GPyTorch", _gpytorch_deviations)],
    ),
]
