"""The comment at the top of an exported file."""

import json
import re
from typing import TYPE_CHECKING

from .._arrays import Names, counted

if TYPE_CHECKING:
    from .._model import Model

_LONGEST_LABEL = 70


def _quoted(text: str) -> str:
    """Return one line of ASCII that cannot open or close a comment, or form a trigraph."""
    inside = json.dumps(text)[1:-1]
    inside = re.sub(r"(?<=\*)/|/(?=\*)|\?(?=\?)|\x7f", lambda m: f"\\u{ord(m[0]):04x}", inside)
    return f'"{inside[:_LONGEST_LABEL]}{"..." * (len(inside) > _LONGEST_LABEL)}"'


def _listed(title: str, names: Names | None) -> list[str]:
    return [f"{title}, in order:", *(f"  {_quoted(name)}" for name in names), ""] if names else []


def preface(model: "Model", name: str, usage: list[str]) -> list[str]:
    contents = model._contents
    family = model.kernel.family.replace("é", "e")
    return [
        f"{name}: a model exported by koksma.",
        f"{counted(contents.dimension, 'input')}, {counted(contents.outputs, 'output')} and "
        f"{counted(len(model.centers), f'{family} term')}.",
        "This file is yours: use it in any way, under any licence, with no notice.",
        "",
        *_listed("The inputs", model.columns),
        *_listed("The outputs", model.targets),
        *usage,
        "The routines keep no state, so any number of threads may call them at once.",
        "An input that is not finite gives NaN.",
    ]
