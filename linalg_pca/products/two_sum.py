"""Knuth's TwoSum: an addition, together with its rounding error."""

from typing import Any


def two_sum(x: Any, y: Any) -> tuple[Any, Any]:
    """Return x + y rounded, and exactly what the rounding lost."""
    total = x + y
    y_part = total - x
    x_part = total - y_part
    return total, (x - x_part) + (y - y_part)
