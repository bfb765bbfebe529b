"""``StopWhenConverged``: a callback that ends a study which has nothing more to gain."""

import threading
from numbers import Integral, Real
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_janus.analysis.optima import TOLERANCE, Runs
from optuna_janus.data.note import Origin
from optuna_janus.models.change import MOST_REPEATS, stall_period
from optuna_janus.study import private
from optuna_janus.study.history import History

# Trials without a gain, per parameter and wanted repeat, after which the study stops anyway: if
# the search has converged, and if it never does.
PER_REPEAT, WITHOUT_CONVERGENCE = 30, 50


class StopWhenConverged:
    """Stops ``study.optimize`` once the search has converged, and restarts find nothing better.

    It serves parallel studies too. A resumed one first gets about 3(d + 1) trials, in which
    changed data or ranges would show.

    Args:
        tolerance: Gains below this share of the loss do not count.
        n_repeats: How often a restart must find the best optimum again. With 0, the study stops
            at the first optimum, which may be a local one.
    """

    def __init__(self, tolerance: float = TOLERANCE, n_repeats: int = 2) -> None:
        if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
            raise ValueError(f"tolerance must be a number in (0, 1), got {tolerance!r}.")
        if not isinstance(n_repeats, Integral) or n_repeats < 0:
            raise ValueError(f"n_repeats must be an integer of at least 0, got {n_repeats!r}.")
        self._tolerance: float = float(tolerance)
        self._n_repeats: int = int(n_repeats)
        self._lock: threading.Lock = threading.Lock()
        self._call: object = None
        self._began: int = 0  # the first trial of that call of ``optimize``
        self._cache: tuple[History, Runs] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._tolerance, self._n_repeats)

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        if len(study.directions) != 1:
            raise ValueError(f"StopWhenConverged needs one objective, got {len(study.directions)}.")
        with self._lock:
            runs = self._runs_of(study)
            if (call := private.call_of_optimize(study)) is not self._call:
                self._call, self._began = call, trial.number
            if self._has_looked_again(runs, trial) and self._is_done(runs):
                study.stop()

    def _has_looked_again(self, runs: Runs, trial: FrozenTrial) -> bool:
        """A resumed study may have other data or ranges, which take some trials to show."""
        needed = stall_period(runs.archive.cube.dimension) + MOST_REPEATS if self._began else 0
        checking = any(note.origin == Origin.CHECK for note in runs.archive.notes[-1:])
        return trial.number - self._began >= needed and not checking

    def _runs_of(self, study: Study) -> Runs:
        trials, (history, runs) = private.all_trials(study), self._cache or (None, None)
        if history is None or not history.follows(study, trials):
            history = History(study)
        self._cache = None  # an interrupt must not leave a half-updated cache behind
        history.update(trials)
        if runs is None or runs.archive is not history.archive:
            runs = Runs(history.archive, self._tolerance)
        self._cache = history, runs.catch_up()
        return runs

    def _is_done(self, runs: Runs) -> bool:
        archive = runs.archive
        if archive.leader() is None:
            return False
        quiet = (len(archive) - 1 - runs.last_gain) / (archive.cube.dimension + 1)
        if quiet >= WITHOUT_CONVERGENCE * max(self._n_repeats, 1):
            return True
        if not runs.moved_on or not runs.has_converged():
            return False
        return quiet >= PER_REPEAT * self._n_repeats or runs.times_found() > self._n_repeats
