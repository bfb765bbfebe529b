"""What the cells of one column mean. A column maps row numbers to its filled cells."""

import math
import re
import statistics
import unicodedata
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

Column = dict[int, Any]
MAX_CHOICES = 100
_FEW_CHOICES = 20
_GAPS = {"na", "n/a", "#n/a", "nan", "null", "-"}
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.I)
_FORMATTED = re.compile(r"[-+−(']?[$€£]?\s?\d[\d.,'\s]*(e[-+]?\d+)?\s?[%$€£)]?|#.+[!?]", re.I)


def read_cell(text: str, decimal: str, thousands: str | None) -> Any:
    plain = text.replace(thousands or "", "")
    # Beside decimal commas, 1.234 may be a thousand times more than it seems.
    ambiguous = decimal != "." and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", plain)
    if not ambiguous and _NUMBER.fullmatch(plain := plain.replace(decimal, ".")):
        number = float(plain)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return {"true": True, "false": False}.get(text.casefold(), unicodedata.normalize("NFC", text))


def _not_a_number(name: str, column: Column, row: int, otherwise: str) -> ValueError:
    advice = "Correct the cell"
    if re.fullmatch(r"-?\d+([.,'\s]\d+)+(e.+)?", str(column[row]), re.I):
        advice = "For decimal commas pass decimal=','; for thousands separators, thousands="
    problem = f"Column {name!r} has {column[row]!r} in data row {row}, which is not a number"
    return ValueError(f"{problem}. {advice}; {otherwise}.")


def numbers_of(name: str, column: Column) -> Column:
    column = {row: c for row, c in column.items() if str(c).casefold() not in {*_GAPS, "none"}}
    for row, cell in column.items():
        if isinstance(cell, str | bool):
            raise _not_a_number(name, column, row, "if the row is no trial, remove it")
    return column


def _range_of(numbers: Column) -> tuple[BaseDistribution, Column]:
    """The range of the values; logarithmic if they crowd at its low end."""
    low, high, middle = (f(numbers.values()) for f in (min, max, statistics.median))
    log = 0 < 10 * low <= high and middle < ((low * high) ** 0.5 + (low + high) / 2) / 2
    if all(isinstance(number, int) for number in numbers.values()):
        return IntDistribution(int(low), int(high), log=log), numbers
    return FloatDistribution(low, high, log=log), {row: float(n) for row, n in numbers.items()}


def parameter_of(
    name: str, column: Column, categorical: bool, exported: bool
) -> tuple[BaseDistribution, Column]:
    """The distribution and the values. Numbers with a stray cell raise a ValueError."""
    filled = {row: cell for row, cell in column.items() if str(cell).casefold() not in _GAPS}
    numbers = {r: c for r, c in filled.items() if type(c) in (int, float) and math.isfinite(c)}
    words = {r: str(c) for r, c in filled.items() if r not in numbers and str(c).lower() != "none"}
    formatted = [row for row, word in words.items() if _FORMATTED.fullmatch(word)]
    distinct = len(set(filled.values()))
    if exported and distinct <= min(_FEW_CHOICES, len(filled) / 2):  # "scale" or 0.1, or "64,64"
        sizes = not numbers and all(re.fullmatch(r"[1-9][\d, ]*", words[row]) for row in formatted)
        categorical |= sizes or not formatted
    if not categorical and words and 2 * (len(numbers) + len(formatted)) > len(filled):
        advice = "if these are choices, list the column in categorical="
        raise _not_a_number(name, column, (formatted or list(words))[0], advice)
    if numbers and not words:
        if not categorical and (len(numbers) == len(filled) or distinct > MAX_CHOICES):
            return _range_of(numbers)
        column = {row: numbers.get(row) for row in filled}
    column = {row: None if cell == "None" else cell for row, cell in column.items()}
    choices = list(dict.fromkeys(column.values())) or [None]
    if len(choices) > MAX_CHOICES:
        raise ValueError(f"Column {name!r} has {len(choices)} choices; the limit is {MAX_CHOICES}.")
    return CategoricalDistribution(choices), column
