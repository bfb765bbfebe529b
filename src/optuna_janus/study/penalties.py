"""Recognises the constants that an objective returns in place of failing."""

import math

import numpy as np

from optuna_janus.data.arrays import Array

HUGE = 1e290  # differences of larger numbers overflow
LEAST_AT_FIRST_SIGHT, LEAST_ALONE = 999, 99_999
FAR = 100  # times the span of the other values
MOST_CONSTANTS = 3


def looks_typed(value: float) -> bool:
    """Three digits, to single precision: 1e10, 5000, 0 or 999999; or the largest of a type."""
    for candidate in (value, value + math.copysign(1, value)):
        if abs(candidate - float(f"{candidate:.2e}")) <= 1e-7 * abs(candidate):
            return candidate == value or abs(value) >= LEAST_AT_FIRST_SIGHT
    return value in (2.0**31 - 1, 2.0**63, float(np.finfo(np.float32).max))


class Penalties:
    """For one minimised objective. A penalty looks typed, and it is either far above all other
    values, or a high plateau: the same at unrelated points, where few other values look typed.
    """

    def __init__(self) -> None:
        self._typed: dict[float, dict[str, object]] = {}  # the first parameters with each value
        self._plateaus: set[float] = set()
        self._n_others, self._lowest, self._highest = 0, math.inf, -math.inf
        self.constants: frozenset[float] = frozenset()

    def add(self, value: float, params: dict[str, object]) -> None:
        self._lowest = min(self._lowest, value)
        if looks_typed(value):
            first = self._typed.setdefault(value, params)
            floats = [name for name, own in params.items() if isinstance(own, float)]
            differing = sum(first.get(name) != params[name] for name in floats)
            if 2 * differing > len(floats):  # a probe of an idle parameter ties too
                self._plateaus.add(value)
        else:
            self._n_others, self._highest = self._n_others + 1, max(self._highest, value)
        if self._typed:
            self.constants = frozenset(self._find())

    def _find(self) -> list[float]:
        top: Array = np.sort(np.fromiter(self._typed, float))[: -MOST_CONSTANTS - 2 : -1]
        found, lowest = [], self._lowest
        for index, value in enumerate(top[:MOST_CONSTANTS].tolist()):
            below = max([self._highest, *top[index + 1 : index + 2].tolist()])
            if below == -math.inf:
                far = value >= LEAST_ALONE
            else:
                span = max(below - lowest, abs(lowest))
                far = value >= LEAST_AT_FIRST_SIGHT and value - below > FAR * span
            high = value > min(self._highest, LEAST_AT_FIRST_SIGHT * max(abs(lowest), 1))
            plateau = value in self._plateaus and self._n_others > 2 * len(self._typed) and high
            if far:
                found = top[: index + 1].tolist()
            elif plateau:
                found.append(value)
        return found
