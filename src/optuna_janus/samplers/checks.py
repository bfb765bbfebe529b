"""Argument checks whose errors name the argument, the value and what is legal."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any


def _error(name: str, value: Any, legal: str, right_type: bool) -> Exception:
    return (ValueError if right_type else TypeError)(f"{name} must be {legal}, got {value!r}.")


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(name: str, value: Any, low: int, alternative: str = "") -> int:
    if _is(value, Integral) and value >= low:
        return int(value)
    right_type = _is(value, Integral) or (bool(alternative) and isinstance(value, str))
    raise _error(name, value, f"{alternative}an integer of at least {low}", right_type)


def number(
    name: str, value: Any, high: float = math.inf, *, zero: bool = True, alternative: str = ""
) -> float:
    if _is(value, Real) and math.isfinite(value) and 0 <= value <= high and (zero or value > 0):
        return float(value)
    interval = f"{'[' if zero else '('}0, {high:g}{']' if high < math.inf else ')'}"
    right_type = _is(value, Real) or (bool(alternative) and isinstance(value, str))
    raise _error(name, value, f"{alternative}a number in {interval}", right_type)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def integer_or_auto(name: str, value: Any, low: int) -> int | None:
    """None stands for "auto"."""
    return None if _is_auto(value) else integer(name, value, low, '"auto" or ')


def number_or_auto(
    name: str, value: Any, high: float = math.inf, *, zero: bool = True
) -> float | None:
    """None stands for "auto"."""
    if _is_auto(value):
        return None
    return number(name, value, high, zero=zero, alternative='"auto" or ')


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise _error(name, value, f"one of {', '.join(map(repr, choices))}", isinstance(value, str))


def instance(name: str, value: Any, kind: type, legal: str) -> Any:
    if isinstance(value, kind):
        return value
    raise _error(name, value, legal, right_type=False)


def flag(name: str, value: Any) -> bool:
    return instance(name, value, bool, "True or False")
