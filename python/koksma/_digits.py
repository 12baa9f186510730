"""Writes numbers out: bounds without weakening them, and values for JSON."""

import math


def rounded_outward(value: float, up: bool, digits: int = 4) -> str:
    import decimal

    context = decimal.Context(digits, decimal.ROUND_CEILING if up else decimal.ROUND_FLOOR)
    return f"{float(context.create_decimal(repr(float(value)))):.{digits}g}"


def chance_of_failure(confidence: float) -> str:
    """Return 1 − confidence, rounded up once the noise of the subtraction is gone."""
    return rounded_outward(float(f"{1 - confidence:.8g}"), up=True, digits=3)


def json_number(value: float | None) -> float | None:
    """JSON has no infinity."""
    return float(value) if value is not None and math.isfinite(value) else None
