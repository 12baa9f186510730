"""What inputs and outputs are called in tables and plots, if the data did not name them."""

from collections.abc import Sequence

from ._model import Model


def input_names(given: Sequence[str] | None, count: int) -> Sequence[str]:
    return given or [f"x{j + 1}" for j in range(count)]


def target_names(model: Model) -> Sequence[str]:
    outputs = model._contents.outputs
    return model.targets or (["y"] if outputs == 1 else [f"y{k + 1}" for k in range(outputs)])
