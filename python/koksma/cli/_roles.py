"""Decides which columns are inputs and targets when the user has not said."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from ._tables.cells import SUMMARY_LABEL, Chunk, is_missing, is_number, parse_duration
from ._tables.summary import MAX_SUMMARY_ROWS
from ._tables.table import Table
from ._terminal import note

_ROW_LABEL_NAME = re.compile(r"(?i)unnamed: \d+|__\w+__|level_0|column1")
_COUNTER_SUFFIX = r"[ _.-]?(id|index|idx|no|nr|num|number|label|#)\.?"
_IDENTIFIER_NAME = re.compile(
    rf"(?i)id|index|idx|seed|#|(run|row|case|sample|trial|test|job|record|node)({_COUNTER_SUFFIX})?"
    rf"|(sim|simulation|exp|experiment|point|obs|eval|element|design){_COUNTER_SUFFIX}"
)
_COUNTER_NAME = re.compile(rf"(?i).*[ _-]id|{_COUNTER_SUFFIX}")
_NOTE_NAME = re.compile(r"(?i)(.*[ _])?(note|comment|remark|description)s?")
_LABEL_NAME = re.compile(r"(?i)(.*[ _])?(name|label|id|tag|type|status|file|path|operator|user)s?")
_DAKOTA_RESPONSE = re.compile(r"(response_fn|obj_fn|nln_(in)?eq_con|least_sq_term)(_\d+)?")
_DATE = re.compile(
    r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{2,4}(?![\d,.])"
    r"|\d\d?\.? \w{3,9} \d{4}|\w{3,9}\.? \d\d?, \d{4}"
)
# A number with a unit or a typing error, or a spreadsheet's error, is a fault and not a label.
_NEARLY_A_NUMBER = re.compile(r"(?!\d\d?:\d\d)[^\w#]{0,3}\d|[-+]?inf(inity)?$", re.I)


def _is_text(cells: list[str]) -> bool:
    """Whether no cell is a number, and few look like one."""
    present, doubt_count = [cell for cell in cells if not is_missing(cell)], 0
    for cell in filter(_NEARLY_A_NUMBER.match, present):
        if is_number(cell) and not _DATE.match(cell):
            return False
        doubt_count += not _DATE.match(cell)
    return 2 * doubt_count < len(present)


def _refuse_summary_row(table: Table, columns: list[int], chunk: Chunk) -> None:
    start = max(len(chunk) - MAX_SUMMARY_ROWS, len(chunk) // 2, 1)
    for column in columns:
        cells = chunk.columns[column]
        for row, cell in enumerate(cells.get_texts(slice(start, None)), start):
            if SUMMARY_LABEL.fullmatch(cell) and cells.texts().count(cell) == 1:
                raise ValueError(
                    f"{table.format_location(chunk.positions[row], column)} is {cell!r}, so the "
                    "row may not be a run. Delete the summary rows, or --ignore the column."
                )


def refuse_summary_rows(table: Table, columns: list[int]) -> None:
    table.checks.append(partial(_refuse_summary_row, table, columns))


def _refuse_category(table: Table, column: int, counts: Counter[str], chunk: Chunk) -> None:
    """Refuse text that takes a few values. `counts` holds those of the earlier chunks."""
    if counts and (chunk is table.head or len(counts) > max(len(table.head) // 2, 2)):
        return
    counts.update(chunk.columns[column].texts())
    is_repeated = any(count > 1 for value, count in counts.items() if value)
    are_words = not any(re.search(r"\d", value) for value in counts)
    if is_repeated and 1 < len(counts) <= counts.total() * (0.8 if are_words else 0.5):
        name, values = table.names[column], ", ".join(f"{v!r:.30}" for v in [*counts][:3])
        raise ValueError(
            f"{table.source}, column {name!r} holds categories, such as {values}, and a model "
            "takes only numbers. Fit each category separately, or replace the column by columns of "
            f"0 and 1. If it does not affect the target, pass --ignore {name!r}."
        )


def _is_row_counter(table: Table, name: str, cells: list[str]) -> bool:
    is_row_label = table.has_header and _ROW_LABEL_NAME.fullmatch(name)
    is_identifier = _IDENTIFIER_NAME.fullmatch(name) and not (name == "ID" and table.has("OD"))
    if not (is_row_label or is_identifier or _COUNTER_NAME.fullmatch(name)):
        return False
    if not all(re.fullmatch(r"\d{1,19}(\.0)?", cell) for cell in cells):
        return False
    numbers = [int(cell.removesuffix(".0")) for cell in cells]
    steps = [b - a for a, b in pairwise(numbers)]
    if is_row_label or (name == "index" and 2 * steps.count(1) > len(steps)):
        return True  # pandas repeats row labels in concatenated frames.
    if is_identifier:
        return len({*numbers}) == len(numbers)
    return min(steps, default=0) > 0 and 2 * steps.count(1) > len(steps)


def _is_possible_counter(table: Table, column: int) -> bool:
    cells = table.head.columns[column].texts()[:1000]
    counts = any(cells == [*map(str, range(first, first + max(len(cells), 5)))] for first in (0, 1))
    return counts or bool(
        _IDENTIFIER_NAME.fullmatch(table.names[column]) and "".join(cells).isdecimal()
    )


def _find_exclusion_reason(table: Table, column: int) -> str | None:
    """Say why a column holds no measurements, if that is so."""
    name, cells = table.names[column], table.head.columns[column].texts()
    if not any(cells):
        return "is empty"
    if _is_row_counter(table, name, cells):
        return "numbers the rows"
    if all(parse_duration(cell) is not None for cell in cells if not is_missing(cell)):
        return "holds times" if cells == sorted({*cells}) else None
    if _DATE.match(max(cells, key=len)) and _is_text(cells):
        return "holds dates"
    return "holds text" if _is_text(cells) else None


def select_measurements(
    table: Table, columns: list[int], refuses_categories: bool = False
) -> list[int]:
    """Leave out text, empty columns and row counters, each with a note."""
    refuse_summary_rows(table, columns)
    reasons = {j: _find_exclusion_reason(table, j) for j in columns}
    if all(reasons.values()):  # A counter or a time is then the only possible input.
        usable = [j for j in columns if reasons[j] in ("numbers the rows", "holds times")]
        reasons |= dict.fromkeys(usable[-1:])
    measurements = [j for j in columns if not reasons[j]]
    for j, reason in reasons.items():
        is_note = _NOTE_NAME.fullmatch(table.names[j])
        if reason == "is empty" and not is_note:
            table.require_empty(j, "which is empty at the top. Fill it, or --ignore the column")
        if reason == "holds text" and refuses_categories and not is_note:
            table.checks.append(partial(_refuse_category, table, j, Counter()))
            table.checks[-1](table.head)
        if reason:
            note(f"{table.names[j]!r} {reason}, so it is left out.")
        elif len(measurements) > 1 and _is_possible_counter(table, j):
            note(
                f"{table.names[j]!r} looks like a run number, and is used. --ignore leaves it out."
            )
    if not measurements and not refuses_categories:
        raise ValueError(f"{table.source} has no column of numbers left. Check --separator.")
    return measurements


def _find_default_target(table: Table, columns: list[int]) -> list[int]:
    """Return the last column, apart from dates and named annotations."""
    for j in reversed(columns):
        name, reason = table.names[j], _find_exclusion_reason(table, j)
        is_annotation = _NOTE_NAME.fullmatch(name) or _LABEL_NAME.fullmatch(name)
        if reason == "holds dates" or (reason in ("holds text", "is empty") and is_annotation):
            continue
        is_identifier = _IDENTIFIER_NAME.fullmatch(name) or _ROW_LABEL_NAME.fullmatch(name)
        if reason == "holds text" or (reason == "numbers the rows" and is_identifier):
            raise ValueError(
                f"The last column of {table.source}, {name!r}, {reason}, so it is no default "
                "target. Name the output with --target, or --ignore this column."
            )
        return [j]
    return []


def choose_columns(
    table: Table, input_names: Sequence[str], target_names: Sequence[str], taken: list[int]
) -> tuple[list[int], list[int]]:
    """Return the indices of the inputs and of the targets, apart from those `taken`."""
    inputs, targets = table.find(input_names), table.find(target_names)
    if both := set(targets) & {*taken, *inputs}:
        raise ValueError(f"{table.names[both.pop()]!r} is a target, and cannot have a second role.")
    free = [j for j in table.list_columns([]) if j not in taken + inputs + targets]
    outputs = [j for j in free if j in table.outputs or _DAKOTA_RESPONSE.fullmatch(table.names[j])]
    if not targets:
        targets = _find_default_target(table, free)
        targets = outputs if targets and targets[0] in outputs else targets
    if not inputs:
        free = [j for j in free if j not in outputs + targets]
        inputs = select_measurements(table, free, refuses_categories=True)
    if not inputs or not targets:
        raise ValueError(
            f"{table.source} needs at least one input column and a target column of numbers. Its "
            f"columns are {', '.join(map(repr, table.names))}. Check the file and --separator."
        )
    return inputs, targets
