"""Other libraries' fits, and the settings at which they predict.

Each `fit_` function tunes a Matérn 5/2 kernel with one length per axis and a noise term, from
one start, and returns its prediction function.
"""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from contest import Job
from problems import Array

Predictor = Callable[[Array], Array]


def fit_sklearn(
    X: Array, y: Array, noise_floor: float = 1e-8, tuning_rows: int | None = None
) -> Predictor:
    """With `tuning_rows`, tune on that many random rows, and then refit to all."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    mean, std = X.mean(axis=0), X.std(axis=0)
    signal = ConstantKernel(1, (1e-3, 1e5)) * Matern(np.ones(X.shape[1]), (1e-2, 1e3), nu=2.5)
    kernel = signal + WhiteKernel(0.1, (noise_floor, 10))
    regressor = GaussianProcessRegressor(kernel, alpha=0, normalize_y=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        if tuning_rows:
            some = np.random.default_rng(0).choice(len(y), tuning_rows, replace=False)
            regressor.fit((X[some] - mean) / std, y[some])
            regressor.set_params(kernel=regressor.kernel_, optimizer=None)
        regressor.fit((X - mean) / std, y)
    return lambda Z: regressor.predict((Z - mean) / std)


def fit_pylibkriging(X: Array, y: Array) -> Predictor:
    from pylibkriging import Kriging

    mean, std = X.mean(axis=0), X.std(axis=0)
    model = Kriging((y - y.mean()) / y.std(), (X - mean) / std, "matern5_2", noise="nugget")

    def predict(Z: Array) -> Array:
        standardized = model.predict((Z - mean) / std, False, False, False)[0]
        return y.mean() + y.std() * standardized.ravel()

    return predict


def gpytorch_model(X: Array, y: Array) -> Any:
    import gpytorch
    import torch

    class ExactProcess(gpytorch.models.ExactGP):
        def forward(self, X: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
            return gpytorch.distributions.MultivariateNormal(self.mean(X), self.covariance(X))

    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model = ExactProcess(torch.from_numpy(X), torch.from_numpy(y), likelihood)
    model.mean = gpytorch.means.ConstantMean()
    matern = gpytorch.kernels.MaternKernel(2.5, ard_num_dims=X.shape[1])
    model.covariance = gpytorch.kernels.ScaleKernel(matern)
    return model.double()


def fit_gpytorch(X: Array, y: Array) -> Predictor:
    """With Cholesky solves in double precision, and L-BFGS."""
    import gpytorch
    import torch

    model = gpytorch_model(X, (y - y.mean()) / y.std())
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.LBFGS(
        model.parameters(), max_iter=50, tolerance_change=1e-4, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = -likelihood(model(*model.train_inputs), model.train_targets)
        value.backward()
        return value

    with gpytorch.settings.max_cholesky_size(len(y) + 1):
        optimizer.step(loss)

    def predict(Z: Array) -> Array:
        with torch.no_grad(), gpytorch.settings.max_cholesky_size(len(y) + 1):
            return y.mean() + y.std() * model.eval()(torch.from_numpy(Z)).mean.numpy()

    return predict


def fit_smt(X: Array, y: Array) -> Predictor:
    from smt.surrogate_models import KRG

    model = KRG(corr="matern52", eval_noise=True, n_start=1, hyper_opt="Cobyla", print_global=False)
    model.set_training_values(X, y)
    model.train()
    return lambda Z: model.predict_values(Z).ravel()


def gaussian_ridge(X: Array, y: Array, length: float, ridge: float) -> Any:
    from sklearn.kernel_ridge import KernelRidge

    return KernelRidge(alpha=ridge, kernel="rbf", gamma=0.5 / length**2).fit(X, y)


def gaussian_interpolator(X: Array, y: Array, length: float, ridge: float) -> Predictor:
    from scipy.interpolate import RBFInterpolator

    epsilon = 0.5**0.5 / length
    return RBFInterpolator(X, y, smoothing=ridge, kernel="gaussian", epsilon=epsilon, degree=-1)


def whole_and_in_chunks(predict: Callable[[Array], Any], X: Array) -> list[Job]:
    """Return the settings of a prediction: one call, and cache-sized chunks on every core."""
    if len(X) < 1000:
        return [partial(predict, X)]
    pool, limiter = ThreadPoolExecutor(os.cpu_count()), ThreadpoolController()

    def in_chunks() -> Array:
        with limiter.limit(limits=1):
            return np.concatenate(list(pool.map(predict, np.array_split(X, len(X) // 250))))

    return [in_chunks] if len(X) > 50_000 else [in_chunks, partial(predict, X)]
