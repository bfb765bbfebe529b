"""What the sources say about the target's space, and how far each is to be believed."""

import numpy as np

from optuna_janus.models.arrays import TINY, Array, ranks
from optuna_janus.models.embedding import Bridge, Embedding
from optuna_janus.models.kernel_regression import default_settings
from optuna_janus.models.parzen import density_on_grid, overlap, perturb
from optuna_janus.search.sources import SourceModel, SourceStack

POOL_SIZE = 600
POOL_WIDTH = 0.18
GRID_SIZE = 128


class TaskPrior:
    """``pool`` holds draws from every source's promising density; ``owners`` says whose."""

    def __init__(self, models: list[SourceModel], bridge: Bridge, rng: np.random.Generator) -> None:
        self.models, self.bridge = models, bridge
        cube = bridge.target
        self._embed_source, self._embed = Embedding(bridge.source), Embedding(cube)
        self._stacks = {tuple(range(len(models))): SourceStack(models)}
        self.qualities = np.array([model.quality for model in models])
        # A parameter that the target lacks is held where the sources did best.
        tops = np.vstack([model.promising[:2] for model in models])
        middle = np.maximum((~np.isnan(tops)).sum(axis=0) - 1, 0) // 2  # NaN sorts last
        self._held = np.sort(tops, axis=0)[middle, np.arange(tops.shape[1])]
        promising = [bridge.to_target(model.promising) for model in models]
        each = max(POOL_SIZE // len(models), 4)
        widths = POOL_WIDTH * (np.arange(each) >= min(each // 4, 10))[:, None]
        self.pool = np.vstack(
            [
                perturb(cube, np.resize(top, (each, cube.dimension)), widths, rng)
                for top in promising
            ]
        )
        self.owners = np.repeat(np.arange(len(models)), each)
        relevances = np.array([self._log_relevances(model) for model in models])
        relevance = np.average(relevances, axis=0, weights=self.qualities + 1e-9)
        importance = np.exp((relevance - relevance.max()) / 2)
        self._scales = (importance * np.where(cube.categorical, 1.5, 4.0))[self._embed.axis]
        self._grid = self._embed(cube.uniform(GRID_SIZE, rng)) * self._scales
        self._regions = np.array([self._region(top) for top in promising])

    def _log_relevances(self, model: SourceModel) -> Array:
        """A source's, on the target's axes."""
        relevances = default_settings(self._embed)[:-2]
        shared = np.flatnonzero(self.bridge.partner >= 0)
        relevances[self.bridge.partner[shared]] = model.log_relevances[shared]
        return relevances

    def _region(self, promising: Array) -> Array:
        return density_on_grid(self._grid, self._embed(promising) * self._scales)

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
        mapped = np.where(self.bridge.partner < 0, self._held, self.bridge.to_source(points))
        return self._stacks[key](self._embed_source(mapped))

    def similarities(self, promising: Array, values: Array, predicted: Array) -> Array:
        """Quality, times the overlap of promising regions, times agreement on the trials' ranks."""
        n = len(values)
        if n < 3:
            return self.qualities
        overlaps = overlap(self._regions, self._region(promising)) + 1e-9
        actual = np.column_stack([ranks(column) for column in values.T])[:, None] - 0.5
        predicted = predicted - predicted.mean(axis=0)
        sizes = np.sqrt((predicted * predicted).sum(axis=0) * (actual * actual).sum(axis=0))
        correlations = ((predicted * actual).sum(axis=0) / (sizes + 1e-9)).mean(axis=1)
        agreement = np.maximum((n * correlations + 1) / (n + 2), 0)
        return self.qualities * overlaps / (overlaps.max() + TINY) * agreement
