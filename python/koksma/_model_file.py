"""The model file: an .npz archive of float64 arrays and one JSON header. See docs/models.md."""

import json
import math
from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any, BinaryIO

import numpy as np

from ._archive import Archive, Members, write_archive
from ._arrays import Array, Names, as_count, as_number, require_finite
from ._contents import Contents, Enforcement, FitOptions, History, TrainingSummary
from ._fitting.solvers import Tikhonov
from ._inputs import Inputs
from ._inputs.axes import axis_from_spec
from ._kernels import Kernel, atoms_from_spec, require_kernel
from ._large.basis import Basis
from ._large.digest import Assessment, Digest
from ._large.posterior import KeptRows, LowRankPosterior
from ._noise import Noise
from ._posterior import Posterior

FORMAT = "koksma-model"
VERSION = 2
"""Format 2 adds the posteriors of large fits. Other models are still written in format 1."""

_MOST_COLUMNS = 10**6
_UNRECORDED = "any assumptions of its compression hold, which koksma 0.2 did not save"


class _NewerFormatError(Exception):
    pass


def _describe_inputs(inputs: Inputs) -> dict[str, Any]:
    return {
        "axes": [axis.spec() for axis in inputs.axes],
        "named": inputs.names is not None,
        "draws": inputs.draws is not None,
        "support_is_stated": inputs.support_is_stated,
    }


def _lower_triangle(matrix: Array) -> Array:
    return np.concatenate([row[: i + 1] for i, row in enumerate(matrix)])


def _posterior_arrays(posterior: Posterior | LowRankPosterior | None) -> dict[str, Any]:
    names = ("X", "y", "ridges", "amplitudes", "operator")
    arrays = {name: getattr(posterior, name, None) for name in names}
    if posterior and posterior.digest:
        assessments = [astuple(assessment) for assessment in posterior.digest.assessments]
        arrays |= {"box": posterior.digest.box, "assessments": np.array(assessments, dtype=float)}
    if isinstance(posterior, LowRankPosterior):
        arrays |= {"basis": posterior.basis.centers, "solutions": posterior.solutions}
        arrays |= {"grams": np.array([_lower_triangle(gram) for gram in posterior.grams])}
        if kept := posterior.kept:
            arrays |= {"X": kept.X, "y": kept.y, "row_weights": kept.weights}
    return arrays


def _describe_posterior(posterior: Posterior | LowRankPosterior) -> dict[str, Any]:
    entry = {
        "kernel": posterior.kernel.spec(),
        "offset": bool(posterior.offset),
        "most_likely": posterior.most_likely,
        "operator": posterior.operator is not None,
    }
    if posterior.digest:
        entry |= {"rows": posterior.digest.rows, "checksums": posterior.digest.checksums}
    if isinstance(posterior, LowRankPosterior):
        entry |= {"jitter": posterior.basis.jitter, "keeps_rows": posterior.kept is not None}
    return entry


def _describe_options(options: FitOptions) -> dict[str, Any]:
    solver = vars(options.solver) | {
        "factor": float(options.solver.factor),
        "offset": bool(options.solver.offset),
    }
    return {"kernel": options.kernel and options.kernel.spec(), "solver": solver}


def _describe_summary(summary: TrainingSummary, noise: Noise | None) -> dict[str, Any]:
    return {
        "method": summary.method,
        "rank": summary.rank,
        "operator": summary.has_operator,
        "centers_show_coverage": summary.centers_show_coverage,
        "noise": noise and noise.kind,
    }


def _describe(contents: Contents, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return the header's entry for a model, and add its arrays."""
    inputs, noise, posterior = contents.inputs, contents.noise, contents.posterior
    own = {name: getattr(contents, name) for name in ("centers", "weights", "offsets", "shapes")}
    own |= {"compression_errors": contents.compression_errors}
    own |= {"draws": inputs and inputs.draws, "noise": noise and noise.levels}
    own |= _posterior_arrays(posterior)
    if summary := contents.training_summary:
        own["box"] = summary.box
    own |= {
        f"history{k}": np.array([h.residuals, h.sizes]) for k, h in enumerate(contents.histories)
    }
    own |= {f"constraint{i}": rule.points for i, rule in enumerate(contents.constraints)}
    arrays |= {prefix + name: array for name, array in own.items() if array is not None}
    return {
        "kernel": contents.kernel.spec(),
        "kernel_was_given": contents.kernel_was_given,
        "fit_options": contents.fit_options and _describe_options(contents.fit_options),
        "compressed": contents.compression_errors is not None,
        "compression_assumptions": contents.compression_assumptions,
        "clip": contents.clip,
        "columns": contents.columns,
        "targets": contents.targets,
        "inputs": inputs and _describe_inputs(inputs),
        # koksma 0.3 refuses a top-level "noise" without a "posterior".
        "noise": posterior and noise and noise.kind,
        "training_summary": summary and _describe_summary(summary, noise),
        "noise_models": [
            _describe(model, f"noise{k}_", arrays) for k, model in enumerate(contents.noise_models)
        ],
        "posterior": posterior and _describe_posterior(posterior),
        "histories": [[h.budget, h.delta, h.M0, h.M, h.k_star] for h in contents.histories],
        "constraints": [
            (rule.description, rule.points is not None) for rule in contents.constraints
        ],
    }


def members_of(contents: Contents) -> Members:
    """Return the members of a file or pickle, after checking that `read` accepts them."""
    arrays: dict[str, Any] = {}
    version = 2 if contents.posterior and contents.posterior.is_large else 1
    header = {"format": FORMAT, "version": version, **_describe(contents, "", arrays)}
    members = {"header": np.frombuffer(json.dumps(header).encode(), dtype=np.uint8), **arrays}
    try:
        _read_file(_Source(members))
    except Exception as error:  # As in `read`.
        raise ValueError(
            f"This model cannot be saved, because load would refuse the file ({error!r}). "
            "Use a built-in kernel and moderate units, or save its centers and weights as arrays."
        ) from error
    return members


def write(contents: Contents, file: BinaryIO, *, include_training_rows: bool = True) -> None:
    if not include_training_rows:
        from ._row_removal import remove_training_rows

        contents = remove_training_rows(contents)
    write_archive(members_of(contents), file)


class _Source:
    """Hands out read-only arrays once their types, shapes and ranges are right."""

    def __init__(self, members: Members) -> None:
        self._members = members

    def raw(self, name: str) -> Any:
        if (array := self._members.get(name)) is None:
            raise ValueError(f"it has no {name}")
        return array

    def array(self, name: str, *shape: int | None, least: float | None = None) -> Array:
        array = self.raw(name)
        if array.dtype.type is not np.float64 or array.ndim != len(shape):
            raise ValueError(f"{name} has the wrong type")
        if any(want not in (None, have) for want, have in zip(shape, array.shape, strict=True)):
            raise ValueError(f"{name} has the wrong shape")
        array = require_finite(np.require(array, np.float64, ["C", "A", "E"]), name)
        if least is not None and array.min(initial=least) < least:
            raise ValueError(f"{name} is out of range")
        array.flags.writeable = False
        return array


def _names(names: Any, count: int) -> Names | None:
    if names is None:
        return None
    if not isinstance(names, list) or [type(name) for name in names] != [str] * count:
        raise ValueError("its column names do not match its arrays")
    return tuple(names)


def _read_inputs(source: _Source, entry: Any, columns: Names | None, dimension: int) -> Inputs:
    axes = tuple(axis_from_spec(spec, f"input {j}") for j, spec in enumerate(entry["axes"]))
    draws = source.array("draws", None, dimension) if entry["draws"] else None
    if len(axes) != dimension or (draws is not None and len(draws) == 0):
        raise ValueError("its inputs do not match its arrays")
    return Inputs(
        axes, columns if entry["named"] else None, draws, bool(entry["support_is_stated"])
    )


def _read_digest(source: _Source, entry: Any, d: int, k: int) -> Digest:
    checksums = tuple(map(int, entry["checksums"]))
    if len(checksums) != k:
        raise ValueError("its checksums do not match its outputs")
    table = source.array("assessments", k, 3, least=0).tolist()
    assessments = tuple(Assessment(int(rows), *sizes) for rows, *sizes in table)
    rows = as_count(entry["rows"], "its number of rows", least=1)
    return Digest(rows, checksums, source.array("box", 2, d), assessments)


def _read_low_rank(source: _Source, entry: Any, kernel: Kernel, d: int, k: int) -> LowRankPosterior:
    centers, digest = source.array("basis", None, d), _read_digest(source, entry, d, k)
    size = len(centers) + 1
    packed = source.array("grams", None, size * (size + 1) // 2)
    if size == 1 or len(packed) not in (1, k) or not (packed[:, -1] > 0).all():
        raise ValueError("its sums do not match its centers")
    grams = np.empty((len(packed), size, size))
    for i in range(size):
        grams[:, i, : i + 1] = grams[:, : i + 1, i] = packed[:, i * (i + 1) // 2 :][:, : i + 1]
    kept = None
    if entry["keeps_rows"]:
        X, y = source.array("X", digest.rows, d), source.array("y", digest.rows, k)
        kept = KeptRows(X, y, source.array("row_weights", digest.rows, k, least=0))
    return LowRankPosterior(
        Basis(kernel, centers, as_number(entry["jitter"], "its jitter")),
        grams,
        source.array("solutions", k, size),
        source.array("ridges", k, least=0),
        source.array("amplitudes", k, least=0),
        bool(entry["offset"]),
        bool(entry["most_likely"]),
        digest,
        kept,
    )


def _read_posterior(source: _Source, entry: Any, d: int, k: int) -> Posterior | LowRankPosterior:
    kernel = require_kernel(atoms_from_spec(entry["kernel"]))
    kernel._native(d)
    if "jitter" in entry:
        return _read_low_rank(source, entry, kernel, d, k)
    X = source.array("X", None, d)
    operator = source.array("operator", None, len(X)) if entry["operator"] else None
    rows = max(len(X if operator is None else operator), 1)
    return Posterior(
        kernel,
        X,
        source.array("y", rows, k),
        source.array("ridges", rows * (len(X) > 0), k, least=0),
        source.array("amplitudes", k, least=0),
        bool(entry["offset"]),
        bool(entry["most_likely"]),
        operator,
        _read_digest(source, entry, d, k) if "rows" in entry else None,
    )


def _read_options(entry: Any) -> FitOptions:
    kernel = None if entry["kernel"] is None else require_kernel(atoms_from_spec(entry["kernel"]))
    return FitOptions(kernel, Tikhonov(**entry["solver"]))


def _read_summary(source: _Source, entry: Any, d: int) -> TrainingSummary:
    return TrainingSummary(
        source.array("box", 2, d),
        str(entry["method"]),
        None if entry["rank"] is None else as_count(entry["rank"], "its rank", least=1),
        bool(entry["operator"]),
        bool(entry["centers_show_coverage"]),
    )


def _read_function(source: _Source, entry: Any, prefix: str) -> Contents:
    centers = source.array(f"{prefix}centers", None, None)
    weights = source.array(f"{prefix}weights", len(centers), None)
    d, k = centers.shape[1], weights.shape[1]
    if not (0 < d <= _MOST_COLUMNS and 0 < k <= _MOST_COLUMNS):
        raise ValueError(f"it has {d:,} inputs and {k:,} outputs; the limit is {_MOST_COLUMNS:,}")
    atoms = atoms_from_spec(entry["kernel"])
    atoms._native(d)
    width = atoms._shape_columns(d)
    shapes = source.array(f"{prefix}shapes", len(centers), width) if width else None
    low, high = map(float, entry["clip"])
    if not (low <= high and low < math.inf and high > -math.inf):
        raise ValueError("its range of values is empty")
    return Contents(
        atoms, centers, weights, source.array(f"{prefix}offsets", k), shapes, (low, high)
    )


def _read_assumptions(header: Any) -> tuple[str, ...]:
    if not header.get("compressed"):
        return ()
    texts = header.get("compression_assumptions", [_UNRECORDED])
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise ValueError("its assumptions are not text")
    return tuple(texts)


def _read_file(source: _Source) -> Contents:
    header = json.loads(source.raw("header").tobytes())
    if header["format"] != FORMAT or header["version"] < 1:
        raise ValueError("it has another format")
    if header["version"] > VERSION:
        raise _NewerFormatError(header["version"])
    if any(not header[key] and header[key] is not None for key in ("inputs", "noise", "posterior")):
        raise ValueError("its header has an empty entry")
    function = _read_function(source, header, "")
    d, k = function.dimension, function.outputs
    columns = _names(header["columns"], d)
    posterior = header["posterior"] and _read_posterior(source, header["posterior"], d, k)
    summary = None if posterior else header.get("training_summary")
    if bool(header["noise"]) != bool(posterior) and not (posterior and posterior.is_large):
        raise ValueError("it has only one of a noise level and a posterior")
    noise_kind = (summary or header)["noise"]
    noise = (
        None if noise_kind is None else Noise(source.array("noise", None, k, least=0), noise_kind)
    )
    rows = posterior.rows if posterior else 1
    if noise and (noise.kind not in Noise.KINDS or len(noise.levels) not in (1, rows)):
        raise ValueError("its noise does not match its rows")
    noise_models = [
        _read_function(source, e, f"noise{i}_") for i, e in enumerate(header["noise_models"])
    ]
    if [(model.dimension, model.outputs) for model in noise_models] not in ([], [(d, 1)] * k):
        raise ValueError("its noise does not match its inputs")
    return replace(
        function,
        columns=columns,
        targets=_names(header["targets"], k),
        inputs=header["inputs"] and _read_inputs(source, header["inputs"], columns, d),
        noise=noise,
        noise_models=tuple(noise_models),
        posterior=posterior,
        training_summary=_read_summary(source, summary, d) if summary else None,
        fit_options=_read_options(header["fit_options"]) if header.get("fit_options") else None,
        kernel_was_given=bool(header.get("kernel_was_given")),
        compression_errors=(
            source.array("compression_errors", k, least=0) if header.get("compressed") else None
        ),
        compression_assumptions=_read_assumptions(header),
        histories=tuple(
            History(*source.array(f"history{i}", 2, None), *numbers)
            for i, numbers in enumerate(header["histories"])
        ),
        constraints=tuple(
            Enforcement(str(text), source.array(f"constraint{i}", None, d) if has_points else None)
            for i, (text, has_points) in enumerate(header["constraints"])
        ),
    )


def read(source: BinaryIO | Members, name: str) -> Contents:
    """Return the model in a file, or in the members that a pickle holds."""
    try:
        return _read_file(_Source(source if isinstance(source, Mapping) else Archive(source)))
    except _NewerFormatError as error:
        raise ValueError(
            f"{name} has model format {error}, from a newer koksma; this one reads up to format "
            f"{VERSION}. Upgrade koksma to open it."
        ) from None
    except Exception as error:  # Damage can surface as almost any error in zipfile, json or NumPy.
        raise ValueError(
            f"{name} is damaged or is not a koksma model ({error}). "
            "Restore it from a copy, or fit and save the model again."
        ) from error
