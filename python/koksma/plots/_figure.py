"""The one place that imports matplotlib on loading. The other modules import this one late."""

import io

try:
    from matplotlib import figure
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Plots need matplotlib. Install it with: pip install matplotlib", name=error.name
    ) from None


class Figure(figure.Figure):
    def _repr_png_(self) -> bytes:
        """Let a notebook show the figure even if pyplot was never imported."""
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()
