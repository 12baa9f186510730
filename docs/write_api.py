"""Prints docs/api.md from the docstrings. A public name must have one."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import koksma
import koksma.plots
import koksma.sklearn

MODULES = [koksma, koksma.bounds, koksma.plots, koksma.sklearn]


def signature(function: Any) -> str:
    """Return the arguments without their types, which the docstrings give."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    return str(inspect.Signature(parameters))


def entries(section: str) -> Iterator[str]:
    for entry in re.split(r"\n(?=\S)", section):
        head, *rest = (line.strip() for line in entry.splitlines())
        name, _, kind = head.partition(" : ")
        yield f"- **{name}**{f' ({kind})' * bool(kind)}{': ' * bool(rest)}{' '.join(rest)}"


def prose(name: str, thing: Any) -> Iterator[str]:
    text = thing.__doc__ if inspect.isclass(thing) else inspect.getdoc(thing)
    if not text or (dataclasses.is_dataclass(thing) and text.startswith(f"{thing.__name__}(")):
        raise SystemExit(f"{name} has no docstring.")
    summary, *sections = re.split(r"\n+(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(text))
    yield summary
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Parameters", "Attributes", "Returns"):
            yield f"{title}:\n\n" + "\n".join(entries(body))
        elif title != "Examples":
            yield body


def members(cls: type) -> Iterator[str]:
    """Yield the methods and properties that no public base class lists already."""
    own: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base is not cls and base.__name__ in koksma.__all__:
            own.clear()
        elif base.__module__.startswith("koksma"):
            own |= vars(base)
    for name, member in own.items():
        if name.startswith("_") and name != "__call__":
            continue
        if isinstance(member, property | functools.cached_property):
            summary = " ".join((inspect.getdoc(member) or "").split())
            yield f"`{cls.__name__}.{name}`{': ' * bool(summary)}{summary}"
        elif inspect.isfunction(member) and member.__module__.startswith("koksma"):
            yield f"`{cls.__name__}.{name}{signature(member)}`"
            if inspect.getdoc(getattr(cls, name)):
                yield from prose(name, getattr(cls, name))


def page() -> Iterator[str]:
    yield "# API reference"
    yield "`docs/write_api.py` writes this page from the docstrings. `help()` also shows examples."
    for module in MODULES:
        public = getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"])
        things = {name: getattr(module, name) for name in sorted(public)}
        things = {name: t for name, t in things.items() if not isinstance(t, ModuleType)}
        names = sorted(things, key=lambda name: inspect.isclass(things[name]))
        yield f"## {module.__name__}"
        yield from prose(module.__name__, module)
        prefix = "" if module is koksma else module.__name__.removeprefix("koksma.") + "."
        yield ", ".join(f"[`{name}`](#{prefix[:-1]}{name.lower()})" for name in names)
        for name in names:
            thing = things[name]
            yield f"### {prefix}{name}"
            is_number = inspect.isclass(thing) and issubclass(thing, int)
            yield f"`{module.__name__}.{name}{'' if is_number else signature(thing)}`"
            yield from prose(name, thing)
            if inspect.isclass(thing):
                yield from members(thing)


if __name__ == "__main__":
    print("\n\n".join(page()))
