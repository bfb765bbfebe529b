"""The slopes of the vector at the best trial, and those that the search has found to be zero."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, lengths
from optuna_janus.models.jacobian import Neighbourhood, linearise
from optuna_janus.models.local import FitOptions, Prior, fit_local
from optuna_janus.models.neighbours import automatic_size, window_around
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


def _as_searched(archive: Archive, centre: int, pattern: Pattern | None) -> Sensitivity | None:
    """From the model that a step would use."""
    d = len(archive.numeric_axes(archive.points[centre]))
    size = pattern.window_size() if pattern else automatic_size(d, slopes_suffice=True)
    window = window_around(archive, len(archive), centre, size, 0.0)
    entries = archive.components(np.array([centre]))[0]
    depends = pattern.likely if pattern else np.ones((len(entries), d), bool)
    if depends.shape != (len(entries), d) or not window.has_vectors:
        return None
    if pattern is None and len(window.rows) < d + 2:
        return None
    smoothings = Smoothing(noise=3 * bool(pattern and pattern.is_noisy)).and_neighbours()
    prior = Prior(smoothings, masks=pattern.weights() if pattern else None, by_entry=True)
    model = fit_local(archive, window, FitOptions(), prior)[0]
    if model.n_components < len(entries):
        return None
    recorded = model.regression.recorded[: len(entries)]
    units = np.divide(entries, recorded, out=np.zeros(len(entries)), where=recorded != 0)
    units[recorded == 0] = lengths(entries) / (lengths(recorded) or 1.0) or 1.0
    slopes = model.regression.slopes[: len(entries)] * units[:, None]
    return Sensitivity(window.axes, np.where(depends, slopes, np.nan))


def _dense(archive: Archive, near: Neighbourhood, entries: Array | float = 1) -> Sensitivity | None:
    """The smoothing suits those ``entries`` that are 1."""
    if (fit := linearise(archive, near, entries)) is None:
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
    if pattern is None or (found := _as_searched(archive, near.centre, pattern)) is None:
        # With many parameters, the only probes may lie too far off for a careful Jacobian.
        return _dense(archive, near) or _as_searched(archive, near.centre, None)
    crowded = pattern.likely.sum(axis=1) > pattern.window_size()  # more slopes than trials
    if crowded.any() and (dense := _dense(archive, near, crowded * 1.0)) is not None:
        measured = np.ix_(crowded, np.isin(found.axes, dense.axes))
        found.slopes[measured] = dense.slopes[crowded]
    return found
