"""What the three samplers share: the cached history, per-trial randomness, notes and warnings."""

import secrets
import threading
import warnings
import zlib
from abc import abstractmethod
from typing import Any

import numpy as np
import optuna
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from optuna_janus.models.archive import Pending
from optuna_janus.models.note import Note, Origin, Proposal
from optuna_janus.samplers import checks
from optuna_janus.search.novelty import random_point
from optuna_janus.study import private
from optuna_janus.study.history import History
from optuna_janus.study.notes import write_note
from optuna_janus.study.space import Space

logger = optuna.logging.get_logger("optuna.janus")
LOG_EVERY = 25
_LOCKS = ("_lock", "_thread_lock")


class StorageBackedSampler(BaseSampler):
    """A sampler whose proposal depends only on the seed, the trial number and the stored trials.

    Everything in memory is a cache, which pickling drops.
    """

    def __init__(self, seed: int | None, losses_attr: str | None) -> None:
        self._seed = secrets.randbits(63) if seed is None else checks.integer("seed", seed, 0)
        self._losses_attr = losses_attr
        self._lock = threading.RLock()
        self._forget()

    def _forget(self) -> None:
        self._history: History | None = None
        self._search: Any = None  # built on, and replaced with, the history's archive
        self._warned: set[str] = set()
        self._synced_for: FrozenTrial | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Locks cannot be pickled; from Optuna 5.1 on, NSGA-II has one too."""
        locks = {name: None for name in _LOCKS if name in self.__dict__}
        return self.__dict__ | locks | {"_history": None, "_search": None, "_synced_for": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state | {name: threading.RLock() for name in _LOCKS if name in state})

    def reseed_rng(self) -> None:
        """Does nothing: every trial already has a random stream of its own."""

    def _trial_rng(self, trial: FrozenTrial, name: str = "") -> np.random.Generator:
        return np.random.default_rng([self._seed, trial.number, zlib.crc32(name.encode())])

    def _sync(self, study: Study) -> History:
        trials = private.all_trials(study)
        if self._history is not None and not self._history.follows(study, trials):
            self._forget()
        history = self._history or History(study, self._losses_attr)
        self._history = None  # an interrupt must not leave a half-updated cache behind
        self._history = history.update(trials)
        for kind, message in history.warnings.items():
            self._warn_once(kind, message)
        return history

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warnings.warn(f"{type(self).__name__}: {message}", stacklevel=2)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        with self._lock:
            history = self._sync(study)
            self._synced_for = trial
            return dict(history.space.distributions)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        with self._lock:
            just_synced, self._synced_for = self._synced_for is trial, None
            history = (just_synced and self._history) or self._sync(study)
            try:
                proposal = self._propose(study, trial, history, history.pending(trial))
            except BaseException:  # the search may be half-way through a trial: replay it
                self._search = None
                raise
            raw = (
                history.space.cube.decode(proposal.point) if proposal.raw is None else proposal.raw
            )
            params = history.space.params(raw)
            history.remember(trial, params)
            write_note(study, trial, proposal.note)
        return {name: value for name, value in params.items() if name in search_space}

    @abstractmethod
    def _propose(
        self, study: Study, trial: FrozenTrial, history: History, pending: Pending
    ) -> Proposal: ...

    def _random_proposal(self, trial: FrozenTrial, history: History, pending: Pending) -> Proposal:
        point = random_point(history.archive, pending, self._trial_rng(trial))
        return Proposal(point, Note(Origin.STARTUP))

    def _nearest_legal(self, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        """The proposal for a parameter whose range has just changed, moved into it; or None."""
        proposed = self._history.proposed(trial, name) if self._history else None
        if proposed is None:
            return None
        coordinate = Space({name: distribution}).encode({name: proposed})[0]
        return None if np.isnan(coordinate) else self._value_at(coordinate, distribution)

    def _fallback_value(self, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        if (nearest := self._nearest_legal(trial, name, distribution)) is not None:
            return nearest
        return self._value_at(self._trial_rng(trial, name).random(), distribution)

    @staticmethod
    def _value_at(coordinate: float, distribution: BaseDistribution) -> Any:
        space = Space({"": distribution})
        return space.params(space.cube.decode(np.array([coordinate])))[""]
