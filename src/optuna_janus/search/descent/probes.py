"""Trials that measure the directions which a descent's steps leave out."""

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, eigenpair, lengths, reflect, unit_rows
from optuna_janus.data.note import Basis
from optuna_janus.models.local import LocalModel
from optuna_janus.models.neighbours import Window
from optuna_janus.models.steps import CELL_REACH
from optuna_janus.models.stretch import Stretch

NEARBY = 10  # radii, within which a trial counts in full
SHORT_FOR_LOSSES = 0.3  # so that few of the hidden signs change


def least_covered(
    archive: Archive, window: Window, stretch: Stretch, radius: float
) -> tuple[float, Array]:
    """How well nearby trials measure their weakest direction (1 is one trial), and a move in it."""
    semi_axes = radius / stretch.scales
    scale = np.maximum(semi_axes, CELL_REACH * archive.cube.spacing(window.origin)[window.axes])
    offsets = Stretch(1 / scale, stretch.shape)(window.offsets[: len(window.rows)])
    distances = np.maximum(lengths(offsets), 1)[:, None]
    weighted = offsets / distances / np.maximum(distances / NEARBY, 1) ** 2
    gram = weighted.T @ weighted
    gram.flat[:: len(gram) + 1] += scale > semi_axes  # an integer cannot be probed so closely
    size, direction = eigenpair(gram, 0)
    return abs(size) ** 0.5, radius * stretch.undo(direction)


def covering_probe(
    archive: Archive, model: LocalModel, radius: float, wanted: float
) -> Array | None:
    """A point along the least covered direction, unless its coverage is as ``wanted``.

    It is on the more promising side, unless a bound cuts that short.
    """
    window = model.window
    coverage, move = least_covered(archive, window, model.regression.stretch, radius)
    if coverage >= wanted:
        return None
    move *= SHORT_FOR_LOSSES if model.basis == Basis.LOSSES else 1
    points = np.array([window.origin, window.origin])
    points[:, window.axes] += np.outer([1, -1], move)
    points = archive.cube.snap(points)
    reached = window.offsets_of(points[:, window.axes]) @ move / (move @ move)
    return points[np.lexsort((*model.predict(points[:, window.axes]), -abs(reached).round(1)))[0]]


def scattered(point: Array, axes: Array, length: Array | float, rng: np.random.Generator) -> Array:
    """``point``, moved by ``length`` in a random direction."""
    point = point.copy()
    point[axes] += length * unit_rows(rng.standard_normal(len(axes)))
    return reflect(point)
