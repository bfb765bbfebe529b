"""The unit cube that stands for a search space, each parameter on its own scale."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from optuna_janus.data.arrays import Array

SAME_POINT = 1e-14  # a few roundings of a coordinate


def cell_around(point: Array) -> Array:
    """The lower and upper corner of the points that a trial at ``point`` would also come from.

    A parameter that the trial never asked for could have had any value.
    """
    corners = [point - SAME_POINT, point + SAME_POINT]
    return np.where(np.isnan(point), [[-np.inf], [np.inf]], corners)


class Cube:
    """Maps raw values to [0, 1] and back. A category's raw value is its index.

    A discrete value owns a cell, so the ends of a range are drawn as often as its middle.
    NaN marks an absent parameter in either direction. ``step`` is 0 for a continuous parameter.
    """

    def __init__(self, low: Array, high: Array, step: Array, log: Array, categorical: Array):
        self.low, self.high, self.step, self.log = low, high, step, log
        self.categorical, self.discrete = categorical, step > 0
        self.dimension = len(low)
        self.numeric = np.flatnonzero(~categorical)
        self.has_discrete, self._has_log = bool(self.discrete.any()), bool(log.any())
        self._divisor = np.where(self.discrete, step, 1.0)
        self.levels = np.where(self.discrete, np.round((high - low) / self._divisor) + 1, np.inf)
        self._origin = self._warp(low - step / 2)
        self.span = self._warp(high + step / 2) - self._origin

    @classmethod
    def continuous(cls, dimension: int) -> "Cube":
        """The cube of real numbers from 0 to 1."""
        zeros = np.zeros(dimension)
        return cls(zeros, zeros + 1, zeros, zeros > 0, zeros > 0)

    def _warp(self, raw: Array) -> Array:
        if not self._has_log:
            return raw
        warped = np.where(self.log & ~(raw > 0), np.nan, raw)
        return np.log(warped, out=warped, where=self.log)

    def encode(self, raw: Array) -> Array:
        """Values outside their range land outside the cube."""
        return (self._warp(raw) - self._origin) / self.span

    def decode(self, points: Array) -> Array:
        """The nearest legal raw values."""
        raw = self._origin + points * self.span
        if self._has_log:
            np.exp(raw, out=raw, where=self.log)
        raw = np.where(points >= 1, self.high, np.where(points <= 0, self.low, raw))
        return np.minimum(np.maximum(self.on_grid(raw), self.low), self.high)

    def on_grid(self, raw: Array) -> Array:
        if not self.has_discrete:
            return raw
        rounded = self.low + np.round((raw - self.low) / self._divisor) * self.step
        return np.where(self.discrete, rounded, raw)

    def snap(self, points: Array) -> Array:
        """The nearest points that a trial can take."""
        points = np.minimum(np.maximum(points, 0), 1)
        if not self.has_discrete:
            return points
        return np.where(self.discrete, self.encode(self.decode(points)), points)

    def spacing(self, point: Array) -> Array:
        """Distance to the farther neighbouring value on each axis; 0 on a continuous one."""
        if not self.has_discrete:
            return np.zeros(self.dimension)
        raw = self.decode(point)
        lower = np.maximum(raw - self.step, self.low)
        return np.where(self.discrete, self.encode(lower + self.step) - self.encode(lower), 0)

    def uniform(self, count: int, rng: np.random.Generator) -> Array:
        return self.snap(rng.random((count, self.dimension)))

    def perturb(self, points: Array, widths: Array | float, rng: np.random.Generator) -> Array:
        """Gaussian moves. For a category, the width is the chance of a redraw."""
        moved = points + widths * rng.standard_normal(points.shape)
        redrawn = self.categorical & (rng.random(points.shape) < widths)
        moved = np.where(self.categorical, points, moved)
        return self.snap(np.where(redrawn | np.isnan(points), rng.random(points.shape), moved))

    def size(self) -> float:
        return math.prod(self.levels.tolist())

    def axis_values(self, axis: int) -> Array:
        """Every coordinate of a discrete axis."""
        raw = self.low[axis] + self.step[axis] * np.arange(self.levels[axis])
        return ((np.log(raw) if self.log[axis] else raw) - self._origin[axis]) / self.span[axis]

    def every_point(self) -> Iterator[Array]:
        return map(np.array, itertools.product(*map(self.axis_values, range(self.dimension))))
