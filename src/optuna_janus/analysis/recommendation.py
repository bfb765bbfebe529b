"""``recommend``: the parameters to use."""

import itertools
from typing import Any

import numpy as np
from optuna import Study

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, lengths
from optuna_janus.data.note import Origin
from optuna_janus.models.change import RESOLUTION, repeats_of
from optuna_janus.models.local import FitOptions, LocalModel, Prior, fit_local
from optuna_janus.models.neighbours import LARGE_WINDOW, nearest
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.models.steps import best_point
from optuna_janus.study import private
from optuna_janus.study.history import History

TRIALS_PER_SLOPE = 3  # with fewer, curvature and noise cannot be told apart


def _repeats_differ(archive: Archive) -> bool | None:
    """Whether checks gave other values than the trial that they repeat; None without any."""
    count, notes = len(archive), enumerate(archive.notes)
    checks = [
        row for row, n in notes if n.origin == Origin.CHECK and n.anchor - 1 in archive.row_of
    ]
    repeated = archive.values[repeats_of(archive, checks[-1]), 0] if checks else np.empty(0)
    if len(repeated) < 2:
        return None
    spread = np.median(np.abs(archive.values[:count, 0][archive.complete[:count]] - repeated[0]))
    return bool(np.ptp(repeated) > 10 * RESOLUTION * spread)


def _smoothed(archive: Archive, best: int, noisy: bool) -> LocalModel | None:
    rows = archive.modelled(np.arange(len(archive)), len(archive))
    window = nearest(archive, best, rows, LARGE_WINDOW)
    if len(window.rows) < TRIALS_PER_SLOPE * len(window.axes) or not len(window.axes):
        return None
    levels = itertools.product(range(2, 8), range(0, 9, 2), (3, 4, 5, 6) if noisy else (0, 3, 4, 5))
    return fit_local(archive, window, FitOptions(), Prior([Smoothing(*own) for own in levels]))[0]


def _optimum_under_noise(archive: Archive, best: int) -> Array | None:
    noisy = _repeats_differ(archive)
    model = None if noisy is False else _smoothed(archive, best, bool(noisy))
    if model is None:
        return None
    # Without repeats, the noise must at least rival the differences between the best trials.
    values = np.sort(archive.values[model.window.all_rows, 0])
    if not noisy and 2 * model.noise() <= values[len(model.window.axes) + 1] - values[0]:
        return None
    distances = lengths(model.window.offsets)
    return best_point(model, archive.cube, float(np.median(distances)))


def recommend(study: Study) -> dict[str, Any]:
    """The best feasible trial's parameters; under noise, those of the model's optimum.

    The best of many noisy trials is mostly lucky, so a model of all trials near it does better.
    Nothing is evaluated.
    """
    if len(study.directions) != 1:
        raise ValueError(f"study must have one objective, got {len(study.directions)}.")
    history = History(study).update(private.all_trials(study))
    if (best := history.archive.leader()) is None:
        raise ValueError("The study has no complete trial with a finite value.")
    if history.archive.violation[best] > 0:
        raise ValueError("No trial of the study is feasible; report(study) shows the closest.")
    trial = history.regime.records[best].trial
    if history.space.relative or (point := _optimum_under_noise(history.archive, best)) is None:
        return dict(trial.params)
    return trial.params | history.space.params(point)
