"""The fragments of exported code that depend on the kind of atom. See `routines`."""

import math

from .._contents import Contents
from .._kernels import Anchored, Atoms, Kernel, Sigmoids, Stationary, WideGaussians
from .routines import SHARED

# A form makes each ATOM ready (VALUES), or puts in v what its derivatives share (FACTORS).
_RADIAL = {
    "ADD_AXIS": """
        if BY_PRODUCTS:
            total -= CENTERS[b, j, i] * z[p, j]
        else:
            s = STEP
            total += s * s
    """,
    "VALUES": "SUM_OVER_AXES; TO_ARGUMENT; EXPONENTIAL",
    "ATOM": "e[i] * VALUE_FACTOR",
    "FACTORS": """
        VALUES
        for i in range(LANES):
            SLOPE_FACTOR
            v[i] = e[i] * s
    """,
    "ADD_DERIVATIVES": """
        for i in range(LANES):
            sums[j, i] += v[i] * STEP
    """,
}

_PRODUCT = {
    "VALUES": """
        for i in range(LANES):
            v[i] = 1.0
        for j in range(D):
            AXIS_ARGUMENT
            EXPONENTIAL
            for i in range(LANES):
                v[i] *= e[i] * VALUE_FACTOR
    """,
    "FACTORS": "VALUES",
    "ADD_DERIVATIVES": """
        AXIS_ARGUMENT
        for i in range(LANES):
            SLOPE_FACTOR
            sums[j, i] += v[i] * s / VALUE_FACTOR * STEP
    """,
}

# The exponentials of up to 32 axes are taken as one, before the other factors can overflow.
_HALF_INTEGER_PRODUCT = _PRODUCT | {
    "VALUES": """
        reach = 1023.0 + faults[p]  # With a constant, GCC would branch and not vectorize.
        for i in range(LANES):
            v[i] = 1.0
        for start in range(0, D, 32):
            axes: Index = D - start
            if axes > 32:
                axes = 32
            for i in range(LANES):
                u[i] = 0.0
            for axis in range(axes):
                j = start + axis
                for i in range(LANES):
                    s = abs(STEP)
                    t[i] = min(s, reach)
                    u[i] += t[i]
                    v[i] *= VALUE_FACTOR
            HALF_POWERS
            for i in range(LANES):
                v[i] *= e[i]
    """,
    "DECAY": "u[i]",
    "AXIS_ARGUMENT": """
        for i in range(LANES):
            s = abs(STEP)
            t[i] = min(s, 1023.0)
    """,
}
_ANCHORED = {
    "VALUES": """
        for i in range(LANES):
            v[i] = 1.0
        for j in range(D):
            OVERLAPS
            for i in range(LANES):
                v[i] *= 1.0 + t[i]
    """,
    "FACTORS": "VALUES",
    "ADD_DERIVATIVES": """
        OVERLAPS
        for i in range(LANES):
            s = (0.5 if CENTERS[b, j, i] > z[p, j] else 0.0) - (
                0.5 if CENTERS[b, j, i] < z[p, j] else 0.0
            )
            sums[j, i] += v[i] * (0.5 * side + s) / (1.0 + t[i])
    """,
    "OVERLAPS": """
        side = 1.0 if z[p, j] > 0.0 else -1.0
        reach = abs(z[p, j])
        for i in range(LANES):
            s = side * CENTERS[b, j, i]
            s = 0.5 * (s + abs(s))
            t[i] = min(s, reach)
    """,
}

_SIGMOIDS = {
    "ADD_AXIS": "total -= STEP * SLOPES[b, j, i]",
    "DECAY": "abs(u[i]) * LOG2_E",
    "VALUES": """
        SUM_OVER_AXES
        HALF_POWERS
        for i in range(LANES):
            v[i] = 0.5 + copysign(1.0 / (1.0 + e[i]) - 0.5, u[i])
    """,
    "FACTORS": """
        SUM_OVER_AXES
        HALF_POWERS
        for i in range(LANES):
            v[i] = e[i] / ((1.0 + e[i]) * (1.0 + e[i]))
    """,
    "ADD_DERIVATIVES": """
        for i in range(LANES):
            sums[j, i] += v[i] * SLOPES[b, j, i]
    """,
}

# A profile, as in cpp/koksma/profiles.h, turns the squared distance u into its argument. Its value
# is then e * VALUE_FACTOR, and -2 dK/du is e * s after SLOPE_FACTOR.
_GAUSSIAN = {
    "TO_ARGUMENT": "",
    "DECAY": "u[i]",
    "EXPONENTIAL": "HALF_POWERS",
    "VALUE_FACTOR": "1.0",
    "SLOPE_FACTOR": "s = 2.0 * LN_2",
}

_WIDE_GAUSSIAN = _GAUSSIAN | {
    "DECAY": "u[i] * RATES[b, 0, i]",
    "SLOPE_FACTOR": "s = 2.0 * LN_2 * RATES[b, 0, i]",
}

_HALF_INTEGER = {
    "TO_ARGUMENT": "square_roots(u, t)",
    "DECAY": "t[i]",
    "EXPONENTIAL": "HALF_POWERS",
}

_PROFILES = {
    math.inf: _GAUSSIAN,
    0.5: _HALF_INTEGER | {"VALUE_FACTOR": "1.0", "SLOPE_FACTOR": "s = LN_2 / (t[i] + 1e-60)"},
    1.5: _HALF_INTEGER | {"VALUE_FACTOR": "1.0 + LN_2 * t[i]", "SLOPE_FACTOR": "s = LN_2 * LN_2"},
    2.5: _HALF_INTEGER
    | {
        "VALUE_FACTOR": "1.0 + (LN_2 + LN_2 * LN_2 / 3.0 * t[i]) * t[i]",
        "SLOPE_FACTOR": "s = LN_2 * LN_2 / 3.0 * (1.0 + LN_2 * t[i])",
    },
}

# As in cpp/koksma/matern_table.h: the leading bits of u choose a polynomial in the others.
_ANY_MATERN = {
    "DECAY": "t[i]",
    "TO_ARGUMENT": """
        for i in range(LANES):
            u[i] = min(u[i], LAST_SQUARE)
    """,
    "AXIS_ARGUMENT": """
        for i in range(LANES):
            s = STEP
            u[i] = s * s
        TO_ARGUMENT
    """,
    "FIND_PIECE": """
        a = max(u[i], FIRST_SQUARE)
        piece: Bits = (bits(a) >> 49) - FIRST_PIECE
        if piece > LAST_PIECE:  # Only for NaN.
            piece = LAST_PIECE
        a = from_bits(((bits(a) << 15) >> 12) + bits(2.0)) - 3.0
    """,
    "EXPONENTIAL": """
        for i in range(LANES):
            FIND_PIECE
            t[i] = abs(EXPONENT)
        HALF_POWERS
    """,
    "VALUE_FACTOR": "1.0",
    "SLOPE_FACTOR": "FIND_PIECE; s = LOG_SLOPE",
}


def has_closed_form(nu: float) -> bool:
    return nu in _PROFILES


def unit_atoms(contents: Contents) -> Atoms:
    """Return the atoms as the core evaluates them: a Bessel kernel is a Matérn kernel."""
    atoms = contents.kernel
    return atoms._unit(contents.dimension) if isinstance(atoms, Kernel) else atoms


def routines_for(contents: Contents) -> dict[str, str]:
    """Return the fragments for this kind of model. The whole is under "ROUTINES"."""
    match atoms := unit_atoms(contents):
        case Stationary():
            own = _PROFILES.get(atoms.nu, _ANY_MATERN)
            if not atoms.is_product or atoms.nu == math.inf:
                own = own | _RADIAL
            else:
                own = own | (_HALF_INTEGER_PRODUCT if has_closed_form(atoms.nu) else _PRODUCT)
        case Anchored():
            own = _ANCHORED
        case Sigmoids():
            own = _SIGMOIDS
        case WideGaussians():
            own = _RADIAL | _WIDE_GAUSSIAN
        case _:
            raise TypeError(f"{atoms!r} is not one of koksma's kernels, so it cannot be exported.")
    return SHARED | own
