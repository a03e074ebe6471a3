"""Checks of what callers pass."""

import numbers
from typing import Any

from melmill.errors import UsageError


def whole(name: str, value: Any, *, least: int | None = None, most: int | None = None) -> int:
    """Return an argument as a Python integer, or say why it cannot serve."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or value % 1 != 0:
        raise UsageError(f"{name} is {value!r}. Give a whole number.")
    if least is not None and value < least:
        raise UsageError(f"{name} is {value}. Give at least {least}.")
    if most is not None and value > most:
        raise UsageError(f"{name} is {value}. Give at most {most}.")
    return int(value)
