"""What the three samplers share: the cached history, per-trial randomness, notes and warnings."""

import secrets
import threading
import warnings
import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import optuna
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from optuna_janus.data.note import NO_NOTE, Note, Origin
from optuna_janus.samplers import checks
from optuna_janus.samplers.warm_start import WarmStart
from optuna_janus.search.bayes.evidence import Gatherer
from optuna_janus.search.engine import Search
from optuna_janus.search.options import shared_rng
from optuna_janus.search.plain.check import Check
from optuna_janus.search.plain.guesses import PreviousBest
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.study import private
from optuna_janus.study.history import History
from optuna_janus.study.notes import has_inherited_note, write_note
from optuna_janus.study.running import Plan, enqueued, pending_beside
from optuna_janus.study.space import cell_of, value_at

logger = optuna.logging.get_logger("optuna.janus")
LOG_EVERY = 25
_LOCKS = ("_lock", "_thread_lock")


class StorageBackedSampler(BaseSampler):
    """A sampler whose proposal depends only on the seed, the trial number and the stored trials.

    Everything in memory is a cache, which pickling drops.
    """

    _n_opening = 10  # the most trials that the opening from sources may take
    _CACHES: tuple[str, ...] = ("_history", "_search", "_plans", "_synced_for")

    def __init__(self, seed: int | None, losses_attr: str | None, source_studies: Any) -> None:
        self._warm_start = (
            None if source_studies is None else WarmStart(source_studies, losses_attr)
        )
        self._seed = secrets.randbits(63) if seed is None else checks.integer("seed", seed, 0)
        self._losses_attr = losses_attr
        self._lock = threading.RLock()
        self._warned: set[str] = set()
        self._forget()

    def _forget(self) -> None:
        self._history: History | None = None
        self._search: Search | None = None  # built on, and replaced with, the history's archive
        self._plans: dict[int, Plan] = {}
        self._synced_for: FrozenTrial | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Locks cannot be pickled; from Optuna 5.1 on, NSGA-II has one too."""
        locks = {name: None for name in _LOCKS if name in self.__dict__}
        return self.__dict__ | locks | dict.fromkeys(self._CACHES)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state | {name: threading.RLock() for name in _LOCKS if name in state})
        self._forget()

    def reseed_rng(self) -> None:
        """Does nothing: every trial already has a random stream of its own."""

    def _trial_rng(self, trial: FrozenTrial, name: str = "") -> np.random.Generator:
        return np.random.default_rng([self._seed, trial.number, zlib.crc32(name.encode())])

    def _sync(self, study: Study) -> History:
        trials = private.all_trials(study)
        if self._history is not None and not self._history.follows(study, trials):
            self._forget()
            self._warned.clear()
        history = self._history or History(study, self._losses_attr)
        self._history = None  # an interrupt must not leave a half-updated cache behind
        self._history = history.update(trials)
        for kind, message in history.reader.warnings.items():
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
            return dict(history.distributions)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        with self._lock:
            just_synced, self._synced_for = self._synced_for is trial, None
            history = (just_synced and self._history) or self._sync(study)
            try:
                history.hold(_standing_values(history, trial, search_space))
                candidate = self._propose(study, history, self._context(history, trial))
            except BaseException:  # the caches may be half-way through a trial: replay them
                self._history = self._search = None
                raise
            space, point, note = history.space, candidate.point, candidate.note
            note = replace(note, view=history.regime.view) if note.turn else note
            shares = {n: point[axis] for n, axis in space.relative.items() if point[axis] >= 0}
            plan = self._plans[trial.number] = Plan(note, space.params(point), shares)
            write_note(study, trial, note)
        return {name: value for name, value in plan.params.items() if name in search_space}

    def _context(self, history: History, trial: FrozenTrial) -> Context:
        self._plans = {n: plan for n, plan in self._plans.items() if n in history.unfinished}
        fixed = np.full(history.space.cube.dimension, np.nan)
        if given := {**enqueued(trial), **trial.params}:
            fixed = history.space.locate(given, trial.distributions)[0]
        pending = pending_beside(history, trial, self._plans)
        return Context(trial.number, self._trial_rng(trial), pending, fixed)

    def _propose(self, study: Study, history: History, context: Context) -> Candidate:
        if history.space.names:
            candidate = self._current_search(study, history).propose(context)
        else:  # the space is unknown so far, and ``sample_independent`` opens
            opens = self._opens_from_sources(study, context.number)
            candidate = Candidate(np.empty(0), Note(Origin.OPENING if opens else Origin.STARTUP))
        if self._warm_start is None:
            return candidate
        return replace(candidate, note=replace(candidate.note, checksum=self._warm_start.checksum))

    def _opens_from_sources(self, study: Study, number: int) -> bool:
        warm = self._warm_start
        return warm is not None and number < self._n_opening and bool(warm.usable(study))

    def _gatherer(self, study: Study, history: History) -> Gatherer:
        if self._warm_start is None:
            return Gatherer(history.archive, None)
        prior, skipped = self._warm_start.prior(study, history.space, shared_rng(self._seed))
        for message in skipped if history.n_complete else ():  # until then the space may be partial
            self._warn_once(message, message)
        return Gatherer(history.archive, prior)

    def _current_search(self, study: Study, history: History) -> Search:
        if self._search is None or self._search.archive is not history.archive:
            previous = history.previous_best()
            first: list[Proposer] = [Check(history.archive)]
            first += [PreviousBest(history.archive, previous)] if len(previous) else []
            self._search = self._new_search(study, history, first)
        return self._search

    @abstractmethod
    def _new_search(self, study: Study, history: History, first: list[Proposer]) -> Search:
        """The sampler's proposers. Those of ``first`` follow changes of the objective."""

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """For a parameter that is new, or whose range depends on others or has just changed."""
        plan = self._plans.get(trial.number, Plan(NO_NOTE))
        if param_name in plan.shares:
            return value_at(plan.shares[param_name], param_distribution)
        if param_name in plan.params:
            coordinate = cell_of(plan.params[param_name], param_distribution)[1]
            if not np.isnan(coordinate):
                return value_at(coordinate, param_distribution)
        return self._unplanned_value(study, trial, param_name, param_distribution)

    def _unplanned_value(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Any:
        guess = None
        if self._warm_start is not None and self._opens_from_sources(study, trial.number):
            guess = self._warm_start.guess(study, trial.number, name, distribution)
        return value_at(
            self._trial_rng(trial, name).random() if guess is None else guess, distribution
        )

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if has_inherited_note(trial):
            write_note(study, trial, NO_NOTE)
        super().before_trial(study, trial)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """A note describes a point, so it is disowned if another one was evaluated."""
        plan = self._plans.get(trial.number)
        if plan is not None and plan.note.turn and not plan.is_followed_by(trial):
            write_note(study, trial, Note(plan.note.origin))
        super().after_trial(study, trial, state, values)


def _standing_values(
    history: History, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
) -> dict[str, Any]:
    """The parameters that a wrapper such as ``PartialFixedSampler`` withholds, at their latest
    values, and those that are enqueued with the same value as in the trial before."""
    before = (
        enqueued(history.trials[trial.number - 1])
        if 0 < trial.number <= len(history.trials)
        else {}
    )
    held = {n: v for n, v in enqueued(trial).items() if n in before and before[n] == v}
    if withheld := history.distributions.keys() - search_space.keys():
        for name in withheld:
            values = (t.params[name] for t in reversed(history.trials) if name in t.params)
            held[name] = next(values, None)
    return held
