"""The slopes of the vector at the best trial, and those that the search has proven to be zero."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, lengths
from optuna_janus.models.jacobian import Neighbourhood, linearise
from optuna_janus.models.local import FitOptions, Prior, fit_local
from optuna_janus.models.neighbours import window_around
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.models.sparsity import Pattern
from optuna_janus.search.descent.opening import Opening


@dataclass(frozen=True)
class Sensitivity:
    """``slopes`` has a row per entry and a column per axis; NaN where there is no dependence.

    A component loss has the slope of its root.
    """

    axes: Array
    slopes: Array


def _first_pattern(archive: Archive) -> Pattern | None:
    """What the probes of the first descent showed, if that is a sparse Jacobian."""
    opening = Opening(archive)
    probes = [row for row, note in enumerate(archive.notes) if note.axis and note.descent]
    for row in probes:
        if archive.notes[row].descent == archive.notes[probes[0]].descent:
            opening.observe(row, bool(archive.layout[row]))
    pattern = opening.sparse_pattern
    return pattern if pattern and pattern.is_measured else None


def _sparse(archive: Archive, centre: int, pattern: Pattern) -> Sensitivity | None:
    window = window_around(archive, len(archive), centre, pattern.window_size(), 0.0)
    entries = archive.components(np.array([centre]))[0]
    if pattern.possible.shape != (len(entries), len(window.axes)) or not window.has_vectors:
        return None
    smoothings = Smoothing(noise=3 * pattern.is_noisy).and_neighbours()
    prior = Prior(smoothings, masks=pattern.possible)
    model = fit_local(archive, window, FitOptions(), prior)[0]
    if model.n_components < len(entries):
        return None
    recorded = model.regression.recorded[: len(entries)]
    units = np.divide(entries, recorded, out=np.zeros(len(entries)), where=recorded != 0)
    units[recorded == 0] = lengths(entries) / (lengths(recorded) or 1.0) or 1.0
    slopes = model.regression.slopes[: len(entries)] * units[:, None]
    return Sensitivity(window.axes, np.where(pattern.possible, slopes, np.nan))


def _dense(archive: Archive, near: Neighbourhood) -> Sensitivity | None:
    if (fit := linearise(archive, near)) is None:
        return None
    slopes = fit.jacobian[: len(fit.units)] * fit.units[:, None]
    if not archive.is_signed(near.centre):
        slopes = slopes * np.where(fit.residuals < 0, -1, 1)[:, None]
    return Sensitivity(near.axes, slopes)


def sensitivity(archive: Archive) -> Sensitivity | None:
    """None if the trials do not measure it."""
    if (near := Neighbourhood.of_best(archive)) is None or not len(near.axes):
        return None
    pattern = _first_pattern(archive)
    if pattern is None or (found := _sparse(archive, near.centre, pattern)) is None:
        return _dense(archive, near)
    crowded = pattern.possible.sum(axis=1) > pattern.window_size()  # more slopes than trials
    if crowded.any() and (dense := _dense(archive, near)) is not None:
        measured = np.ix_(crowded, np.isin(found.axes, dense.axes))
        found.slopes[measured] = dense.slopes[crowded]
    return found
