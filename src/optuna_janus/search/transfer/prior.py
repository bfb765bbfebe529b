"""What the sources say about the target's space, and how far each is to be believed."""

import numpy as np

from optuna_janus.data.arrays import TINY, Array, ranks, squared_distances
from optuna_janus.data.cube import Cube
from optuna_janus.models.embedding import Embedding
from optuna_janus.search.transfer.source import SourceModel, SourceStack

POOL_SIZE = 600  # points over all sources, each of which predicts them all
POOL_WIDTH = 0.18  # of the kernels around a source's promising trials
MOST_EXACT = 10  # of those trials that enter the pool unchanged
GRID_SIZE = 128  # random points on which densities are compared
SHARPNESS = (4.0, 1.5)  # inverse widths of those densities: on a number, and on a category
LEAST_TRIALS = 3  # before the target says anything about a source


def overlap(densities: Array, other: Array) -> Array:
    """(1 - TV) / (1 + TV), for the total variation TV between distributions over one grid."""
    variation = np.abs(densities - other).sum(axis=-1) / 2
    return (1 - variation) / (1 + variation)


class TaskPrior:
    """``pool`` holds draws from every source's promising density; ``owners`` says whose.

    Sources are numbered by their position in ``models``; ``keys`` has the numbers for notes.
    """

    def __init__(
        self, by_key: dict[int, SourceModel], cube: Cube, rng: np.random.Generator
    ) -> None:
        self.keys, self._embed = np.array(list(by_key)), Embedding(cube)
        self.models = models = list(by_key.values())
        self._stacks = {tuple(range(len(models))): SourceStack(models)}
        self.qualities = np.array([model.quality for model in models])
        promising = [cube.snap(model.promising) for model in models]
        each = max(POOL_SIZE // len(models), 4)
        widths = POOL_WIDTH * (np.arange(each) >= min(each // 4, MOST_EXACT))[:, None]
        tops = [np.resize(top, (each, cube.dimension)) for top in promising]
        self.pool = np.vstack([cube.perturb(top, widths, rng) for top in tops])
        self.owners = np.repeat(np.arange(len(models)), each)
        relevances = [model.log_relevances for model in models]
        relevance = np.average(relevances, axis=0, weights=self.qualities + 1e-9)
        importance = np.exp((relevance - relevance.max()) / 2)
        self._scales = (importance * np.take(SHARPNESS, cube.categorical))[self._embed.axis]
        self._grid = self._embed(cube.uniform(GRID_SIZE, rng)) * self._scales
        self._regions = np.array([self._region(top) for top in promising])

    def _region(self, promising: Array) -> Array:
        """A Parzen density of these points, as a distribution over the grid."""
        squared = squared_distances(self._grid, self._embed(promising) * self._scales)
        density = np.exp((squared.min() - squared) / 2).sum(axis=1)
        return density / density.sum()

    def predict(self, points: Array, sources: Array | None = None) -> Array:
        """Shape (points, sources, objectives)."""
        key = tuple(range(len(self.models)) if sources is None else sources.tolist())
        if not len(points):
            return np.zeros((0, len(key), len(self.models[0].offsets)))
        if key not in self._stacks:
            everyone = next(iter(self._stacks))
            self._stacks = {
                everyone: self._stacks[everyone],
                key: SourceStack([self.models[k] for k in key]),
            }
        return self._stacks[key](self._embed(points))

    def similarities(self, promising: Array, values: Array, predicted: Array) -> Array:
        """Quality, times the overlap of promising regions, times agreement on the trials' ranks."""
        n = len(values)
        if n < LEAST_TRIALS:
            return self.qualities
        overlaps = overlap(self._regions, self._region(promising)) + 1e-9
        actual = np.column_stack([ranks(column) for column in values.T])[:, None] - 0.5
        predicted = predicted - predicted.mean(axis=0)
        sizes = np.sqrt((predicted * predicted).sum(axis=0) * (actual * actual).sum(axis=0))
        correlations = ((predicted * actual).sum(axis=0) / (sizes + 1e-9)).mean(axis=1)
        agreement = np.maximum((n * correlations + 1) / (n + 2), 0)
        return self.qualities * overlaps / (overlaps.max() + TINY) * agreement
