"""A fitted function. Whatever `load` does not need is imported late, to keep it quick."""

import operator
import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _model_file
from ._archive import Members
from ._arrays import (
    Array,
    Names,
    column_names,
    counted,
    find_columns,
    frozen,
)
from ._atomic import FilePath, replacing
from ._contents import Contents, Enforcement
from ._dask_graphs import is_dask
from ._evaluator import Evaluator
from ._expansion import kernel_sums
from ._inputs import InputsArgument
from ._kernels import Atoms, Kernel
from ._native import core
from ._noise import Noise, NoiseArgument, RmsBound
from ._outputs import require_same_target, responses_for
from ._pairing import pair_rows

if TYPE_CHECKING:
    from ._pointers import CFunction


class Model:
    """The immutable function offset + Σ weights[i]·kernel(x, centers[i]).

    `fit` and `load` return one. Any number of threads may use it at once.

    Parameters
    ----------
    kernel : Kernel
        With lengths.
    centers : array_like of shape (n, d)
        In the units of the inputs. A data frame's column names are kept.
    weights : array_like of shape (n,), or (n, k) for k outputs
    offset : float, or array_like of shape (k,)
    shapes : array_like, optional
        For `Sigmoids` and `WideGaussians`, which can take the place of the kernel.

    Examples
    --------
    >>> from koksma import Gaussian
    >>> model = Model(Gaussian(1.0), [[0.0], [1.0]], [2.0, -1.0], offset=10.0)
    >>> round(model([0.0]), 4)
    11.3935
    """

    _contents: Contents
    _expansion: Any
    _evaluator: Evaluator
    _evaluate_plain_point: Any

    def __init__(
        self,
        kernel: Atoms,
        centers: ArrayLike,
        weights: ArrayLike,
        offset: ArrayLike = 0.0,
        *,
        shapes: ArrayLike | None = None,
    ) -> None:
        self._hold(Contents.parse(kernel, centers, weights, offset, shapes))

    @classmethod
    def _of(cls, contents: Contents) -> "Model":
        model = cls.__new__(cls)
        model._hold(contents)
        return model

    def _hold(self, contents: Contents) -> None:
        expansion = contents.expansion()
        vars(self).update(
            _contents=contents,
            _expansion=expansion,
            _evaluator=Evaluator(contents, expansion),
            _evaluate_plain_point=core.point_evaluator(expansion),
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Model is immutable, so {name} cannot be set. Make a new Model.")

    def _per_output(self, values: Array) -> Any:
        """Drop the last axis if there is one output."""
        if self._contents.outputs > 1:
            return values
        return float(values[0]) if values.ndim == 1 else values[:, 0]

    @property
    def kernel(self) -> Any:
        """The kernel, or for greedy networks the kind of atom."""
        return self._contents.kernel

    @property
    def centers(self) -> Array:
        """Shape (n, d), in the units of the inputs."""
        return self._contents.centers

    @property
    def weights(self) -> Array:
        """Shape (n,), or (n, k) for k outputs."""
        return np.asarray(self._per_output(self._contents.weights))

    @property
    def offset(self) -> Any:
        """The constant: a float, or an array with one for each output."""
        return self._per_output(self._contents.offsets)

    @property
    def columns(self) -> Names | None:
        """The names of the inputs, if the data had any."""
        return self._contents.columns

    @property
    def targets(self) -> Names | None:
        """The names of the outputs, if the data had any."""
        return self._contents.targets

    @property
    def inputs(self) -> InputsArgument:
        """The distribution of the inputs, if one was given to `fit`."""
        inputs = self._contents.inputs
        return None if inputs is None else inputs.as_argument()

    @property
    def noise(self) -> Any:
        """The stated or estimated noise, in a form that `noise=` accepts. None if not fitted."""
        noise = self._contents.noise
        if noise is None:
            return None
        if noise.kind == "rms_bound":
            return RmsBound(noise.levels[0, 0])
        levels = self._per_output(noise.levels)
        return levels.item() if levels.size == 1 else levels

    @property
    def noise_is_stated(self) -> bool:
        """Whether the noise was given to `fit`, and not estimated by it."""
        return self._contents.noise is not None and self._contents.noise.stated

    @cached_property
    def norm(self) -> Any:
        """The kernel norm of the function without its offset, in the units of y."""
        contents = self._contents
        kernel = self._kernel_for("A norm")
        scales = np.abs(contents.weights).max(axis=0, initial=1e-300)
        weights = contents.weights / scales
        values = kernel_sums(
            kernel._native(contents.dimension), self.centers, weights, self.centers
        )
        squares = np.maximum((weights * values).sum(axis=0), 0) * kernel._height(contents.dimension)
        return self._per_output(frozen(scales * np.sqrt(squares)))

    @property
    def shapes(self) -> Array | None:
        """For greedy networks: the slopes of each sigmoid, or the width of each Gaussian."""
        return self._contents.shapes

    @property
    def alpha(self) -> Any:
        """The α of a Tikhonov fit, which is infinite if it is a constant alone. Otherwise None."""
        from ._fitting.spectrum import NULL_ALPHA

        contents = self._contents
        if contents.posterior is None or not contents.is_posterior_mean:
            return None
        alphas = contents.posterior.alphas
        alphas = np.select([alphas < 1e-200, alphas > NULL_ALPHA / 2], [0, np.inf], alphas)
        return self._per_output(alphas * contents.kernel._height(contents.dimension))

    @property
    def rank(self) -> int | None:
        """The number of centers of a low-rank fit. Otherwise None."""
        fit = self._contents.posterior or self._contents.training_summary
        return fit.rank if fit else None

    @property
    def method(self) -> str | None:
        """How the rows were solved, such as "low rank 1,024 on 1,000,000 rows", if fitted."""
        fit = self._contents.posterior or self._contents.training_summary
        return fit.method if fit else None

    @property
    def history(self) -> Any:
        """The `History` of a greedy fit, or a tuple with one per output. Otherwise None."""
        histories = self._contents.histories
        return histories[0] if len(histories) == 1 else histories or None

    @property
    def constraints(self) -> tuple[Enforcement, ...]:
        """Each constraint of the fit, with the points where it is enforced."""
        return self._contents.constraints

    @property
    def compression_error(self) -> Any:
        """The distance, at any point, from the model before compression. Otherwise None.

        It is proven under `compression_assumptions`.
        """
        errors = self._contents.compression_errors
        return None if errors is None else self._per_output(errors)

    @property
    def compression_assumptions(self) -> tuple[str, ...]:
        """What `compression_error` rests on. It is empty if that bound is certain."""
        return self._contents.compression_assumptions

    def _kernel_for(self, purpose: str) -> Kernel:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(
                f"{purpose} needs a sum of kernel translates, and this model has "
                f"{self.kernel.family} atoms. Fit with atoms='translates', or use the model "
                "before its compression."
            )
        return self.kernel

    def output(self, which: int | str) -> "Model":
        """Return the model of one output, given by its position or name."""
        if isinstance(which, str):
            [which] = find_columns([which], self.targets or (), "The model's y")
        if not 0 <= operator.index(which) < self._contents.outputs:
            outputs = counted(self._contents.outputs, "output")
            raise ValueError(
                f"There is no output {which}: the model has {outputs}, counted from 0."
            )
        return Model._of(self._contents.of_output(which))

    def _points(self, X: object, name: str = "X", allow_empty: bool = True) -> Array:
        return self._evaluator.points(X, name, allow_empty)

    def _parse_runs(self, X: Any, y: Any, noise: Any = None) -> tuple[Array, Array, Noise | None]:
        """Return paired runs, with their columns in the order of the inputs and outputs."""
        X, y, noise = pair_rows(X=X, y=y, noise=noise)
        points, outputs = self._points(X, allow_empty=False), self._contents.outputs
        y = np.atleast_1d(y) if np.isscalar(y) or getattr(y, "shape", None) == () else y
        values = responses_for(y, len(points), outputs, self.targets)
        require_same_target(self._evaluator, column_names(X), column_names(y), points, values)
        return points, values, Noise.parse(noise, len(values), outputs, self.targets)

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Array: ...
    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...
    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the function's value at each row of X.

        Parameters
        ----------
        X : array_like of shape (n, d)
            If both it and the model have column names, columns are matched by name. A Dask
            array or frame gives Dask arrays, and a frame that was shuffled, as by `merge`, gives
            Dask series or frames.
        return_std : bool
            Also return the standard deviation of the function, without the noise. It is an
            estimate that treats the function as a Gaussian process, and not a bound. The first
            such call factorizes the training rows.

        Returns
        -------
        ndarray of shape (n,), or (n, k) for k outputs; or a pair of them.
        """
        contents = self._contents
        if is_dask(X):
            from ._large.cluster import predict_lazily

            return predict_lazily(self, X, return_std)
        if not return_std:
            return self._per_output(self._evaluator.values(X))
        contents.require_rows_saved("return_std")
        if contents.posterior is None:
            raise ValueError(
                "This model was not fitted to data, so it has no standard deviation. "
                "Use koksma.fit, or leave out return_std."
            )
        both = self._evaluator.values_and_std(X)
        return self._per_output(both[:, 0].copy()), self._per_output(both[:, 1].copy())

    def gradient(self, X: ArrayLike) -> Array:
        """Return the derivatives in each input, in your units: shape (n, d), or (n, k, d).

        At a kink, such as a center of a Matérn 1/2 kernel, it is the mean of the two sides.
        """
        gradients = self._evaluator.gradients(X)
        return gradients if self._contents.outputs > 1 else gradients[:, 0]

    def noise_at(self, X: ArrayLike) -> Array:
        """Return the standard deviation of the noise that a run at each row of X would have."""
        from ._fitting.varying_noise import levels_at

        points, contents = self._points(X), self._contents
        if contents.noise_models:
            return self._per_output(levels_at(contents.noise_models, points))
        if contents.noise is None or len(contents.noise.levels) > 1:
            contents.require_rows_saved("Noise that differs between rows")
            raise ValueError(
                "The model's noise is not known at new points. Fit with noise='varying'."
            )
        return self._per_output(np.repeat(contents.noise.levels, len(points), axis=0))

    def leave_one_out(self) -> Array:
        """Return each training value less its prediction from all other rows.

        The kernel and the noise ratio stay as they are, so this tends to flatter a tuned model.
        """
        from ._fitting.updates import plain_posterior

        self._contents.require_rows_saved("leave_one_out")
        return self._per_output(plain_posterior(self._contents, "leave_one_out").leave_one_out())

    def outside(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Return which rows of X lie outside the box of the training rows, or in a hole among them.

        A hole is a place further from every row than the rows are from their neighbours. A model
        that was saved without its training rows tests only the box, unless they are its centers.
        """
        from ._domain import find_outside

        return find_outside(self._contents, self._points(X))

    def add_runs(self, X: ArrayLike, y: ArrayLike, *, noise: NoiseArgument = None) -> "Model":
        """Return a model with these rows too.

        It keeps the kernel and the ratio of noise to signal, and extends the factorization, so one
        more row costs O(n²). If the new rows refute the model, it fits all rows again with the
        original options. `noise` is that of the new rows; the default is the model's.
        """
        from ._fitting import updates

        self._contents.require_rows_saved("add_runs")
        return Model._of(updates.add_runs(self._contents, *self._parse_runs(X, y, noise)))

    def __call__(self, x: Any) -> Any:
        """Return the value at one point: a float, or an array if there are several outputs.

        A float64 array, a list or a tuple is fastest. A dict or series is matched by name.
        """
        value = self._evaluate_plain_point(x)
        return self._evaluate_plain_point(self._evaluator.one_point(x)) if value is None else value

    def to_c(self) -> "CFunction":
        """Return a C function pointer that evaluates the model, with the data that it takes."""
        from ._pointers import CFunction

        return CFunction.of(self._expansion, self._contents.outputs)

    def to_scipy(self) -> Any:
        """Return a `scipy.LowLevelCallable` for `quad` and `nquad`, which keeps the model alive."""
        from ._pointers import low_level_callable

        if self._contents.outputs > 1:
            raise ValueError("SciPy integrates one output at a time. Choose one with output(k).")
        return low_level_callable(self.to_c())

    def to_numba(self) -> Callable[[Any], Any]:
        """Return `model(x)` as a function that `numba.njit` code can call.

        A point of the wrong length, or one that is not finite, gives NaN. Compiled code can outlive
        every Python object, so the centers and weights stay in memory until the process ends.
        """
        return self._numba_function

    @cached_property
    def _numba_function(self) -> Callable[[Any], Any]:
        from ._pointers import numba_function

        return numba_function(self.to_c(), self._contents.outputs)

    def export(
        self, path: FilePath, *, name: str | None = None, language: str | None = None
    ) -> str:
        """Write the model as one C99 file or Fortran module that needs no library.

        It defines `NAME`, `NAME_gradient`, `NAME_batch` and `NAME_check`, and its first lines show
        how to call them. If writing fails, an existing file stays as it was.

        Parameters
        ----------
        path : str or path
        name : str, optional
            The function's name. The default is made from the file's name.
        language : {"c", "fortran"}, optional
            The default follows from the suffix, such as .c or .f90.

        Returns
        -------
        str
            The function's name.
        """
        from ._export import export

        return export(self, path, name, language)

    def save(self, path: FilePath, *, include_training_rows: bool = True) -> None:
        """Write the model to exactly `path`. `koksma.load` reads it.

        If writing fails, an existing file stays as it was.

        Parameters
        ----------
        path : str or path
        include_training_rows : bool
            If False, write the function and a summary of its fit, without the X and y that
            `return_std`, `leave_one_out` and `add_runs` need. The centers are part of the function,
            and those of an uncompressed dense fit are its training inputs.
        """
        if not isinstance(include_training_rows, bool | np.bool_):
            raise TypeError(
                f"include_training_rows is {include_training_rows!r:.60}. Pass True or False."
            )
        with replacing(path) as file:
            _model_file.write(self._contents, file, include_training_rows=include_training_rows)

    def __reduce__(self) -> tuple[Any, tuple[Members]]:
        return _unpickle, (_model_file.members_of(self._contents),)

    def __repr__(self) -> str:
        contents = self._contents
        return (
            f"<koksma.Model: {self.kernel.family}, {counted(len(self.centers), 'center')}, "
            f"{counted(contents.dimension, 'input')}, {counted(contents.outputs, 'output')}>"
        )


def _unpickle(members: Members) -> Model:
    """Pickles name this function. Members are copied, as they can be views of a buffer."""
    copies = {name: np.array(array) for name, array in members.items()}
    return Model._of(_model_file.read(copies, "The pickled model"))


def load(path: FilePath) -> Model:
    """Return the model that `Model.save` wrote. Opening a file runs no code from it."""
    with open(path, "rb") as file:
        return Model._of(_model_file.read(file, os.fspath(path)))
