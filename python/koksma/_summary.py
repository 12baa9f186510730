"""What a fit found, as data and in words, for the terminal and the HTML report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array, counted, root_mean_square, row_chunks
from ._certifying.certificate import Certificate
from ._dependence import find_dependent_columns
from ._digits import json_number
from ._model import Model
from ._noise import RmsBound
from ._sites import Sites

_MAX_SORTED_ROWS = 200_000


def _spread(values: Array, middle: float) -> float:
    """Return the RMS distance from `middle`, in memory that does not grow with the rows."""
    chunks = [values[rows] for rows in row_chunks(values)]
    spreads = np.array([root_mean_square(chunk - middle) for chunk in chunks])
    return root_mean_square(spreads, np.array([len(chunk) for chunk in chunks], dtype=float))


def _noise(noise: Any) -> float | None:
    levels = noise.delta if isinstance(noise, RmsBound) else noise
    return None if levels is None else _spread(np.atleast_1d(levels), 0)


def describe_fit(
    model: Model,
    certificates: Sequence[Certificate],
    X: Array,
    y: Array,
    inputs: Sequence[str],
    targets: Sequence[str],
    noise: float | Array | None = None,
) -> dict[str, Any]:
    """Return plain data. A `noise` that the user stated takes the place of the model's."""
    lengths = np.full(len(inputs), getattr(model.kernel, "lengths", np.nan))
    warps = getattr(model.kernel, "warps", None)
    strengths = np.zeros(len(inputs)) if warps is None else warps[:, 2]
    dependent = find_dependent_columns(X)
    return {
        "rows": len(y),
        "distinct_rows": len(Sites.find(X)) if len(X) <= _MAX_SORTED_ROWS else None,
        "terms": len(model.centers),
        "method": model.method,
        "rank": model.rank,
        "kernel": model.kernel.family,
        "constraints": [rule.description for rule in model.constraints],
        "inputs": [
            {
                "name": name,
                "low": low,
                "high": high,
                "length": json_number(length),
                "warp": warp,
                "is_function_of_others": j in dependent,
            }
            for j, (name, low, high, length, warp) in enumerate(
                zip(inputs, X.min(axis=0), X.max(axis=0), lengths, strengths, strict=True)
            )
        ],
        "targets": [
            {
                "name": name,
                "spread": _spread(y[:, k], y[:, k].mean()),
                "noise": _noise(model.output(k).noise if noise is None else noise),
                "noise_is_stated": model.noise_is_stated or noise is not None,
                **certificates[k].to_dict(),
            }
            for k, name in enumerate(targets)
        ],
    }


def _format_headline(data: dict[str, Any]) -> str:
    rows = counted(data["rows"], "row")
    if (data["distinct_rows"] or data["rows"]) < data["rows"]:
        rows += f" at {counted(data['distinct_rows'], 'distinct point')}"
    is_usual = not data["method"] or data["method"].startswith("dense")
    method = "" if is_usual else f" Method: {data['method']}."
    return f"Fitted {rows} with {counted(data['terms'], data['kernel'] + ' term')}.{method}"


def list_statements(data: dict[str, Any]) -> list[str]:
    """Return the sentences that follow the table of inputs."""
    dependent = [repr(axis["name"]) for axis in data["inputs"] if axis["is_function_of_others"]]
    predicate = "is a function" if len(dependent) == 1 else "are functions"
    dependence = (
        f"{', '.join(dependent)} {predicate} of the other inputs. If such a column is an output, "
        "leave it out or make it a target: the error below assumes that it is known."
    )
    return [*[dependence] * bool(dependent), _format_headline(data), *data["constraints"]]


def _format_distinct_values(low: float, high: float) -> list[str]:
    """Show four digits of each, or as many as it takes to see a difference."""
    spellings = ([f"{low:.{digits}g}", f"{high:.{digits}g}"] for digits in range(4, 18))
    return next(pair for pair in spellings if pair[0] != pair[1] or low == high)


def input_rows(data: dict[str, Any]) -> list[list[str]]:
    """Return a table of the inputs, with its header."""
    rows = [
        [
            axis["name"],
            *_format_distinct_values(axis["low"], axis["high"]),
            "-" if axis["length"] is None else f"{axis['length']:.4g}",
            f"{axis['warp']:.1f}" if axis["warp"] else "",
        ]
        for axis in data["inputs"]
    ]
    return [["Input", "From", "To", "Length", "Warp"], *rows]


def target_facts(target: dict[str, Any]) -> list[tuple[str, str]]:
    facts = [("Spread of the target", f"{target['spread']:.4g}  (standard deviation)")]
    if target["noise"] is not None:
        source = "stated" if target["noise_is_stated"] else "estimated"
        facts.append(("Noise", f"{target['noise']:.4g}  (standard deviation, {source})"))
    return facts


def as_text(data: dict[str, Any], certificates: Sequence[Certificate]) -> str:
    rows = input_rows(data)
    width = max(len(row[0]) for row in rows)
    lines = [f"{a:{width}}  {b:>10}  {c:>10}  {d:>10}  {e:>5}".rstrip() for a, b, c, d, e in rows]
    lines += ["", *list_statements(data)]
    for target, certificate in zip(data["targets"], certificates, strict=True):
        facts = [("Target", target["name"]), *target_facts(target)]
        lines += ["", *(f"{label:21}{text}" for label, text in facts), str(certificate)]
    return "\n".join(lines)
