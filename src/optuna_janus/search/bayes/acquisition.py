"""Scores candidates by a regression of the target's trials around the sources' predictions."""

import numpy as np

from optuna_janus.data.arrays import Array
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.gp import GaussianProcess
from optuna_janus.models.improvement import log_expected_improvement, log_volume_improvement, reach
from optuna_janus.search.bayes.evidence import Evidence

DRAWS = 4


class Acquisition:
    """The logarithm of the expected improvement times the chance of feasibility."""

    def __init__(
        self, embedding: Embedding, evidence: Evidence, settings: list[Array],
        running: tuple[Array, Array], rng: np.random.Generator,
    ) -> None:  # fmt: skip
        self._evidence, self._outputs = evidence, evidence.outputs()
        inputs = np.vstack([evidence.inputs, running[0]])
        predicted = np.concatenate([evidence.predicted, running[1]])
        self._models = []
        for column, (z, setting) in enumerate(zip(self._outputs, settings, strict=True)):
            mean, features = evidence.trend(predicted, column)
            self._models.append(
                GaussianProcess(embedding, inputs, z - mean[: len(z)], features, setting)
            )
        self._m = m = evidence.values.shape[1]
        reached = np.column_stack(self._outputs[:m])[evidence.feasible]
        if len(running[0]) and len(reached):  # believe that running trials go as predicted
            means = self._predict(*running)[0]
            reached = np.vstack([reached, means[(means[:, m:] <= 0).all(axis=1), :m]])
        self._reached = reached
        if m > 1 and len(reached):
            draws = rng.standard_normal((DRAWS, 1, m))
            self._draws = np.vstack([draws, -draws])
            self._sorted = np.sort(self._outputs[:m]), np.sort(evidence.values.T)
            self._front_reach = reach(self._uncompressed(reached), evidence.values).max(axis=0)

    def _predict(self, inputs: Array, predicted: Array) -> tuple[Array, Array]:
        means, deviations = np.empty((2, len(inputs), len(self._models)))
        for column, model in enumerate(self._models):
            trend, features = self._evidence.trend(predicted, column)
            means[:, column], deviations[:, column] = model.predict(inputs, features)
            means[:, column] += trend
        return means, deviations

    def _uncompressed(self, z: Array) -> Array:
        values = np.empty_like(z)
        for column, (known_z, known) in enumerate(zip(*self._sorted, strict=True)):
            beyond = np.minimum(z[..., column] - known_z[0], 0) * (known[-1] - known[0]) / 8
            values[..., column] = np.interp(z[..., column], known_z, known) + beyond
        return values

    def __call__(self, inputs: Array, predicted: Array) -> Array:
        from scipy.special import log_ndtr

        (means, deviations), m = self._predict(inputs, predicted), self._m
        scores = log_ndtr(-means[:, m:] / deviations[:, m:]).sum(axis=1)
        if not len(self._reached):
            return scores
        if m == 1:
            return scores + log_expected_improvement(
                means[:, 0], deviations[:, 0], self._reached.min()
            )
        samples = self._uncompressed(means[:, :m] + deviations[:, :m] * self._draws)
        return scores + log_volume_improvement(samples, self._evidence.values, self._front_reach)
