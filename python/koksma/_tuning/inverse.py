"""Maximizes the likelihood when y observes a matrix times the function's values."""

import math

import numpy as np

from .._arrays import Array, root_mean_square
from .._fitting.rows import Rows
from .._interruptible import interruptibly
from .._kernels import SMOOTHNESSES, Kernel, Stationary, kernel_of_smoothness
from .._machine import one_blas_thread
from .._sites import centers_and_spreads
from .._system import observed_gram
from .restart import Restart
from .tune import Tuned, fixed_ridges, has_open_lengths

_FLOOR = 1e-12


def _inverse_and_log_determinant(matrix: Array) -> tuple[Array, float]:
    from scipy.linalg import lu_factor, lu_solve

    factors = lu_factor(matrix)
    return lu_solve(factors, np.eye(len(matrix))), np.log(np.abs(factors[0].diagonal())).sum()


class _Objective:
    """The parameters are the logs of the lengths, of s², and of a factor on the noise variance."""

    def __init__(self, rows: Rows, offset: bool, ratios: Array | None) -> None:
        assert rows.operator is not None
        self.gain = root_mean_square(np.abs(rows.operator).sum(axis=1))
        self.operator, self.points = rows.operator / self.gain, rows.X - np.median(rows.X, axis=0)
        constant, y = self.operator.sum(axis=1), rows.y[:, 0]
        self.constant = constant / np.linalg.norm(constant) if offset and constant.any() else None
        y = y if self.constant is None else y - self.constant * (self.constant @ y)
        scale, levels = root_mean_square(y) or 1.0, rows.levels(0)
        self.y = y / scale
        self.variances = np.ones(len(y)) if levels is None else (levels / scale) ** 2
        self.ratios = None if ratios is None else ratios / self.gain**2

    def noise_variances(self, parameters: Array) -> Array:
        signal, factor = np.exp(parameters[-2:])
        return factor * self.variances if self.ratios is None else signal * self.ratios

    def __call__(self, parameters: Array, kernel: Kernel, points: Array) -> tuple[float, Array]:
        signal, noise = math.exp(parameters[-2]), self.noise_variances(parameters)
        covariance = signal * (
            observed_gram(kernel, points, self.operator) + _FLOOR * np.eye(len(noise))
        )
        covariance += np.diag(noise)
        precision, value = interruptibly(_inverse_and_log_determinant, covariance)
        if self.constant is not None:
            pulled = precision @ self.constant
            value += math.log(abs(self.constant @ pulled))
            precision -= np.outer(pulled, pulled / (self.constant @ pulled))
        duals = precision @ self.y
        surprise = precision - np.outer(duals, duals)
        by_noise = surprise.diagonal() @ noise
        by_signal = (surprise * covariance).sum() - by_noise * (self.ratios is None)
        pairs = interruptibly(lambda: signal * self.operator.T @ surprise @ self.operator)
        slopes = kernel._gradients(points, points, pairs)
        by_lengths = -2 * (self.points * slopes).sum(axis=0)
        gradient = np.append(by_lengths, [by_signal, by_noise * (self.ratios is None)])
        return float(value + self.y @ duals) / 2, gradient / 2


def tune_inverse(
    rows: Rows, kernel: Kernel | None, alpha: float | str, offset: bool, restart: Restart | None
) -> Tuned:
    from scipy.optimize import minimize

    if rows.y.shape[1] > 1:
        raise ValueError("A fit with an operator takes one output. Fit each column of y alone.")
    d = rows.X.shape[1]
    ridges = fixed_ridges(rows, kernel, alpha)
    if kernel is not None and not has_open_lengths(kernel) and ridges is not None:
        return Tuned(kernel, ridges)
    objective = _Objective(rows, offset, None if ridges is None else ridges[:, 0])
    spreads = centers_and_spreads(rows.X)[1]
    spreads[spreads == 0] = np.inf

    def kernel_at(template: Kernel, parameters: Array) -> Kernel:
        if isinstance(template, Stationary) and template.lengths is None:
            return template._with(spreads * np.exp(parameters[:d]))
        return template

    def evaluate(parameters: Array, template: Kernel) -> tuple[float, Array]:
        return objective(parameters, kernel_at(template, parameters), rows.X)

    tunes_lengths = has_open_lengths(kernel)
    bounds = [(-7, 7) if tunes_lengths else (0, 0)] * d + [
        (-15, 25),
        (0, 0) if rows.noise else (-30, 3),
    ]
    templates = (
        [kernel._unit(d)] if kernel else [kernel_of_smoothness(nu, None) for nu in SMOOTHNESSES]
    )
    starts = [[0] * d + [0, -4], [-2] * d + [0, -4]][: 1 + tunes_lengths]
    if restart:
        log_lengths = np.log(np.where(restart.radii > 0, restart.initial_lengths / spreads, 1))
        starts = [[*log_lengths, 0, -4], [*log_lengths, 4, -8]]
    with one_blas_thread():
        results = [
            (minimize(evaluate, start, (template,), jac=True, bounds=bounds, tol=1e-6), template)
            for template in templates
            for start in np.clip(starts, *np.transpose(bounds))
        ]
    best, template = min(results, key=lambda result: result[0].fun)
    found = kernel_at(template, best.x)
    if isinstance(kernel, Stationary) and isinstance(found, Stationary) and tunes_lengths:
        found = kernel._from_unit(found, d)
    ratios = objective.noise_variances(best.x) / math.exp(best.x[-2]) * objective.gain**2
    return Tuned(found if tunes_lengths or kernel is None else kernel, ratios[:, None])
