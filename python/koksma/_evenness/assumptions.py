"""What a bound assumes about the numerical treatment of the inputs' distribution."""

from .._inputs import Inputs, UniformAxis
from .._kernels import SquaredKernel


def get_quantile_assumptions(inputs: Inputs) -> tuple[str, ...]:
    if inputs.draws is not None or inputs.is_box:
        return ()
    return (
        "The inputs' quantile and distribution functions are accurate as computed. "
        "Their error is not part of the bound.",
    )


def get_quadrature_assumptions(inputs: Inputs, kind: object) -> tuple[str, ...]:
    """Return what a discrepancy of this kind assumes if its means have no closed form."""
    kernel = kind.kernel if isinstance(kind, SquaredKernel) else kind
    has_closed_form = getattr(kernel, "warps", None) is None and all(
        axis.normal or isinstance(axis, UniformAxis) for axis in inputs.axes
    )
    if inputs.draws is not None or has_closed_form:
        return ()
    return ("The quadrature over the inputs is as accurate as its error estimate indicates.",)
