"""``recommend``: the parameters to use."""

import itertools
from typing import Any

import numpy as np
from optuna import Study

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, lengths
from optuna_janus.data.cube import SAME_POINT
from optuna_janus.models.change import repeats_differ, repeats_of
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.failures import nearby_wall
from optuna_janus.models.gp import fitted_mean
from optuna_janus.models.local import FitOptions, LocalModel, Prior, fit_local
from optuna_janus.models.neighbours import LARGE_WINDOW, nearest
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.models.steps import best_point
from optuna_janus.study import private
from optuna_janus.study.history import History

DIFFERENCE = 1e-6
WITHIN_REACH = 100  # deviations of the noise
WALL_TRIALS = 20  # per parameter
TRIALS_PER_SLOPE = 3  # with fewer, curvature and noise cannot be told apart


def _smoothed(archive: Archive, rows: Array, noisy: bool) -> LocalModel | None:
    # Of many repeats one is lucky, and their tiny distances would set the model's scale.
    rows = archive.modelled(np.setdiff1d(rows, archive.checks), len(archive))
    if (centre := archive.best(rows)) is None:
        return None
    window = nearest(archive, centre, rows, LARGE_WINDOW)
    if len(window.rows) < TRIALS_PER_SLOPE * len(window.axes) or not len(window.axes):
        return None
    levels = itertools.product(range(2, 8), range(0, 9, 2), (3, 4, 5, 6) if noisy else (0, 3, 4, 5))
    return fit_local(archive, window, FitOptions(), Prior([Smoothing(*own) for own in levels]))[0]


def _noisy_model(archive: Archive) -> tuple[LocalModel, float] | None:
    """Of all trials near the best, with the size of the noise; None unless they show any."""
    noisy, rows = repeats_differ(archive), np.arange(len(archive))
    if noisy is False or (model := _smoothed(archive, rows, bool(noisy))) is None:
        return None
    if noisy:
        repeats = repeats_of(archive, archive.checks[-1])
        return model, float(archive.values[repeats, 0].std(ddof=1))
    # Without repeats, the noise must at least rival the differences between the best trials.
    values, noise = np.sort(archive.values[model.window.all_rows, 0]), model.noise()
    return (model, noise) if 2 * noise > values[len(model.window.axes) + 1] - values[0] else None


def _within_reach(archive: Archive, noise: float) -> Array:
    """Best first. Trials that are far worse, as of a restart, would only bend a model."""
    rows = np.flatnonzero(archive.inside[: len(archive)])
    rows = rows[np.lexsort((archive.values[rows, 0], archive.violation[rows]))]
    return rows[
        np.abs(archive.values[rows, 0] - archive.values[rows[0], 0]) <= WITHIN_REACH * noise
    ]


def _optimum_of_process(archive: Archive, rows: Array) -> tuple[int, Array]:
    """The feasible trial with the least mean under a Gaussian process, and the minimum near it.

    A quadratic of noisy values can have its minimum far from every trial. The process works in
    the box of these trials, however small that is.
    """
    from scipy.optimize import minimize

    cube, rows = archive.cube, rows[:: 1 + len(rows) // LARGE_WINDOW]
    points = archive.points[rows]
    low = np.where(cube.discrete, 0, np.fmin.reduce(points))
    span = np.where(cube.discrete, 1, np.fmax.reduce(points) - low + SAME_POINT)
    points = (points - low) / span
    mean = fitted_mean(Embedding(cube), points, archive.values[rows, 0])
    chosen = np.lexsort((mean(points), archive.violation[rows]))[0]
    point = points[chosen]
    free = ~cube.discrete & ~np.isnan(point)

    def with_slope(x: Array) -> tuple[float, Array]:
        shifted = np.tile(point, (len(x) + 1, 1))
        shifted[:, free] = x + DIFFERENCE * np.eye(len(x) + 1, len(x), -1)
        means = mean(shifted)
        return means[0], (means[1:] - means[0]) / DIFFERENCE

    if free.any() and not archive.constraints.shape[1]:
        point[free] = minimize(with_slope, point[free], jac=True, bounds=[(0, 1)] * free.sum()).x
    return int(rows[chosen]), low + span * point


def _may_fail(archive: Archive, row: int, point: Array) -> bool:
    """Whether the way from a trial to ``point`` leads to where failures keep coming."""
    offsets = np.nan_to_num(archive.points[: len(archive)] - archive.points[row])
    move = np.nan_to_num(point - archive.points[row])
    wall = nearby_wall(offsets, archive.failed[: len(archive)], WALL_TRIALS)
    return wall is not None and bool(wall[0] @ move > 0)


def recommend(study: Study) -> dict[str, Any]:
    """The best feasible trial's parameters; under noise, those of the model's optimum.

    The best of many noisy trials is mostly lucky, so a model of all trials near it does better.
    Nothing is evaluated.
    """
    if len(study.directions) != 1:
        raise ValueError(
            f"study must have one objective, got {len(study.directions)}. With several, choose "
            "from report(study).best."
        )
    history = History(study).update(private.all_trials(study))
    if (best := history.archive.leader()) is None:
        raise ValueError("The study has no complete trial with a finite value.")
    if history.archive.violation[best] > 0:
        raise ValueError("No trial of the study is feasible; report(study) shows the closest.")
    archive, space, point = history.archive, history.space, None
    if (found := _noisy_model(archive)) is not None:
        model, rows = found[0], _within_reach(archive, found[1])
        if model.n_components and not space.relative:
            model = _smoothed(archive, rows, True) or model
            point = best_point(model, archive.cube, float(np.median(lengths(model.window.offsets))))
        else:
            best, point = _optimum_of_process(archive, rows)
    params = dict(history.regime.records[best].trial.params)
    if point is None or space.relative or _may_fail(archive, best, point):
        return params
    return params | space.params(point)
