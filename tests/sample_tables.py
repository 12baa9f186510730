"""A small table of f = a·b, for the tests of the command line."""

import io
import json

import openpyxl
import pandas as pd

ROWS = [[f"{x:.2f}", f"{z:.1f}", f"{x * z:.3f}"] for x in (0.25, 0.5, 1, 1.75) for z in (-1, 2, 4)]
NAMES = ["a", "b", "f"]
FRAME = pd.DataFrame(ROWS, columns=NAMES).astype(float)


def table(separator=",", rows=(NAMES, *ROWS), end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def format_rows(template, start=0, stop=None):
    """Fill `template` with a, b and f of each row, and its number n."""
    rows = [*enumerate(FRAME.to_dict("records"), 1)][start:stop]
    return "".join(template.format(n=n, **row) + "\n" for n, row in rows)


def make_workbook(hidden=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "veryHidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def read_fit(report):
    """Return the input names, the target names and the row count in the output of fit --json."""
    data = json.loads(report)
    return *([column["name"] for column in data[key]] for key in ("inputs", "targets")), data[
        "rows"
    ]
