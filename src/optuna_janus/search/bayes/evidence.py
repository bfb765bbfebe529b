"""The trials that the Gaussian process is fitted to, and the sources' weights given them."""

import math
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, smallest
from optuna_janus.data.note import Note
from optuna_janus.models.conditions import Conditions
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.gp import compress, fit_settings
from optuna_janus.models.improvement import best_first
from optuna_janus.search.transfer.prior import LEAST_TRIALS, TaskPrior

ITERATIONS = 10
TREND_DEVIATION = 0.5  # of the factor on the sources' prediction
FULL_TRUST = 1 / 3  # the similarity at which the sources count in full
MOST_SOURCES = 8
MOST_TRIALS = 120
HALF_LIFE = 10  # trials after which the target's own count as much as the sources
PROMISING_SHARE, MOST_PROMISING = 0.15, 12  # per objective


def n_promising(values: Array) -> int:
    return min(max(2, math.ceil(PROMISING_SHARE * len(values))), MOST_PROMISING * values.shape[1])


@dataclass(frozen=True)
class Evidence:
    """The target's trials, best first, and the weights of the sources that count."""

    points: Array
    inputs: Array
    values: Array
    constraints: Array
    feasible: Array
    sources: Array
    keys: Array
    weights: Array
    predicted: Array  # (trial, source, objective)
    sources_share: float  # the target's own trials take over as they accumulate

    def note(self, origin: str) -> Note:
        shares = np.round(1000 * self.weights * self.sources_share).astype(int)
        leading = [k for k in smallest(-shares, MOST_SOURCES) if shares[k]]
        sources, weights = self.keys[leading].tolist(), shares[leading].tolist()
        return Note(origin, sources=tuple(sources), weights=tuple(weights))

    def mix(self, rng: np.random.Generator) -> Array:
        """Weights of the objectives, for asking the sources which point is better."""
        m = self.values.shape[1]
        return rng.dirichlet(np.ones(m)) if m > 1 and len(self.values) else np.full(m, 1 / m)

    def trend(self, predicted: Array, column: int) -> tuple[Array, Array]:
        """The prior mean of an output, and a feature that lets its size adapt."""
        if column >= self.values.shape[1]:
            return np.zeros(len(predicted)), np.empty((len(predicted), 0))
        mean = (predicted[..., column] - self.predicted[..., column].mean(axis=0)) @ self.weights
        return mean, TREND_DEVIATION * mean[:, None]

    def outputs(self) -> list[Array]:
        """The compressed objectives, then the constraints, whose zero keeps its meaning."""
        scaled = self.constraints / (np.abs(self.constraints).max(axis=0, initial=0) + TINY)
        scaled = np.arcsinh(scaled / (np.abs(scaled).mean(axis=0) + TINY))
        return [*map(compress, self.values.T), *scaled.T]

    def fit_settings(self, embedding: Embedding) -> list[Array]:
        settings = []
        for column, z in enumerate(self.outputs()):
            mean, features = self.trend(self.predicted, column)
            settings.append(fit_settings(embedding, self.inputs, z - mean, features, ITERATIONS))
        return settings


class Gatherer:
    """Gives the evidence of the first n usable trials; of many, the best and the latest."""

    def __init__(self, archive: Archive, prior: TaskPrior | None) -> None:
        self.archive, self.prior, self.embed = archive, prior, Embedding(archive.cube)
        self._predicted: dict[int, Array] = {}

    def predict(self, points: Array, sources: Array | None = None) -> Array:
        """Shape (points, sources, objectives); all sources unless some are named."""
        if self.prior is None:
            return np.zeros((len(points), 0, self.archive.values.shape[1]))
        return self.prior.predict(points, sources)

    def conditions(self, count: int) -> Conditions:
        """Of the first ``count`` rows, and of the sources that know every parameter."""
        rows = np.flatnonzero(self.archive.complete[:count])[-MOST_TRIALS:]
        sources = [model.points for model in self.prior.models[:MOST_SOURCES]] if self.prior else []
        whole = [points for points in sources if not np.isnan(points).all(axis=0).any()]
        return Conditions(np.vstack([self.archive.points[rows], *whole]))

    def _at_rows(self, rows: Array) -> Array:
        for row in rows.tolist():  # one at a time, so that the result never depends on the batch
            if row not in self._predicted:
                self._predicted[row] = self.predict(self.archive.points[row : row + 1])[0]
        if not len(rows):
            return self.predict(self.archive.points[:0])
        return np.array([self._predicted[row] for row in rows.tolist()])

    def evidence(self, n: int) -> Evidence:
        archive = self.archive
        rows = np.flatnonzero(archive.usable[: len(archive)])[:n]
        if n:
            order = best_first(archive.values[rows], archive.violation[rows])
            latest = order >= n - MOST_TRIALS // 3
            rows = rows[order[latest | (np.cumsum(~latest) <= MOST_TRIALS - MOST_TRIALS // 3)]]
        points, values, predicted = archive.points[rows], archive.values[rows], self._at_rows(rows)
        sources, keys, weights = np.empty(0, int), np.empty(0, int), np.empty(0)
        if self.prior is not None:
            promising = points[: n_promising(values)]
            similarities = self.prior.similarities(promising, values, predicted) + 1e-9
            kept = MOST_SOURCES if n >= LEAST_TRIALS else len(similarities)
            sources = np.sort(smallest(-similarities, kept))
            keys = self.prior.keys[sources]
            trust = min(1, similarities.max() / FULL_TRUST)
            weights = trust * similarities[sources] / similarities[sources].sum()
        return Evidence(
            points, self.embed(points), values, np.nan_to_num(archive.constraints[rows]),
            archive.violation[rows] == 0, sources, keys, weights, predicted[:, sources],
            HALF_LIFE / (HALF_LIFE + n),
        )  # fmt: skip
