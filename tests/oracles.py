"""Plain NumPy versions of what the core computes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

import koksma

ROOT = Path(__file__).parents[1]
SMOOTHNESSES = [0.5, 1.5, 2.5, np.inf]


def surface(X):
    return np.sin(3 * X[:, 0]) + X[:, 1] ** 2


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def make_kernel(nu, lengths=None):
    return koksma.Gaussian(lengths) if nu == np.inf else koksma.Matern(nu, lengths)


def gram(nu, lengths, X, Z):
    r = cdist(X / lengths, Z / lengths)
    if nu == np.inf:
        return np.exp(-(r**2) / 2)
    s = np.sqrt(2 * nu) * r
    return {0.5: 1, 1.5: 1 + s, 2.5: 1 + s + s**2 / 3}[nu] * np.exp(-s)


def bordered(A):
    ones = np.ones((len(A), 1))
    return np.block([[A, ones], [ones.T, np.zeros((1, 1))]])


def dense_solve(A, y, offset=True):
    """Return the weights and the offset."""
    if not offset:
        return np.linalg.solve(A, y), 0.0
    solution = np.linalg.solve(bordered(A), np.append(y, 0))
    return solution[:-1], solution[-1]


def dense_variance(A, cross, offset=True):
    """`cross` has one column per query."""
    if offset:
        A, cross = bordered(A), np.vstack([cross, np.ones(cross.shape[1])])
    return 1 - np.sum(cross * np.linalg.solve(A, cross), axis=0)


def restricted_likelihood(covariance, y):
    """Minus the log density of the contrasts of y, up to a constant."""
    contrasts = np.linalg.svd(np.ones((1, len(y))))[2][1:]
    reduced, z = contrasts @ covariance @ contrasts.T, contrasts @ y
    return (np.linalg.slogdet(reduced)[1] + z @ np.linalg.solve(reduced, z)) / 2


def run_python(code, *arguments, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | environment,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def product_gram(kind, X, Z):
    """The kernel of a named discrepancy on the unit cube, from its usual formula."""
    product = 1
    for x, z in zip(X.T[:, :, None], Z.T[:, None, :], strict=True):
        t = np.abs(x - z)
        product = product * {
            "anchored": lambda x, z, t: 2 - np.maximum(x, z),
            "star": lambda x, z, t: 1 - np.maximum(x, z),
            "centered": lambda x, z, t: 1 + (abs(x - 0.5) + abs(z - 0.5) - t) / 2,
            "wraparound": lambda x, z, t: 1.5 - t * (1 - t),
            "mixture": lambda x, z, t: (
                15 / 8 - (abs(x - 0.5) + abs(z - 0.5) + 3 * t) / 4 + t**2 / 2
            ),
        }[kind](x, z, t)
    return product
