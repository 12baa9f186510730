"""A certificate in words, for a terminal or a notebook."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._digits import chance_of_failure, rounded_outward
from .statements import Bound

if TYPE_CHECKING:
    from .certificate import Certificate

_WIDTH = 80


@dataclass(frozen=True)
class _Section:
    statements: list[str]
    items: Sequence[str]


def _sureness(confidence: float) -> str:
    if confidence == 1:
        return "for certain"
    return f"with probability {1 - float(chance_of_failure(confidence)):.15g}"


def _headlines(certificate: "Certificate") -> list[tuple[str, str, str]]:
    proven = "none", ""
    if certificate.error is not None:
        sure = _sureness(certificate.bounds[0].confidence)
        proven = rounded_outward(certificate.error, up=True), f"{sure}, as assumed below"
    least = rounded_outward(certificate.min_norm, up=False)
    return [
        ("Estimated RMS error", f"{certificate.estimate:.4g}", "an estimate, not a bound"),
        ("Proven RMS bound", *proven),
        ("Smallest norm", least, "that the data and noise allow"),
    ]


def _statement(bound: Bound) -> str:
    value = rounded_outward(bound.value, up=True)
    if bound.share is None:
        return f"{bound.name}: the RMS error is at most {value}"
    return f"Validation: {bound.share:.0%} of new runs lie within {value} of the prediction"


def _sections(certificate: "Certificate") -> Iterator[_Section]:
    groups = itertools.groupby(certificate.bounds, lambda b: (b.assumptions, b.confidence))
    above: tuple[str, ...] = ()
    for (assumptions, confidence), bounds in groups:
        items, condition = assumptions, "provided that:"
        if above and assumptions[: len(above)] == above:
            items = assumptions[len(above) :]
            condition = "under the same assumptions" + (", and provided that:" if items else ".")
        above = assumptions
        yield _Section([*map(_statement, bounds), f"{_sureness(confidence)}, {condition}"], items)
    curve = certificate.by_norm
    if curve and certificate.norm is None:
        statements = [
            f"If the norm is at most {norm:.4g}, the RMS error is at most "
            f"{rounded_outward(error, up=True)}"
            for norm, error in curve.table
        ]
        closing = f"{_sureness(curve.confidence)}, provided that:"
        yield _Section([*statements, closing], curve.assumptions)
    if certificate.notes:
        yield _Section(["Notes"], certificate.notes)


def _titles(certificates: Sequence["Certificate"]) -> list[str]:
    if len(certificates) == 1:
        return [""]
    return [certificate.target or f"Output {k}" for k, certificate in enumerate(certificates)]


def as_text(certificates: Sequence["Certificate"]) -> str:
    import textwrap

    blocks = []
    for title, certificate in zip(_titles(certificates), certificates, strict=True):
        if title:
            blocks.append([title, "=" * min(len(title), _WIDTH)])
        blocks.append(
            [
                f"{label:<21}{value}" + (f"  ({remark})" if remark else "")
                for label, value, remark in _headlines(certificate)
            ]
        )
        for section in _sections(certificate):
            items = (
                textwrap.fill(item, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
                for item in section.items
            )
            blocks.append([*section.statements, *items])
    return "\n\n".join(map("\n".join, blocks))


def as_html(certificates: Sequence["Certificate"]) -> str:
    from html import escape

    parts = []
    cell = '<{0} style="text-align:left;padding:0.15em 1em 0.15em 0">{1}</{0}>'.format
    for title, certificate in zip(_titles(certificates), certificates, strict=True):
        if title:
            parts.append(f"<h4>{escape(title)}</h4>")
        rows = (
            f"<tr>{cell('th', label)}{cell('td', f'<b>{value}</b>')}{cell('td', remark)}</tr>"
            for label, value, remark in _headlines(certificate)
        )
        parts.append(f"<table>{''.join(rows)}</table>")
        for section in _sections(certificate):
            items = "".join(f"<li>{escape(item)}</li>" for item in section.items)
            parts.append(f"<p>{'<br>'.join(map(escape, section.statements))}</p><ul>{items}</ul>")
    # These classes keep MathJax from reading a $ in a name as a formula.
    classes = "koksma-certificate tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="overflow-wrap:anywhere">{"".join(parts)}</div>'
