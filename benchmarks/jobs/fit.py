"""Fits, with 5% noise. The size is the number of rows, and errors are against the function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import koksma
from contest import Contest, Job, Peer, Prepare
from peers import (
    Predictor,
    fit_gpytorch,
    fit_pylibkriging,
    fit_sklearn,
    fit_smt,
    gaussian_interpolator,
    gaussian_ridge,
)
from problems import Array, Split, sample

TITLE = "Fitting"
LENGTH, RIDGE, RANK = 0.9, 1e-3, 1000

Fit = Callable[[Array, Array], Predictor]


def _data(name: str, n: int) -> Split:
    return sample(name, n, 0.05, seed=n)


def _on(name: str, fit: Fit) -> Prepare:
    def prepare(n: int) -> Job:
        data = _data(name, n)
        return partial(fit, data.X, data.y)

    return prepare


def _contest(title: str, name: str, sizes: list[int], fit: Fit, *peers: tuple[Any, ...]) -> Contest:
    """Each peer is its name, its fit, and perhaps its largest size."""
    return Contest(
        title,
        sizes,
        _on(name, fit),
        [Peer(peer, _on(name, their_fit), *largest) for peer, their_fit, *largest in peers],
        error=lambda n, predict: _data(name, n).error(predict),
    )


def _fit(X: Array, y: Array, **options: Any) -> Predictor:
    return koksma.fit(X, y, **options).predict


def _estimator(X: Array, y: Array) -> Predictor:
    from koksma.sklearn import KoksmaRegressor

    return KoksmaRegressor().fit(X, y).predict


def _given(X: Array, y: Array, rank: int | None = None) -> Predictor:
    solver = koksma.Tikhonov(RIDGE / len(y), rank=rank, offset=rank is not None)
    return _fit(X, y, kernel=koksma.Gaussian(LENGTH), solver=solver)


def _nystroem(X: Array, y: Array) -> Predictor:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    features = Nystroem(gamma=0.5 / LENGTH**2, n_components=RANK, random_state=0)
    return make_pipeline(features, Ridge(RIDGE, copy_X=False, solver="cholesky")).fit(X, y).predict


def _atoms(n: int) -> int:
    return int(3 * n**0.5)


def _greedy(X: Array, y: Array) -> Predictor:
    solver = koksma.Greedy(size=_atoms(len(y)))
    return _fit(X, y, noise=0, kernel=koksma.Gaussian(0.3), solver=solver)


def _pursuit(X: Array, y: Array) -> Predictor:
    from sklearn.linear_model import OrthogonalMatchingPursuit
    from sklearn.metrics.pairwise import rbf_kernel

    matrix = partial(rbf_kernel, Y=X, gamma=0.5 / 0.3**2)
    pursuit = OrthogonalMatchingPursuit(n_nonzero_coefs=_atoms(len(y)), precompute=False)
    pursuit.fit(matrix(X), y)
    return lambda Z: pursuit.predict(matrix(Z))


def _add_run(n: int) -> Job:
    data = _data("reactor", n + 1)
    options = {"kernel": koksma.Matern(2.5, LENGTH), "solver": koksma.Tikhonov(RIDGE / n)}
    model = koksma.fit(data.X[1:], data.y[1:], **options)
    model.predict(data.X[:1], return_std=True)  # A large model factorizes on first use.
    return partial(model.add_runs, data.X[:1], data.y[:1])


def _update(n: int) -> Job:
    from pylibkriging import Kriging

    data = _data("reactor", n + 1)
    fixed = {"theta": np.full((1, 6), LENGTH), "sigma2": 1.0, "is_theta_estim": False}
    model = Kriging(data.y[1:], data.X[1:], "matern5_2", optim="none", parameters=fixed)
    return lambda: Kriging(model).update(data.y[:1].copy(), data.X[:1].copy(), False)


_PROCESSES = (
    ("pylibkriging", fit_pylibkriging, 2500),
    ("GPyTorch", fit_gpytorch, 2500),
    ("scikit-learn", fit_sklearn, 900),
    ("SMT", fit_smt, 400),
)
_SUBSET = "scikit-learn, tuned on 1,000", partial(fit_sklearn, tuning_rows=1000)

CONTESTS = [
    _contest("Default, reactor, d = 6", "reactor", [25, 200, 400, 900, 2500], _fit, *_PROCESSES),
    _contest("Default, arm, d = 4", "arm", [25, 200, 400, 900, 2500], _fit, *_PROCESSES),
    _contest("Default, reactor, large", "reactor", [7000, 70_000, 700_000], _fit, (*_SUBSET, 7000)),
    _contest("Estimator, arm", "arm", [25, 250, 1000], _estimator, ("scikit-learn", fit_sklearn)),
    _contest(
        "Kernel and α given",
        "reactor",
        [50, 500, 5000],
        _given,
        ("KernelRidge", lambda X, y: gaussian_ridge(X, y, LENGTH, RIDGE).predict),
        ("RBFInterpolator", partial(gaussian_interpolator, length=LENGTH, ridge=RIDGE)),
    ),
    _contest(
        "Rank 1,000",
        "reactor",
        [20_000, 200_000, 1_000_000],
        partial(_given, rank=RANK),
        ("Nystroem and Ridge", _nystroem),
    ),
    _contest("Greedy, 3√N atoms", "arm", [90, 900, 9000], _greedy, ("scikit-learn OMP", _pursuit)),
    Contest("Adding one run", [100, 1000, 3000], _add_run, [Peer("pylibkriging", _update)]),
]
