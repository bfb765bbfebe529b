"""Scores candidates by Gaussian processes of the objectives, the constraints and the failures."""

import numpy as np

from optuna_janus.data.arrays import Array
from optuna_janus.data.front import margins
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.gp import GaussianProcess, Tuning, Warp
from optuna_janus.models.improvement import Volume, log_expected_improvement
from optuna_janus.search.bayes.evidence import Evidence, Output

OPTIMISM = 0.5  # deviations by which several objectives are hoped to beat their means


class _Predictor:
    """One output's process, with the running trials in it."""

    def __init__(
        self, embedding: Embedding, output: Output, tuning: Tuning, running: tuple[Array, Array]
    ) -> None:
        self.warp, self._output = Warp.of(output.y, tuning.offset), output
        inputs = np.vstack([output.inputs, running[0]])
        features = np.vstack([output.features, output.trend(running[1])[1]])
        z = self.warp(output.y) - output.mean
        self.process = GaussianProcess(embedding, inputs, z, features, tuning.settings)

    def __call__(self, inputs: Array, predicted: Array) -> tuple[Array, Array]:
        trend, features = self._output.trend(predicted)
        means, deviations = self.process.predict(inputs, features)
        return means + trend, deviations


class Acquisition:
    """The logarithm of the hoped-for improvement times the chance of a feasible result.

    Running trials are believed to go as predicted.
    """

    def __init__(
        self, embedding: Embedding, evidence: Evidence, tunings: list[Tuning],
        running: tuple[Array, Array], rng: np.random.Generator,
    ) -> None:  # fmt: skip
        pairs = zip(evidence.outputs, tunings, strict=True)
        predictors = [_Predictor(embedding, output, tuning, running) for output, tuning in pairs]
        m = evidence.values.shape[1]
        self._objectives, self._limits = predictors[:m], predictors[m:]
        reached = evidence.values[evidence.feasible]
        if len(running[0]) and len(reached):
            likely = self._log_feasible(*running) > np.log(1 / 2)
            reached = np.vstack([reached, self._values(*running, 0)[likely]])
        self._reached = reached
        if m > 1 and len(reached):
            beats = margins(reached, reached) > 0  # in some objective
            front = reached[~(beats.T & ~beats).any(axis=1)]
            self._volume = Volume.around(front.min(axis=0), front.max(axis=0), rng)
            self._front_reach = self._volume.reach(front).max(axis=0)

    def _values(self, inputs: Array, predicted: Array, optimism: float) -> Array:
        columns = []
        for objective in self._objectives:
            means, deviations = objective(inputs, predicted)
            columns.append(objective.warp.invert(means - optimism * deviations))
        return np.column_stack(columns)

    def _log_feasible(self, inputs: Array, predicted: Array) -> Array:
        from scipy.special import log_ndtr

        total = np.zeros(len(inputs))
        for limit in self._limits:
            means, deviations = limit(inputs, predicted)
            total += log_ndtr((limit.warp(np.zeros(1)) - means) / deviations)
        return total

    def __call__(self, inputs: Array, predicted: Array) -> Array:
        scores = self._log_feasible(inputs, predicted)
        if not len(self._reached):
            return scores
        if len(self._objectives) == 1:
            objective = self._objectives[0]
            best = float(objective.warp(self._reached).min())
            means, deviations = objective(inputs, predicted)
            return scores + log_expected_improvement(means, deviations, best)
        gains = self._volume.gain(self._values(inputs, predicted, OPTIMISM), self._front_reach)
        return scores + np.log(gains + 1e-9)
