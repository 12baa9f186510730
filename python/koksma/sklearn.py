"""The scikit-learn estimator. It needs the `sklearn` extra."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import Array, Frame, Names, column_names
from ._fitting.constraints import Constraint
from ._fitting.fit import fit
from ._fitting.solvers import Greedy, Tikhonov
from ._frames import as_table
from ._inputs import InputsArgument
from ._kernels import Kernel
from ._noise import NoiseArgument
from ._pairing import compute_dask_tables, pair_rows
from ._progress import quiet

__all__ = ["KoksmaRegressor"]


def _named(values: Array, names: Names | None) -> Any:
    return Frame(values.reshape(len(values), -1), names) if names else values


def _convert_records(X: Any) -> Any:
    """Turn a structured array into a data frame, in which scikit-learn finds the columns."""
    if not (fields := getattr(getattr(X, "dtype", None), "names", None)):
        return X
    import pyarrow

    return pyarrow.table({field: X[field] for field in fields})


def _is_clean(values: Any, *dimensions: int) -> bool:
    """Return whether scikit-learn would pass this array as it is. Its checks take 0.1 ms."""
    is_plain = type(values) is np.ndarray and values.dtype == np.float64
    return (
        is_plain and values.ndim in dimensions and bool(values.size and np.isfinite(values).all())
    )


class KoksmaRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`koksma.fit` as a scikit-learn regressor. Neither X nor y needs scaling.

    Parameters
    ----------
    kernel, noise, solver, constraints, inputs
        As in `koksma.fit`. Give a noise for each row to the method `fit`, so that
        cross-validation splits it with the rows.

    Attributes
    ----------
    model_ : koksma.Model
        To certify, compress, save or export. In a pipeline it takes the transformed inputs.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If X had column names.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 3, 20)[:, None]
    >>> KoksmaRegressor().fit(X, np.sin(X[:, 0])).predict([[1.0]]).round(5)
    array([0.84147])
    """

    def __init__(
        self,
        *,
        kernel: Kernel | None = None,
        noise: NoiseArgument = None,
        solver: Tikhonov | Greedy | None = None,
        constraints: Constraint | Iterable[Constraint] = (),
        inputs: InputsArgument = None,
    ) -> None:
        self.kernel = kernel
        self.noise = noise
        self.solver = solver
        self.constraints = constraints
        self.inputs = inputs

    def fit(self, X: ArrayLike, y: ArrayLike, noise: NoiseArgument = None) -> Self:
        """Fit the model. A `noise` given here, such as one for each row, replaces the parameter."""
        given = {"X": X, "y": y, "noise": self.noise if noise is None else noise}
        X, y, noise = compute_dask_tables(given).values()
        _, y_table, noise = pair_rows(X=X, y=y, noise=noise)
        targets = column_names(y_table)
        points, values = self._checked_rows(X, y)
        self.model_ = fit(
            _named(points, tuple(getattr(self, "feature_names_in_", ()))),
            _named(values, targets),
            kernel=self.kernel,
            noise=noise,
            solver=self.solver,
            constraints=self.constraints,
            inputs=self.inputs,
            progress=quiet,  # Workers would draw over each other's bars.
        )
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Return the values, and if asked their standard deviations, as `Model.predict` does."""
        points = self._checked_points(X)
        return self.model_.predict(points, True) if return_std else self.model_.predict(points)

    def _checked_rows(self, X: Any, y: Any) -> tuple[Array, Array]:
        if _is_clean(X, 2) and _is_clean(y, 1, 2) and len(X) == len(y):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X, y
        return validate_data(self, _convert_records(X), y, multi_output=True, y_numeric=True)

    def _checked_points(self, X: Any) -> Any:
        table = as_table(X, "X")
        if hasattr(self, "model_") and column_names(table) == self.model_.columns:
            points = np.asarray(table) if isinstance(table, Frame) else table
            if _is_clean(points, 2) and points.shape[1] == self.n_features_in_:
                return points
        check_is_fitted(self, "model_")
        return validate_data(self, _convert_records(X), reset=False)
