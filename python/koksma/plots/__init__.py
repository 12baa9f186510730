"""Pictures of designs, models and their errors, and a page that holds them all.

They need matplotlib, which the `plot` extra installs. Each returns a `matplotlib.figure.Figure`
that pyplot does not know of, so no display is needed: call its `savefig`, or show it in a notebook.
"""

from ._design import design
from ._errors import error_against_runs, error_against_terms
from ._page import report
from ._predictions import leave_one_out, slices

__all__ = [
    "design",
    "error_against_runs",
    "error_against_terms",
    "leave_one_out",
    "report",
    "slices",
]
