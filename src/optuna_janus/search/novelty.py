"""Points that no trial has taken, away from where trials fail."""

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array, reflect
from optuna_janus.models.failures import likely_to_fail

RECENT_TRIALS = 500
TRIES = 200
LARGEST_ENUMERATION = 100_000


def risky(archive: Archive, points: Array, count: int) -> Array:
    """Which of ``points`` lie among failures, going by the rows before ``count``."""
    if not archive.n_failed:
        return np.zeros(len(points), bool)
    recent = slice(max(count - RECENT_TRIALS, 0), count)
    return likely_to_fail(archive.points[recent], archive.failed[recent], points)


def nearest_new(
    point: Array, archive: Archive, pending: Pending, rng: np.random.Generator
) -> Array:
    """``point`` if it is new, else a new point close to it, else ``point`` after all."""
    cube = archive.cube
    if not cube.dimension or archive.is_new(point, pending) or archive.is_exhausted():
        return point
    known = np.where(np.isnan(point), rng.random(cube.dimension), point)
    reach = np.geomspace(np.maximum(0.5 * cube.cells(known), 1e-9), 1, TRIES)
    moved = rng.random(reach.shape) < np.linspace(1 / cube.dimension, 1, TRIES)[:, None]
    for candidate in cube.snap(reflect(known + moved * reach * rng.standard_normal(reach.shape))):
        if archive.is_new(candidate, pending):
            return candidate
    everything = cube.every_point() if cube.size() <= LARGEST_ENUMERATION else ()
    return next((other for other in everything if archive.is_new(other, pending)), point)


def nudged(point: Array, archive: Archive, size: float, rng: np.random.Generator) -> Array:
    """Moved by the trial's own stream, so that a racing process cannot propose the same."""
    movable = ~archive.cube.discrete & (point > 0) & (point < 1)
    return reflect(point + movable * size * rng.uniform(-1, 1, len(point)))


def random_point(archive: Archive, pending: Pending, rng: np.random.Generator) -> Array:
    points = archive.cube.uniform(20, rng)
    return nearest_new(points[risky(archive, points, len(archive)).argmin()], archive, pending, rng)
