"""Points of the cube as real vectors, for models that need distances."""

import numpy as np

from optuna_janus.data.arrays import Array
from optuna_janus.data.cube import Cube


class Embedding:
    """Different categories are 1 apart. The middle of a range is 0, and so is an absent number."""

    def __init__(self, cube: Cube) -> None:
        widths = np.where(cube.categorical, cube.levels, 1).astype(int)
        self.categorical = cube.categorical
        self.axis = np.repeat(np.arange(cube.dimension), widths)  # of each embedded column
        self._one_hot = cube.categorical[self.axis]
        self._choices = np.concatenate([[], *((np.arange(w) + 0.5) / w for w in widths)])

    def __call__(self, points: Array) -> Array:
        embedded = np.where(np.isnan(points), np.where(self.categorical, -1.0, 0.5), points)
        if not self.categorical.any():
            return embedded - 0.5
        embedded = embedded[:, self.axis]
        return np.where(
            self._one_hot, (np.abs(embedded - self._choices) < 1e-9) * 0.5**0.5, embedded - 0.5
        )
