"""Tikhonov fits for many α at the cost of one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_finite
from .._kernels import Kernel, require_kernel
from .._noise import NoiseArgument
from .._pairing import pair_rows
from .rows import Rows, require_target_not_input
from .spectrum import Spectrum


class TikhonovPath:
    """The residual, norm and cross-validation score of the Tikhonov fit, as functions of α.

    One eigendecomposition serves all α, and each then costs O(n). The parameters are those of
    `fit` and `Tikhonov`, for one output and a kernel with lengths. The noise only weights the rows.

    Examples
    --------
    >>> from koksma import Matern
    >>> path = TikhonovPath([0, 1, 2, 3], [0, 1, 0, 1], Matern(1.5, 1.0))
    >>> path.residual([0, 1e9]).round(6)
    array([0. , 0.5])
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        kernel: Kernel,
        *,
        noise: NoiseArgument = None,
        offset: bool = True,
        operator: ArrayLike | None = None,
    ) -> None:
        if operator is None:
            X, y, noise = pair_rows(X=X, y=y, noise=noise)
        rows = Rows.parse(X, y, noise, None, operator)
        if operator is None:
            require_target_not_input(rows.X, rows.y, rows.columns, rows.targets)
        if rows.y.shape[1] > 1:
            raise ValueError("TikhonovPath takes one output. Pass one column of y.")
        self._height = require_kernel(kernel)._height(rows.X.shape[1])
        self._spectrum = Spectrum(kernel._unit(rows.X.shape[1]), rows, 0, offset)

    def _at(self, curve: Callable[[Array], Array], alpha: ArrayLike) -> Any:
        alphas = as_finite(alpha, "alpha")
        if np.any(alphas < 0):
            raise ValueError("alpha is negative. Pass numbers of at least 0.")
        return curve(alphas / self._height)[()]

    def residual(self, alpha: ArrayLike) -> Any:
        """Return the weighted RMS residual."""
        return self._at(self._spectrum.residual, alpha)

    def norm(self, alpha: ArrayLike) -> Any:
        """Return the kernel norm of the fit without its constant."""
        return self._at(self._spectrum.norm, alpha) / self._height**0.5

    def gcv(self, alpha: ArrayLike) -> Any:
        """Return the root of the generalized cross-validation score."""
        return self._at(self._spectrum.gcv, alpha)
