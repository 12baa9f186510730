"""Learn a function from noisy samples, evaluate it quickly, and know how wrong it can be."""

import importlib

# The core loads at once, so that threadpoolctl finds its threads. The rest loads on first use.
from ._native import instruction_set, thread_count

# __init__.pyi lists the same names for editors and type checkers.
_NAMES = {
    "_certifying.certificate": ["Certificate", "Certificates"],
    "_certifying.certify": ["certify", "estimate_error"],
    "_certifying.forecast": ["Forecast"],
    "_certifying.statements": ["Bound", "NormCurve"],
    "_compressing.compress": ["Compression", "compress"],
    "_compressing.integral": ["KernelIntegral"],
    "_compressing.rademacher": ["Complexity", "rademacher_complexity"],
    "_contents": ["Enforcement", "History"],
    "_evenness.designs": ["design"],
    "_evenness.integration": ["Integral", "best_weights", "integrate"],
    "_evenness.measures": [
        "Comparison",
        "compare_with_random",
        "discrepancy",
        "discrepancy_gradient",
        "prefix_discrepancies",
    ],
    "_fitting.constraints": ["Bounds", "Linear", "Monotone"],
    "_fitting.fit": ["fit"],
    "_fitting.path": ["TikhonovPath"],
    "_fitting.solvers": ["Greedy", "Tikhonov"],
    "_inputs": ["Samples"],
    "_kernels": [
        "Anchored",
        "Bessel",
        "Gaussian",
        "Kernel",
        "Matern",
        "ProductMatern",
        "Sigmoids",
        "Sobolev",
        "WideGaussians",
    ],
    "_model": ["Model", "load"],
    "_noise": ["RmsBound"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
_SUBMODULES = ["bounds", "plots", "sklearn"]

__all__ = [*_HOMES, "bounds", "instruction_set", "thread_count"]


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
