"""A local quadratic model of all objectives and constraints around one front point."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.arrays import TINY, Array, lengths, normalised, scaled
from optuna_janus.models.constraints import smooth_constraints
from optuna_janus.models.local import FitOptions, value_curvature
from optuna_janus.models.metric import Metric
from optuna_janus.models.neighbours import Window, nearest
from optuna_janus.models.quadratic import Curvature, Design, Quadratic, Smoothing

NEIGHBOURS_PER_PARAMETER = 6  # enough for the slopes and the diagonal curvature
MOST_NEIGHBOURS = 400  # a fit costs the cube of its size
MOST_GROUPS = 200  # of adjacent entries that share a weight, which bounds the CPU
CURVATURE = Curvature(full=0.3, diagonal=1.0, isotropic=0.0)


@dataclass(frozen=True)
class Shares:
    """Objective j is about Σᵢ weights[i, j] sᵢ², for vectors of one layout."""

    layout: int
    weights: Array


def fit_shares(archive: Archive, count: int) -> Shares | None:
    """Which components make up which objective, by non-negative least squares.

    Adjacent components of a long vector share a weight. An objective with a single component
    gets none, since such a vector only repeats it.
    """
    from scipy.optimize import lsq_linear

    layout = int(archive.usual_layout[count - 1])
    rows = archive.modelled(np.arange(count), count)[-3 * MOST_GROUPS :]
    if layout == NO_VECTOR or len(rows) < 3:
        return None
    squares, values = archive.components(rows) ** 2, archive.values[rows]
    if squares.shape[1] <= values.shape[1]:
        return None
    group = np.arange(squares.shape[1]) * min(MOST_GROUPS, squares.shape[1]) // squares.shape[1]
    sums = np.add.reduceat(squares, np.unique(group, return_index=True)[1], axis=1)
    sums, values = sums - sums.mean(axis=0), values - values.mean(axis=0)
    sizes, spreads = np.abs(sums).max(axis=0) + TINY, np.abs(values).max(axis=0) + TINY
    fits = [lsq_linear(sums / sizes, y, (0, np.inf), method="bvls").x for y in (values / spreads).T]
    weights = np.maximum(np.transpose(fits), 0)  # the solver may stray past its bound by rounding
    weights *= (weights > 1e-9).sum(axis=0) > 1
    return Shares(layout, (weights / sizes[:, None] * spreads)[group]) if weights.any() else None


def neighbourhood(archive: Archive, centre: int, size: int | None, shares: Shares | None) -> Window:
    d, count = len(archive.numeric_axes(archive.points[centre])), len(archive)
    size = size or min(NEIGHBOURS_PER_PARAMETER * max(d, 2), max(MOST_NEIGHBOURS, d + 100))
    eligible = archive.usable[:count]
    if shares is not None:
        eligible = eligible & (archive.layout[:count] == shares.layout)
    rows = np.flatnonzero(eligible)
    return nearest(archive, centre, rows, size, radius=0.0, across_categories=True)


class FrontModel:
    """Predicts changes of the objectives, in units of ``spans``, and the constraints.

    Where it predicts left-out trials better, an objective is modelled through its components:
    a quadratic model of each residual captures far more than one of their sum of squares.
    """

    def __init__(
        self, archive: Archive, window: Window, spans: Array, options: FitOptions,
        shares: Shares | None, smoothings: list[Smoothing],
    ) -> None:  # fmt: skip
        self.window, self.axes, rows, offsets = window, window.axes, window.all_rows, window.offsets
        values = scaled(archive.values[rows] - archive.values[window.centre], spans)
        curvature = CURVATURE if options.surrogate == "auto" else value_curvature(options, offsets)
        design = Design(offsets, curvature, options.ridge)
        self.radius = float(np.sqrt(np.mean(lengths(offsets[:, : len(self.axes)]) ** 2)))
        self.smoothing, factor = design.choose(smoothings, normalised(values[1:]))
        s, self._weights = np.empty((len(rows), 0)), np.empty((0, len(spans)))
        if shares is not None:
            s, weights = archive.components(rows), shares.weights / spans
            remainders = values - (s * s - s[0] ** 2) @ weights
            errors = design.left_out_errors(factor, np.hstack([values, remainders, s - s[0]])[1:])
            direct, indirect, of_s = np.split(errors, [len(spans), 2 * len(spans)], axis=1)
            indirect = indirect + (s[1:] ** 2 - (s[1:] - of_s) ** 2) @ weights
            better = np.median(np.abs(indirect), axis=0) < np.median(np.abs(direct), axis=0)
            self._weights, values = weights * better, np.where(better, remainders, values)
        self.uses_vector = bool(self._weights.any())
        outputs = np.hstack([values, smooth_constraints(archive.constraints[rows], offsets), s])
        self._model = Quadratic(design, outputs, self.smoothing, factor)
        self._objectives = slice(len(spans))
        self._constraints = slice(len(spans), outputs.shape[1] - s.shape[1])
        self._components = slice(outputs.shape[1] - s.shape[1], None)
        slopes = self._model.slopes[:, : len(self.axes)]
        self._component_slopes = slopes[self._components]
        pull = 2 * self._weights.T * self._model.centre[self._components]
        self.slopes: Array = slopes[self._objectives] + pull @ self._component_slopes
        self.constraint_slopes: Array = slopes[self._constraints]
        self._constraint_bias = (
            outputs[0, self._constraints] - self._model.centre[self._constraints]
        )

    def predict(self, points: Array) -> tuple[Array, Array]:
        """``points`` have the window's axes only."""
        outputs, centre = self._model(self.window.offsets_of(points)), self._model.centre
        changes = outputs[:, self._objectives] - centre[self._objectives]
        if len(self._weights):
            squares = outputs[:, self._components] ** 2 - centre[self._components] ** 2
            changes += squares @ self._weights
        return changes, outputs[:, self._constraints] + self._constraint_bias

    def metric(self, damping: float) -> Metric:
        """From JᵀJ of the components in use, or else the objectives' diagonal curvature."""
        if self.uses_vector:
            weighted = np.sqrt(self._weights.sum(axis=1))[:, None] * self._component_slopes
            return Metric.from_factor(weighted, damping)
        curvatures = np.abs(self._model.hessian_diagonals()[self._objectives, : len(self.axes)])
        return Metric.from_curvatures(curvatures.sum(axis=0), np.eye(len(self.axes)), damping)
