"""The transfer sampler."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array
from optuna_janus.models.embedding import Bridge, Embedding
from optuna_janus.models.note import Note, Origin, Proposal
from optuna_janus.samplers import checks
from optuna_janus.samplers.base import StorageBackedSampler
from optuna_janus.search.options import shared_rng
from optuna_janus.search.sources import fit_source
from optuna_janus.search.task_prior import TaskPrior
from optuna_janus.search.transfer import TransferOptions, TransferSearch
from optuna_janus.study.history import History
from optuna_janus.study.notes import SourceSummary, write_sources
from optuna_janus.study.sources import (
    bridge_between,
    points_in,
    read_source,
    shared_space,
    unmatched,
)
from optuna_janus.study.space import Space

MAX_SOURCES = 2000


class MetaLearnTPESampler(StorageBackedSampler):
    """TPE that learns from earlier studies, for one or several objectives.

    The sources are read and fitted once, here; later changes to them are not seen.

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
        self._options = TransferOptions(
            checks.integer("n_startup_trials", n_startup_trials, 0),
            checks.integer("n_ei_candidates", n_ei_candidates, 1),
        )
        studies = list(checks.instance("source_studies", source_studies, Iterable, "a list"))
        if len(studies) > MAX_SOURCES:
            raise ValueError(f"source_studies may hold {MAX_SOURCES} studies, got {len(studies)}.")
        for study in studies:
            checks.instance("each of source_studies", study, Study, "a Study (see load_source)")
        tables = [read_source(study) for study in studies]
        self._names = [table.name for table in tables]
        self._defects = {k: defect for k, table in enumerate(tables) if (defect := table.defect())}
        usable = {k: table for k, table in enumerate(tables) if k not in self._defects}
        self._space = shared_space(list(usable.values()))
        embedding = Embedding(self._space.cube)
        self._models = {
            k: fit_source(embedding, points_in(self._space, table), table.values, table.violations)
            for k, table in usable.items()
        }
        self._checksum = zlib.crc32(repr(self._names).encode()) or 1

    def _forget(self) -> None:
        super()._forget()
        self._in_use: list[int] = []
        self._first_guesses: dict[int, Array] = {}

    def _search_in(self, archive: Archive, bridge: Bridge, sources: list[int]) -> TransferSearch:
        rng = shared_rng(self._seed)
        prior = TaskPrior([self._models[k] for k in sources], bridge, rng) if sources else None
        return TransferSearch(archive, prior, self._options)

    def _summary(self, source: int, bridge: Bridge, n_objectives: int) -> SourceSummary:
        name = self._names[source]
        if source in self._defects:
            return SourceSummary(name, self._defects[source], [])
        model = self._models[source]
        present = ~np.isnan(model.points).all(axis=0)
        skipped = ""
        if len(model.offsets) != n_objectives:
            skipped = f"has {len(model.offsets)} objectives, and this study has {n_objectives}"
        elif not (present & (bridge.partner >= 0)).any():
            skipped = "shares no parameter with this study"
        return SourceSummary(name, skipped, unmatched(self._space, bridge, model.points))

    def _current_search(self, study: Study, history: History) -> TransferSearch:
        if self._search is None or self._search.archive is not history.archive:
            space, n_objectives = history.space, len(study.directions)
            bridge = bridge_between(self._space, space)
            summaries = [self._summary(k, bridge, n_objectives) for k in range(len(self._names))]
            write_sources(study, self._checksum, summaries)
            for k, summary in enumerate(summaries):
                if summary.skipped and history.n_complete:  # before that, the space may be partial
                    self._warn_once(
                        f"source {k}", f"Skipping source {summary.name!r}: it {summary.skipped}."
                    )
            self._in_use = [k for k, summary in enumerate(summaries) if not summary.skipped]
            self._search = self._search_in(history.archive, bridge, self._in_use)
        search: TransferSearch = self._search
        return search

    def _propose(
        self, study: Study, trial: FrozenTrial, history: History, pending: Pending
    ) -> Proposal:
        if not history.space.names:  # unknown so far: ``sample_independent`` opens
            opens = self._first_guess(study, trial) is not None
            origin = Origin.OPENING if opens else Origin.STARTUP
            return Proposal(np.empty(0), Note(origin, checksum=self._checksum))
        proposal = self._current_search(study, history).propose(pending, self._trial_rng(trial))
        sources = tuple(self._in_use[position] for position in proposal.note.sources)
        return replace(
            proposal, note=replace(proposal.note, sources=sources, checksum=self._checksum)
        )

    def _first_guess(self, study: Study, trial: FrozenTrial) -> Array | None:
        """This trial's point of the opening, in the sources' own space."""
        n_objectives = len(study.directions)
        sources = [k for k, model in self._models.items() if len(model.offsets) == n_objectives]
        if not sources or trial.number >= self._options.n_startup_trials:
            return None
        with self._lock:
            if trial.number not in self._first_guesses:
                empty = Archive(self._space.cube, n_objectives)
                search = self._search_in(empty, bridge_between(self._space, self._space), sources)
                nowhere = np.empty((0, len(self._space.names)))
                earlier = Pending(nowhere, unknown=trial.number, racing=trial.number > 0)
                proposal = search.propose(earlier, self._trial_rng(trial))
                self._first_guesses[trial.number] = proposal.point
            return self._first_guesses[trial.number]

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        guess = self._first_guess(study, trial)
        if guess is not None:
            space = Space({param_name: param_distribution})
            coordinate = bridge_between(self._space, space).to_target(guess[None])[0, 0]
            if not np.isnan(coordinate):
                return self._value_at(coordinate, param_distribution)
        return self._fallback_value(trial, param_name, param_distribution)
