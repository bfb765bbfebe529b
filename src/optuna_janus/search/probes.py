"""Trials that measure slopes: a descent's opening, and directions that its trials leave out."""

from collections import Counter

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array, eigenpair, lengths, unit_rows
from optuna_janus.models.note import Basis
from optuna_janus.search.surrogate import Surrogate
from optuna_janus.search.window import Window

CREDIBLE_SHARE = 0.3
ATTEMPTS = 3  # per direction, before it is given up as failing
MANY_AXES = 100
BATCH_BOUNDS = (20, 100)
FEW_LEFT = 10
NEARBY = 10  # radii, within which a trial counts in full
# Probes of component losses are short, so that few of the hidden signs change.
SHORT_OPENING, SHORT_PROBE = 0.1, 0.3


class Opening:
    """One probe per direction. With many parameters they come in batches, with steps between."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.attempts: Counter[int] = Counter()
        self._measured: set[int] = set()

    def observe(self, axis: int, gave_result: bool) -> None:
        self.attempts[axis] += 1
        if gave_result or self.attempts[axis] >= ATTEMPTS:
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

    def probe(self, centre: int, axes: Array, axis: int, length: float, pending: Pending) -> Array:
        """A point off the centre; after a failure on the other side, then closer."""
        archive, cube, attempts = self.archive, self.archive.cube, self.attempts[axis]
        origin = archive.points[centre]
        if archive.vectors[centre] is not None and not archive.is_signed(centre):
            length *= SHORT_OPENING
        length = max(length * (0.3 if attempts > 1 else 1), 1.01 * cube.cells(origin)[axis])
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
        taken = [not archive.is_new(point, pending) for point in points]
        return points[np.lexsort((cut, taken))[0]]


def least_covered(archive: Archive, window: Window, radius: float) -> tuple[float, Array]:
    """How well nearby trials measure their weakest direction (1 is one trial), and which it is."""
    scale = np.maximum(radius, 1.5 * archive.cube.cells(window.origin)[window.axes])
    offsets = window.offsets / scale
    distances = np.maximum(lengths(offsets), 1)[:, None]
    weighted = offsets / distances / np.maximum(distances / NEARBY, 1) ** 2
    gram = weighted.T @ weighted
    gram.flat[:: len(gram) + 1] += scale > radius  # an integer cannot be probed so closely
    size, direction = eigenpair(gram, 0)
    return abs(size) ** 0.5, direction


def covering_probe(
    archive: Archive, surrogate: Surrogate, radius: float, wanted: float
) -> Array | None:
    """A point along the least covered direction, unless its coverage is as ``wanted``."""
    window = surrogate.window
    coverage, direction = least_covered(archive, window, radius)
    if coverage >= wanted:
        return None
    return _probe(
        archive,
        surrogate,
        direction,
        radius * (SHORT_PROBE if surrogate.basis == Basis.LOSSES else 1),
    )


def doubt_probe(
    archive: Archive, surrogate: Surrogate, radius: float, expected: float
) -> Array | None:
    """A point along the value's least certain slope, if that could hide more than ``expected``.

    One number per trial cannot tell slope from curvature, however well the trials are spread.
    Steps alone would shrink along the directions that are already known.
    """
    window, model = surrogate.window, surrogate.model
    movable = archive.cube.cells(window.origin)[window.axes] < radius
    covariance = model.slope_covariance() * movable * movable[:, None]
    variance, direction = eigenpair(covariance, len(movable) - 1)
    hidden = surrogate.unit * model.amplitudes()[0] * np.sqrt(abs(variance)) * radius
    if CREDIBLE_SHARE * hidden <= expected:
        return None
    return _probe(archive, surrogate, direction, 0.6 * radius)


def _probe(archive: Archive, surrogate: Surrogate, direction: Array, length: float) -> Array | None:
    """The more promising of the two sides, unless a bound cuts it short."""
    window = surrogate.window
    points = np.array([window.origin, window.origin])
    points[:, window.axes] += np.outer([length, -length], direction)
    points = archive.cube.snap(points)
    reached = np.abs(window.offsets_of(points[:, window.axes]) @ direction) / length
    point = points[np.lexsort((*surrogate.predict(points[:, window.axes]), -reached.round(1)))[0]]
    return point if archive.is_new(point) else None


def scattered(
    archive: Archive, point: Array, axes: Array, length: float, rng: np.random.Generator
) -> Array:
    """``point``, moved by ``length`` in a random direction."""
    point = point.copy()
    point[axes] += length * unit_rows(rng.standard_normal(len(axes)))
    return archive.cube.snap(point)
