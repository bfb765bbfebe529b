"""Points of a mixed space as vectors, and the passage from one space to another."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.models.arrays import Array
from optuna_janus.models.cube import Cube


class Embedding:
    """Different categories are 1 apart. An absent number sits in the middle of its range."""

    def __init__(self, cube: Cube) -> None:
        widths = np.where(cube.categorical, cube.levels, 1).astype(int)
        self.categorical = cube.categorical
        self.axis = np.repeat(np.arange(cube.dimension), widths)  # of each embedded column
        self._one_hot = cube.categorical[self.axis]
        self._choices = np.concatenate([[], *((np.arange(w) + 0.5) / w for w in widths)])

    def __call__(self, points: Array) -> Array:
        embedded = np.where(np.isnan(points), np.where(self.categorical, -1.0, 0.5), points)
        if not self.categorical.any():
            return embedded
        embedded = embedded[:, self.axis]
        return np.where(
            self._one_hot, (np.abs(embedded - self._choices) < 1e-9) * 0.5**0.5, embedded
        )


@dataclass(frozen=True)
class Bridge:
    """Matches the sources' parameters to the target's.

    ``partner`` has, for each source axis, its target axis or -1. For a target axis that is
    categorical, ``choices[source axis]`` has the raw source value of each choice, or NaN.
    """

    source: Cube
    target: Cube
    partner: Array
    choices: dict[int, Array]

    def to_source(self, points: Array) -> Array:
        raw = self.target.decode(points)[:, self.partner]
        raw[:, self.partner < 0] = np.nan
        for axis, values in self.choices.items():
            raw[:, axis] = np.append(values, np.nan)[
                np.nan_to_num(raw[:, axis], nan=-1).astype(int)
            ]
        return np.clip(self.source.encode(raw), -10, 11)

    def to_target(self, points: Array) -> Array:
        """The nearest legal points; NaN where the sources say nothing."""
        source_raw = self.source.decode(points)
        raw = np.full((len(points), self.target.dimension), np.nan)
        for axis in np.flatnonzero(self.partner >= 0).tolist():
            values = source_raw[:, axis]
            if axis in self.choices:
                gaps = np.nan_to_num(np.abs(values[:, None] - self.choices[axis]), nan=np.inf)
                limit = 0.5 if self.source.categorical[axis] else np.inf
                values = np.where(gaps.min(axis=1) < limit, gaps.argmin(axis=1), np.nan)
            raw[:, self.partner[axis]] = np.where(
                np.isnan(values), raw[:, self.partner[axis]], values
            )
        return self.target.snap(self.target.encode(np.clip(raw, self.target.low, self.target.high)))
