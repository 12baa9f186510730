"""Runs the contests of one module of jobs/, and prints their table."""

import importlib
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from contest import Contest
from koksma._native import available_levels
from measure import Record, measure
from timing import amount, duration, row, table

LEVELS = [level for level in available_levels()[::-1] if level != "baseline"] or ["baseline"]
"""The fastest first. Ratios are of that one."""

_COLUMNS = (
    "Job", "Size", "Time", "One thread", *LEVELS[1:], "Growth", "Memory",
    "Fastest peer", "Its time", "Its memory", "Ratio", "Accuracy",
)  # fmt: skip


def _best(record: Record) -> float:
    return min(record.seconds, record.one_thread or math.inf)


def _accuracy(contest: Contest, ours: Record, peers: list[Record]) -> str:
    if contest.error:
        return f"{ours.score / min(peer.score for peer in peers):.3g}"
    if contest.values:
        theirs = np.ravel(min(peers, key=_best).score)
        return f"±{np.abs(np.ravel(ours.score) - theirs).max() / np.abs(theirs).max():.0e}"
    return ""


def _peer_cells(contest: Contest, ours: Record, peers: dict[str, Record]) -> list[str]:
    if not peers:
        return [""] * 5
    name, peer = min(peers.items(), key=lambda item: _best(item[1]))
    ratio = _best(peer) / ours.seconds
    shown = f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.1f}"
    accuracy = _accuracy(contest, ours, list(peers.values()))
    flagged = shown if ratio >= 2 else f"**{shown}**"
    return [name, duration(_best(peer)), amount(peer.memory), flagged, accuracy]


def _print_rows(
    contest: Contest, levels: list[dict[int, Record]], peers: dict[str, dict[int, Record]]
) -> None:
    before = None
    for size, ours in levels[0].items():
        growth = ""
        if before:
            growth = f"{math.log(ours.seconds / levels[0][before].seconds, size / before):.1f}"
        row(
            "" if before else contest.name,
            f"{size:,}",
            duration(ours.seconds),
            duration(ours.one_thread) if ours.one_thread else "",
            *(duration(level[size].seconds) for level in levels[1:]),
            growth,
            amount(ours.memory),
            *_peer_cells(contest, ours, {n: p[size] for n, p in peers.items() if size in p}),
        )
        before = size


def run(module: str) -> list[dict[str, Any]]:
    """Also return every record, the slower peers' included."""
    jobs, kept = importlib.import_module(module), []
    table(jobs.TITLE, *_COLUMNS)
    for index, contest in enumerate(jobs.CONTESTS):
        levels = {f"koksma {level}": measure(module, index, level=level) for level in LEVELS}
        peers = {peer.name: measure(module, index, peer=k) for k, peer in enumerate(contest.peers)}
        _print_rows(contest, list(levels.values()), peers)
        kept += [
            {"table": jobs.TITLE, "job": contest.name, "entrant": name, "size": size}
            | asdict(record)
            | {"score": record.score if contest.error else None}
            for name, records in (levels | peers).items()
            for size, record in records.items()
        ]
    return kept
