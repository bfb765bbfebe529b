"""The TPE model of a task: its promising trials, the rest, and a Parzen density of each."""

import math

import numpy as np

from optuna_janus.models.arrays import TINY, Array, squared_distances
from optuna_janus.models.cube import Cube
from optuna_janus.models.embedding import Embedding

PROMISING_SHARE = 0.15
CATEGORY_CHANGE = 0.3


def n_promising(n_trials: int, n_objectives: int) -> int:
    most = 12 if n_objectives == 1 else 25
    return min(max(2, math.ceil(PROMISING_SHARE * n_trials)), most, n_trials)


def perturb(cube: Cube, points: Array, widths: Array | float, rng: np.random.Generator) -> Array:
    """Draws from the kernels at ``points``. For a category, the width is the chance of a redraw."""
    moved = points + widths * rng.standard_normal(points.shape)
    redrawn = cube.categorical & (rng.random(points.shape) < widths)
    moved = np.where(cube.categorical, points, moved)
    return cube.snap(np.where(redrawn | np.isnan(points), rng.random(points.shape), moved))


def overlap(densities: Array, other: Array) -> Array:
    """(1 - TV) / (1 + TV), for the total variation TV between distributions over one grid."""
    variation = np.abs(densities - other).sum(axis=-1) / 2
    return (1 - variation) / (1 + variation)


def density_on_grid(grid: Array, centres: Array) -> Array:
    """A distribution over the grid's points, from unit Gaussian kernels at the centres."""
    squared = squared_distances(grid, centres)
    density = np.exp((squared.min() - squared) / 2).sum(axis=1)
    return density / density.sum()


class Parzen:
    """``points`` are ordered best first."""

    def __init__(self, cube: Cube, embedding: Embedding, points: Array, n_objectives: int) -> None:
        self._cube, n = cube, len(points)
        k = n_promising(n, n_objectives)
        self.promising = points[:k]
        weights = np.log((k + 0.5) / np.arange(1, k + 1)) if n_objectives == 1 else np.ones(k)
        self._weights = weights / weights.sum()
        known = np.where(np.isnan(self.promising), 0.5, self.promising)
        spread = np.sqrt(self._weights @ (known - self._weights @ known) ** 2)
        floor = np.maximum(0.6 / cube.levels, 1.5 / (n + 4))
        widths = np.minimum(0.7 * np.maximum(spread, floor), 0.3)
        self.widths = np.where(cube.categorical, CATEGORY_CHANGE, widths)
        other = CATEGORY_CHANGE / np.where(cube.categorical, cube.levels, 1)
        stay = 1 - CATEGORY_CHANGE + other
        scales = np.where(cube.categorical, np.sqrt(2 * np.log(stay / other)), 1 / self.widths)
        self._scales = scales[embedding.axis]
        self._centres = embedding(points) * self._scales
        uniform = np.where(cube.categorical, other / CATEGORY_CHANGE / stay, 2.5 * self.widths)
        self._uniform = float(uniform.prod()) + TINY  # the prior, against a kernel's peak

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        picks = np.searchsorted(np.cumsum(self._weights)[:-1], rng.random(count))
        widths = self.widths * 2 ** rng.uniform(-1, 1, (count, 1))
        return perturb(self._cube, self.promising[picks], widths, rng)

    def log_ratio(self, embedded: Array) -> Array:
        """log l(x) / g(x), up to a constant."""
        kernels = np.exp(squared_distances(embedded * self._scales, self._centres) / -2)
        k = len(self._weights)
        promising = k * (kernels[:, :k] @ self._weights) + self._uniform
        return np.log(promising / (kernels[:, k:].sum(axis=1) + self._uniform))
