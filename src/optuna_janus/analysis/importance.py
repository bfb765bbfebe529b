"""``ImportanceEvaluator``: importances that hold although the trials cluster."""

from collections.abc import Callable

import numpy as np
from optuna import Study
from optuna.importance import BaseImportanceEvaluator
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from optuna_janus.data.arrays import Array, lengths, scaled
from optuna_janus.models.embedding import Embedding
from optuna_janus.models.gp import fitted_mean
from optuna_janus.study.history import History

MOST_TRIALS = 200
UNTAMED = 0.9  # of the trials
SAMPLES = 512
SAME = 1e-4  # trials closer together than this count once


def _spread_out(inputs: Array, first: int) -> Array:
    """Each next trial is the farthest from those before it."""
    chosen, gaps = [first], lengths(inputs - inputs[first])
    while len(chosen) < MOST_TRIALS and gaps.max() > SAME:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, lengths(inputs - inputs[chosen[-1]]))
    return np.array(chosen)


def _proven_idle(points: Array, y: Array) -> Array:
    """The axes along which alone trials differ, always with the same value."""
    points, idle = np.nan_to_num(points, nan=-1.0), np.zeros(points.shape[1], bool)
    keys = np.random.default_rng(0).integers(1, 2**62, points.shape[1], np.uint64)
    parts = (points.view(np.uint64) ^ (points.view(np.uint64) >> np.uint64(31))) * keys
    for axis, others in enumerate((parts.sum(axis=1, keepdims=True) - parts).T):
        order = np.argsort(others, kind="stable")
        pairs = (np.diff(others[order]) == 0) & (np.abs(np.diff(points[order, axis])) > SAME)
        idle[axis] = pairs.any() and not np.diff(y[order])[pairs].any()
    return idle


class ImportanceEvaluator(BaseImportanceEvaluator):
    """For ``optuna.importance.get_param_importances`` and ``plot_param_importances``.

    A parameter's importance is how much a Gaussian process of the present objective changes
    when that parameter alone is drawn again. Optuna's own evaluators ask which parameters tell
    good trials from bad ones, which in a converged study is any that stopped moving.
    """

    def evaluate(
        self,
        study: Study,
        params: list[str] | None = None,
        *,
        target: Callable[[FrozenTrial], float] | None = None,
    ) -> dict[str, float]:
        if target is None and len(study.directions) != 1:
            raise ValueError(
                "With several objectives, pass target=, such as lambda t: t.values[0]."
            )
        history = History.of(study)
        archive, names = history.archive, history.space.names
        known = {name for record in history.regime.records for name in record.trial.params}
        if unknown := [name for name in params or () if name not in known]:
            raise ValueError(f"params has {unknown}, which no trial has.")
        rows = np.flatnonzero(archive.complete[: len(archive)])
        if len(rows) < 2:
            raise ValueError(f"Importances need two complete trials, and there are {len(rows)}.")
        y = archive.values[rows, 0]
        if target is not None:
            sign = -1 if study.directions == [StudyDirection.MAXIMIZE] else 1
            y = sign * np.array([target(history.regime.records[row].trial) for row in rows], float)
        finite = np.isfinite(y)
        effects = self._total_effects(history, archive.points[rows[finite]], y[finite])
        found = dict.fromkeys(known, 0.0) | dict(zip(names, effects.tolist(), strict=True))
        wanted = sorted(known) if params is None else params
        return {name: found[name] for name in sorted(wanted, key=lambda name: -found[name])}

    @staticmethod
    def _total_effects(history: History, points: Array, y: Array) -> Array:
        """Jansen's total Sobol index, around the trials, where the process is sure."""
        cube, embed = history.space.cube, Embedding(history.space.cube)
        if not cube.dimension or not np.ptp(y):
            return np.zeros(cube.dimension)
        chosen = _spread_out(embed(points), int(y.argmin()))
        # Only the worst values are tamed. Spreading the best ones, as the search does, would make
        # a spike of the optimum, which any parameter that drifted on the way could explain.
        gaps = y[chosen] - y.min()
        tamed = np.log1p(scaled(gaps, np.quantile(gaps, UNTAMED) or np.ptp(y)))
        mean = fitted_mean(embed, points[chosen], tamed, plain=True)
        rng = np.random.default_rng(0)
        base, other = points[rng.choice(chosen, SAMPLES)], cube.uniform(SAMPLES, rng)
        level, axes = mean(base), np.eye(cube.dimension, dtype=bool)
        effects = np.array(
            [np.mean((mean(np.where(axis, other, base)) - level) ** 2) for axis in axes]
        )
        return effects * ~_proven_idle(points, y) / 2
