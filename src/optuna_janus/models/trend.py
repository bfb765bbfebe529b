"""Earlier studies' vectors as the prior mean of a local model.

Residuals are model minus data, so other data shift them by a constant. An earlier study of the
same simulator therefore knows how they change, and only the discrepancy is left to regress.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, Cholesky, lengths
from optuna_janus.data.cube import Cube
from optuna_janus.data.outcome import Vector
from optuna_janus.models.jacobian import Neighbourhood, linearisations
from optuna_janus.models.neighbours import Window
from optuna_janus.models.quadratic import Design, Quadratic

TIE = 1e-6  # the ridge that gives equally good sources equal weights
TYPICAL_MOVE = 0.1  # of an optimum: a source is fitted to predict that far, not at its own best


@dataclass(frozen=True)
class VectorSource:
    """A source's vector around its best trial, as a function of the target's coordinates.

    ``axes`` has the target's axis for each of the regression's; -1 where the target has none.
    """

    key: int
    vector: Vector
    origin: Array
    axes: Array
    regression: Quadratic
    units: Array  # of the regression's outputs: the entries, then any log σ

    @classmethod
    def fit(
        cls, key: int, points: Array, axes: Array, values: Array, vectors: Sequence[Vector | None]
    ) -> "VectorSource | None":
        archive = Archive(Cube.continuous(len(axes)))
        for point, value, vector in zip(points, values, vectors, strict=True):
            archive.append(point, [value], vector=vector)
        archive.inside[:] = archive.complete  # the target's bounds do not limit a source
        near = Neighbourhood.of_best(archive)
        if near is None or not (axes[near.axes] >= 0).any():
            return None
        moved = np.full(len(near.axes), TYPICAL_MOVE / len(near.axes) ** 0.5)
        fits = linearisations(archive, near)
        fit = min(fits, key=lambda fit: lengths(fit.regression.deviations(moved)), default=None)
        if fit is None:
            return None
        vector = archive.vectors[near.centre]
        assert vector is not None
        units = np.append(fit.sizes, np.ones(len(fit.residuals) - len(fit.sizes)))
        return cls(
            key, vector, points[near.centre, near.axes], axes[near.axes], fit.regression, units
        )

    def partners(self, vector: Vector, n_outputs: int) -> Array:
        """Its output for each of the target's, or -1. Groups match by name, entries by position."""
        own, wanted = self.vector.labels(), vector.labels()
        index = dict(zip(own, range(len(own)), strict=True))
        partners = [
            index.get(label, -1) if vector.signed == self.vector.signed else -1 for label in wanted
        ]
        same_sigmas = len(self.units) - len(own) == n_outputs - len(wanted)
        sigmas = np.arange(n_outputs - len(wanted))
        return np.append(partners, sigmas + len(own) if same_sigmas else sigmas * 0 - 1).astype(int)

    @property
    def has_sigmas(self) -> bool:
        return len(self.units) > len(self.vector.entries)


class _Aligned:
    """One source's change from a window's centre, in the outputs and on the axes of that window."""

    def __init__(self, source: VectorSource, window: Window, vector: Vector, units: Array) -> None:
        self._regression = source.regression
        self._into = (source.axes == window.axes[:, None]).astype(float)
        shared = self._into.any(axis=0)
        self._centre = window.origin[window.axes] @ self._into - source.origin * shared
        self._outputs = source.partners(vector, len(units))
        self._factors = np.where(self._outputs >= 0, source.units[self._outputs] / units, 0)
        self._level = self._regression(self._centre)

    def __call__(self, offsets: Array) -> Array:
        changes = self._regression(self._centre + offsets @ self._into) - self._level
        return changes[..., self._outputs] * self._factors

    def jacobian(self, offset: Array) -> Array:
        slopes = self._regression.jacobian(self._centre + offset @ self._into)
        return slopes[self._outputs] * self._factors[:, None] @ self._into.T


class Trend:
    """Σ weight · source. The weights are equal until ``weigh`` has seen trials.

    ``explained`` is the share of the trials' changes that the trend then accounts for.
    """

    def __init__(
        self, sources: Sequence[VectorSource], window: Window, vector: Vector, units: Array
    ) -> None:
        self.keys = [source.key for source in sources]
        self._sources = [_Aligned(source, window, vector, units) for source in sources]
        self._at_trials = np.array([source(window.offsets) for source in self._sources])
        self.weights, self.explained = np.full(len(sources), 1 / len(sources)), 1.0

    def at_trials(self) -> Array:
        """With the centre's row first."""
        changes = np.tensordot(self.weights, self._at_trials, 1)
        return np.vstack([np.zeros(changes.shape[1]), changes])

    def weigh(self, design: Design, factor: Cholesky, changes: Array) -> None:
        """Non-negative least squares, in the regression's own metric."""
        from scipy.optimize import nnls

        y, *columns = (factor.whiten(design.slopes(c)).ravel() for c in (changes, *self._at_trials))
        size = np.linalg.norm(y) + TINY
        y, matrix = y / size, np.transpose(columns) / size
        ridge = TIE * np.eye(len(columns))
        self.weights = nnls(np.vstack([matrix, ridge]), np.append(y, ridge @ self.weights))[0]
        slopes, left = design.slopes(changes), design.slopes(changes - self.at_trials()[1:])
        self.explained = 1 - float(np.sum(left**2) / (np.sum(slopes**2) + TINY))

    def __call__(self, offsets: Array) -> Array:
        return np.tensordot(self.weights, [source(offsets) for source in self._sources], 1)

    def jacobian(self, offset: Array) -> Array:
        return np.tensordot(self.weights, [source.jacobian(offset) for source in self._sources], 1)


class WithTrend(Quadratic):
    """A regression of the discrepancy in its first outputs, plus the trend."""

    def __init__(self, discrepancy: Quadratic, trend: Trend) -> None:
        vars(self).update(vars(discrepancy))
        self._discrepancy, self._trend = discrepancy, trend
        self.slopes = self.jacobian(np.zeros(self.slopes.shape[1]))

    def __call__(self, offsets: Array) -> Array:
        outputs, trend = self._discrepancy(offsets), self._trend(offsets)
        outputs[..., : trend.shape[-1]] += trend
        return outputs

    def jacobian(self, offset: Array) -> Array:
        slopes, trend = self._discrepancy.jacobian(offset).copy(), self._trend.jacobian(offset)
        slopes[: len(trend)] += trend
        return slopes
