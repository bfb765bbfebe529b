"""Trials that measure slopes: a descent's opening, and directions that its trials leave out."""

from collections import Counter

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, eigenpair, lengths, unit_rows
from optuna_janus.data.note import Basis
from optuna_janus.models.local import LocalModel
from optuna_janus.models.neighbours import Window
from optuna_janus.models.steps import CELL_REACH

ATTEMPTS = 3  # per direction: either side, then closer
CLOSER = 0.3
MANY_AXES = 100
BATCH_BOUNDS = (20, 100)
NEARBY = 10  # radii, within which a trial counts in full
# Probes of component losses are short, so that few of the hidden signs change.
SHORT_OPENING, SHORT_PROBE = 0.1, 0.3


class Opening:
    """One probe per direction. With many parameters they come in batches, with steps between."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.attempts: Counter[int] = Counter()
        self._measured: set[int] = set()

    def observe(self, axis: int, settled: bool) -> None:
        self.attempts[axis] += 1
        if settled or self.attempts[axis] >= ATTEMPTS:
            self._measured.add(axis)

    def open_axes(self, axes: Array, running: set[int]) -> list[int]:
        return [
            axis for axis in axes.tolist() if axis not in self._measured and axis not in running
        ]

    def batch_size(self, centre: int) -> int:
        """m residuals can all be cancelled in a subspace of m directions."""
        vector = self.archive.vectors[centre]
        least, most = BATCH_BOUNDS
        return most if vector is None else min(max(len(vector.entries), least), most)

    def probes(self, centre: int, axes: Array, axis: int, length: float) -> Array:
        """Either side of the centre, the better one first."""
        archive, cube, attempts = self.archive, self.archive.cube, self.attempts[axis]
        origin = archive.points[centre]
        if archive.vectors[centre] is not None and not archive.is_signed(centre):
            length *= SHORT_OPENING
        length = max(length * (CLOSER if attempts > 1 else 1), cube.spacing(origin)[axis])
        direction = np.zeros(cube.dimension)
        direction[axis] = 1
        if len(axes) > MANY_AXES and not cube.discrete[axis]:
            # A few axes would soon hit their bounds. These orthogonal waves move all parameters.
            axes = axes[~cube.discrete[axes]]
            phases = np.pi * (np.arange(len(axes)) + 0.5) * np.searchsorted(axes, axis) / len(axes)
            signs = np.random.default_rng(0).choice([-1, 1], len(axes))
            direction[axes] = unit_rows(np.cos(phases) * signs)
        sides = origin + np.outer([1, -1], (-1) ** attempts * length * direction)
        points = cube.snap(sides)
        cut = np.nansum(np.abs(points - sides) * ~cube.discrete, axis=1) > 0
        return points[np.argsort(cut, kind="stable")]


def least_covered(archive: Archive, window: Window, radius: float) -> tuple[float, Array]:
    """How well nearby trials measure their weakest direction (1 is one trial), and which it is."""
    scale = np.maximum(radius, CELL_REACH * archive.cube.spacing(window.origin)[window.axes])
    offsets = window.offsets / scale
    distances = np.maximum(lengths(offsets), 1)[:, None]
    weighted = offsets / distances / np.maximum(distances / NEARBY, 1) ** 2
    gram = weighted.T @ weighted
    gram.flat[:: len(gram) + 1] += scale > radius  # an integer cannot be probed so closely
    size, direction = eigenpair(gram, 0)
    return abs(size) ** 0.5, direction


def covering_probe(
    archive: Archive, model: LocalModel, radius: float, wanted: float
) -> Array | None:
    """A point along the least covered direction, unless its coverage is as ``wanted``."""
    coverage, direction = least_covered(archive, model.window, radius)
    if coverage >= wanted:
        return None
    length = radius * (SHORT_PROBE if model.basis == Basis.LOSSES else 1)
    return _better_side(archive, model, direction, length)


def doubt_probe(
    archive: Archive, model: LocalModel, radius: float, expected: float
) -> Array | None:
    window, regression = model.window, model.regression
    movable = archive.cube.spacing(window.origin)[window.axes] < radius
    covariance = regression.slope_covariance() * movable * movable[:, None]
    variance, direction = eigenpair(covariance, len(movable) - 1)
    hidden = model.unit * regression.amplitudes()[0] * np.sqrt(abs(variance)) * radius
    if 0.3 * hidden <= expected:
        return None
    return _better_side(archive, model, direction, 0.6 * radius)


def _better_side(archive: Archive, model: LocalModel, direction: Array, length: float) -> Array:
    """The more promising one, unless a bound cuts it short."""
    window = model.window
    points = np.array([window.origin, window.origin])
    points[:, window.axes] += np.outer([length, -length], direction)
    points = archive.cube.snap(points)
    reached = np.abs(window.offsets_of(points[:, window.axes]) @ direction) / length
    return points[np.lexsort((*model.predict(points[:, window.axes]), -reached.round(1)))[0]]


def scattered(
    archive: Archive, point: Array, axes: Array, length: float, rng: np.random.Generator
) -> Array:
    """``point``, moved by ``length`` in a random direction."""
    point = point.copy()
    point[axes] += length * unit_rows(rng.standard_normal(len(axes)))
    return archive.cube.snap(point)
