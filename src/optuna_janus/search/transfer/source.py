"""Models of the earlier studies, each fitted once, in the target's cube."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import Array, lengths
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.gp import AMPLITUDES, GaussianProcess, Warp, matern, split_settings, tune

BEST, OTHERS = 100, 200  # the trials that are fitted of a large source
PROMISING = 10  # one trial in so many, as in TPE
MOST_PAIRS = 2**22  # of points and source trials in memory at once


@dataclass(frozen=True)
class SourceModel:
    """``rows`` turn the features (x², x, 1) into squared distances from the source's trials."""

    promising: Array
    points: Array
    quality: float  # the share of variance that it predicts on left-out trials
    log_relevances: Array
    rows: Array  # (objective, trial, feature)
    duals: Array  # (objective, trial)
    offsets: Array  # per objective


def fit_source(
    embedding: Embedding, points: Array, values: Array, violations: Array
) -> SourceModel:
    """The trials are ordered best first."""
    order = np.arange(len(points))
    if len(order) > BEST + OTHERS:  # the best ones, and an even sample of the rest
        rest = np.linspace(BEST, len(order) - 1, OTHERS).astype(int)
        order = order[np.r_[:BEST, rest]]
    points, values, violations = points[order], values[order], violations[order]
    if violations[0] == 0:
        values = np.where(violations[:, None] > 0, values.max(axis=0), values)
    inputs, no_features = embedding(points), np.empty((len(points), 0))
    never_set = np.append(np.isnan(points).all(axis=0), np.zeros(len(AMPLITUDES), bool))
    fits = []
    for y in values.T:
        tuning = tune(embedding, inputs, y, np.zeros(len(y)), no_features, trends=False)
        z, settings = Warp.of(y, tuning.offset)(y), tuning.settings
        model = GaussianProcess(
            embedding, inputs, z, no_features, np.where(never_set, -np.inf, settings)
        )
        scales, scaled = model.scales, model.scaled
        rows = np.column_stack(
            [np.broadcast_to(scales**2, scaled.shape), -2 * scaled * scales, lengths(scaled) ** 2]
        )
        quality = max(1 - np.mean(model.left_out_errors() ** 2), 0) * z.any()
        relevances = split_settings(settings)[0]
        fits.append((quality, relevances, rows, model.amplitude * model.dual, model.dual.sum()))
    qualities, relevances, rows, duals, offsets = map(np.array, zip(*fits, strict=True))
    promising = points[: max(2, len(points) // PROMISING)]
    return SourceModel(
        promising, points, qualities.mean(), relevances.mean(axis=0), rows, duals, offsets
    )


class SourceStack:
    """Predicts for several sources in one matrix product."""

    def __init__(self, models: list[SourceModel]) -> None:
        self._rows = np.vstack([rows for model in models for rows in model.rows]).T.copy()
        duals = [dual for model in models for dual in model.duals]
        self._duals = np.concatenate(duals)
        self._starts = np.cumsum([0, *map(len, duals[:-1])])
        self._offsets = np.array([model.offsets for model in models])

    def __call__(self, inputs: Array) -> Array:
        """Standardised values, shape (points, sources, objectives)."""
        features = np.hstack([inputs * inputs, inputs, np.ones((len(inputs), 1))])
        size = max(MOST_PAIRS // len(self._duals), 1)
        sums = [
            np.add.reduceat(
                matern(np.abs(features[start : start + size] @ self._rows)) * self._duals,
                self._starts,
                axis=1,
            )
            for start in range(0, len(inputs), size)
        ]
        return np.vstack(sums).reshape(len(inputs), *self._offsets.shape) + self._offsets
