"""The transfer sampler."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from optuna_janus.data.note import Note, Origin
from optuna_janus.samplers import checks
from optuna_janus.samplers.base import StorageBackedSampler
from optuna_janus.samplers.warm_start import WarmStart
from optuna_janus.search.bayes.evidence import Gatherer
from optuna_janus.search.bayes.proposer import Bayes
from optuna_janus.search.engine import Search
from optuna_janus.search.options import shared_rng
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.transfer.opening import Portfolio
from optuna_janus.study.history import History
from optuna_janus.study.space import value_at


class MetaLearnTPESampler(StorageBackedSampler):
    """TPE that learns from earlier studies, for one or several objectives.

    The sources are read once, here; later changes to them are not seen.

    Args:
        source_studies: Earlier studies, or tables read by :func:`load_source`. Their spaces and
            directions may differ from the target's.
        n_startup_trials: The most trials that the opening may take. They come from the sources'
            best regions, or at random while no source is trusted.
        seed: Seed of all randomness; None draws one.
        n_ei_candidates: Candidates per trial from the sources; the target adds twice as many.
    """

    def __init__(
        self,
        *,
        source_studies: Sequence[Study],
        n_startup_trials: int = 10,
        seed: int | None = None,
        n_ei_candidates: int = 24,
    ) -> None:
        super().__init__(seed, losses_attr=None)
        self._n_startup_trials = checks.integer("n_startup_trials", n_startup_trials, 0)
        self._n_candidates = checks.integer("n_ei_candidates", n_ei_candidates, 1)
        self._warm_start = WarmStart(source_studies)

    def _new_search(self, study: Study, history: History, first: list[Proposer]) -> Search:
        prior, skipped = self._warm_start.prior(study, history.space, shared_rng(self._seed))
        for message in skipped if history.n_complete else ():  # until then the space may be partial
            self._warn_once(message, message)
        gatherer = Gatherer(history.archive, prior)
        first.append(Portfolio(gatherer, self._n_startup_trials))
        return Search(history.archive, [Bayes(gatherer, self._n_candidates)], first)

    def _propose(self, study: Study, history: History, context: Context) -> Candidate:
        if history.space.names:
            candidate = super()._propose(study, history, context)
        else:  # unknown so far: ``sample_independent`` opens
            opens = self._warm_start.usable(study) and context.number < self._n_startup_trials
            candidate = Candidate(np.empty(0), Note(Origin.OPENING if opens else Origin.STARTUP))
        return replace(candidate, note=replace(candidate.note, checksum=self._warm_start.checksum))

    def _unplanned_value(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Any:
        if trial.number < self._n_startup_trials:
            guess = self._warm_start.guess(study, trial.number, name, distribution)
            if guess is not None:
                return value_at(guess, distribution)
        return super()._unplanned_value(study, trial, name, distribution)
