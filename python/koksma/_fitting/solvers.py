"""The options of the solvers."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._arrays import as_count, as_number


def _require_choice(value: object, name: str, choices: tuple[str, ...], other: str = "") -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}. Pass {other}{', '.join(map(repr, choices))}.")


@dataclass(frozen=True)
class Tikhonov:
    """Minimize the weighted mean squared residual plus `alpha` times the squared kernel norm.

    Parameters
    ----------
    alpha : float, "likelihood", "gcv" or "discrepancy"
        The weight of the norm, or the rule that chooses it. "discrepancy" takes the largest whose
        residual is `factor` times the noise level.
    factor : float
        At least 1.
    offset : bool
        Whether to fit a constant too. The norm leaves the constant out.
    rank : int or "full", optional
        The number of centers of a low-rank fit, or "full" for a dense solve with all rows. By
        default up to 10,000 distinct rows get the dense solve, and more get the rank they need.
    """

    alpha: float | str = "likelihood"
    _: KW_ONLY
    factor: float = 1.0
    offset: bool = True
    rank: int | str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.alpha, str):
            _require_choice(self.alpha, "alpha", ("likelihood", "gcv", "discrepancy"), "a number, ")
        else:
            object.__setattr__(self, "alpha", as_number(self.alpha, "alpha"))
        if as_number(self.factor, "factor") < 1:
            raise ValueError(f"factor is {self.factor}. Pass a number of at least 1.")
        if self.factor != 1 and self.alpha != "discrepancy":
            raise ValueError("factor belongs to alpha='discrepancy'. Set that, or leave it out.")
        if not isinstance(self.offset, bool | np.bool_):
            raise TypeError(f"offset is {self.offset!r}. Pass True or False.")
        if isinstance(self.rank, str):
            _require_choice(self.rank, "rank", ("full",), "a whole number, None or ")
        elif self.rank is not None:
            object.__setattr__(self, "rank", as_count(self.rank, "rank", least=1))

    @property
    def _is_noise_targeted(self) -> bool:
        """Whether the residuals should be noise. Otherwise the caller chose how closely to fit."""
        return self.alpha in ("likelihood", "gcv")


@dataclass(frozen=True)
class Greedy:
    """Build a short sum of atoms, one at a time, whose weights have a bounded total size.

    Parameters
    ----------
    budget : float, optional
        The bound b on Σ|weights|. By default it is doubled until the fit succeeds.
    eta : float
        The slack η > 0 of the acceptance test, for `step="relaxed"`.
    step : {"corrective", "relaxed"}
        "corrective" refits all weights and a constant as it goes, and stops at a residual of 1.1
        times the noise level. "relaxed" is Algorithm 1 of Hofinger and Pillichshammer.
    atoms : {"translates", "gaussians", "sigmoids"}
        Translates of the kernel, Gaussians of variable width, or sigmoid ridge units.
    size : int, optional
        Stop at this many atoms, whatever the residual.
    """

    budget: float | None = None
    _: KW_ONLY
    eta: float = 1.0
    step: str = "corrective"
    atoms: str = "translates"
    size: int | None = None

    def __post_init__(self) -> None:
        _require_choice(self.step, "step", ("corrective", "relaxed"))
        _require_choice(self.atoms, "atoms", ("translates", "gaussians", "sigmoids"))
        for name in ("budget", "eta"):
            value = getattr(self, name)
            if (name == "eta" or value is not None) and as_number(value, name) == 0:
                raise ValueError(f"{name} is 0. Pass a positive number.")
        if self.eta != 1 and self.step != "relaxed":
            raise ValueError("eta belongs to step='relaxed'. Set that, or leave it out.")
        if self.size is not None:
            object.__setattr__(self, "size", as_count(self.size, "size", least=1))

    @property
    def _is_noise_targeted(self) -> bool:
        return self.step == "corrective" and self.size is None
