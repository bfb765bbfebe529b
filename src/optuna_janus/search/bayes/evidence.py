"""The trials that the Gaussian process is fitted to, and the sources' weights given them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, lengths, smallest
from optuna_janus.data.note import MOST_SOURCES, Note
from optuna_janus.models.conditions import Conditions
from optuna_janus.models.constraints import smooth_constraints
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.gp import Tuning, tune
from optuna_janus.models.improvement import best_first
from optuna_janus.search.transfer.prior import LEAST_TRIALS, TaskPrior

TREND_DEVIATION = 0.5  # of the factor on the sources' prediction
FULL_TRUST = 0.33  # the similarity at which the sources count in full
MOST_TRIALS, MOST_RANKED = 120, 1000  # fitted, and ranked to choose those: they bound the CPU
LATEST = 40  # are always fitted, or a poor point would be proposed again
HALF_LIFE = 10.0  # trials after which the target's own count as much as the sources
PROMISING_SHARE, MOST_PROMISING = 0.15, 12  # per objective


def n_promising(values: Array) -> int:
    return min(max(2, math.ceil(PROMISING_SHARE * len(values))), MOST_PROMISING * values.shape[1])


@dataclass(frozen=True)
class Output:
    """An objective, a constraint or the failures, at the embedded ``inputs``.

    For an objective, ``weights`` turn the sources' predictions into a prior mean.
    """

    key: object
    inputs: Array
    y: Array
    predicted: Array
    weights: Array | None = None  # (source, objective)

    def trend(self, predicted: Array) -> tuple[Array, Array]:
        """The prior mean, and a feature that lets its size adapt."""
        if self.weights is None:
            return np.zeros(len(predicted)), np.empty((len(predicted), 0))
        mean = np.tensordot(predicted - self.predicted.mean(axis=0), self.weights)
        return mean, TREND_DEVIATION * mean[:, None]

    @property
    def mean(self) -> Array:
        return self.trend(self.predicted)[0]

    @property
    def features(self) -> Array:
        return self.trend(self.predicted)[1]

    def tune(self, embedding: Embedding) -> Tuning:
        return tune(embedding, self.inputs, self.y, self.mean, self.features)


@dataclass(frozen=True)
class Evidence:
    """The target's trials, best first, and the weights of the sources that count."""

    points: Array
    inputs: Array
    values: Array
    feasible: Array
    outputs: list[Output]  # the objectives, then what must not exceed 0
    sources: Array
    keys: Array
    weights: Array
    predicted: Array  # (trial, source, objective)
    sources_share: float  # the target's own trials take over as they accumulate

    def note(self, origin: str) -> Note:
        return Note(origin).with_weights(self.keys, self.weights * self.sources_share)


class Gatherer:
    """Gives the evidence of the first rows; of many, the best and the latest."""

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

    def _violation(self, rows: Array) -> Array:
        """A trial outside the present ranges informs the model, but cannot be reached again."""
        archive = self.archive
        return np.where(
            archive.complete[rows] & ~archive.inside[rows], np.inf, archive.violation[rows]
        )

    def _rows(self, count: int) -> Array:
        rows = np.flatnonzero(self.archive.usable[:count])[-MOST_RANKED:]
        if (best := self.archive.leader(count)) is not None and best < rows[0]:
            rows = np.append(best, rows)
        if not len(rows):
            return rows
        order = best_first(self.archive.values[rows], self._violation(rows))
        latest = order >= len(rows) - LATEST
        return rows[order[latest | (np.cumsum(~latest) <= MOST_TRIALS - LATEST)]]

    def _limits(self, rows: Array, inputs: Array, count: int) -> Iterator[Output]:
        archive, offsets = self.archive, inputs[1:] - inputs[0]
        apart = lengths(offsets).all()
        for column, recorded in enumerate(archive.constraints[rows].T):
            smooth = smooth_constraints(recorded[:, None], offsets if apart else offsets[:0])
            for side, y in enumerate(smooth.T):
                yield Output((column, side, len(smooth.T)), inputs, y, inputs[:, :0])
        latest = np.arange(max(count - MOST_TRIALS, 0), count)
        if archive.failed[latest].sum() > 1:
            failed = np.where(archive.failed[latest], 1.0, -1.0)
            yield Output(
                "failures", self.embed(archive.points[latest]), failed, np.empty((len(latest), 0))
            )

    def evidence(self, count: int) -> Evidence:
        archive, rows = self.archive, self._rows(count)
        points, values, predicted = archive.points[rows], archive.values[rows], self._at_rows(rows)
        sources, keys, weights = np.empty(0, int), np.empty(0, int), np.empty(0)
        if self.prior is not None:
            promising = points[: n_promising(values)]
            similarities = self.prior.similarities(promising, values, predicted) + 1e-9
            kept = MOST_SOURCES if len(rows) >= LEAST_TRIALS else len(similarities)
            sources = np.sort(smallest(-similarities, kept))
            keys, trust = self.prior.keys[sources], min(1, similarities.max() / FULL_TRUST)
            weights = trust * similarities[sources] / similarities[sources].sum()
        inputs, predicted = self.embed(points), predicted[:, sources]
        outputs = [
            Output(k, inputs, y, predicted, np.outer(weights, own) if len(sources) else None)
            for k, (y, own) in enumerate(zip(values.T, np.eye(values.shape[1]), strict=True))
        ]
        outputs += self._limits(rows, inputs, count) if len(rows) else []
        return Evidence(
            points, inputs, values, self._violation(rows) == 0, outputs, sources, keys, weights,
            predicted, HALF_LIFE / (HALF_LIFE + archive.usable[:count].sum()),
        )  # fmt: skip
