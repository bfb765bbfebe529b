"""A study as a series of regimes, of which the present one is kept as an archive."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Origin
from optuna_janus.data.outcome import Outcome
from optuna_janus.models.change import stall_period
from optuna_janus.study import private
from optuna_janus.study.edits import Edit, Edits
from optuna_janus.study.records import Reader, Record
from optuna_janus.study.regime import Regime
from optuna_janus.study.space import Space
from optuna_janus.study.vectors import COMPONENT_LOSSES


class History:
    """``regime`` is replaced by a new object whenever the meaning of its rows or columns changes,
    so a search that holds the old one knows that it must replay.

    Attributes:
        trials: All of the study's, by number.
        unfinished: The numbers of those that wait or run.
        records: The finished ones, of all regimes, in the order of arrival.
    """

    def __init__(
        self, study: Study, losses_attr: str | None = COMPONENT_LOSSES, relative: bool = True
    ) -> None:
        """Unless ``relative``, a range that depends on others is taken to be the widest seen."""
        self.directions, self.reader = study.directions, Reader(study.directions, losses_attr)
        self.trials: list[FrozenTrial] = []
        self.unfinished: list[int] = []
        self.records: list[Record] = []
        self.n_complete = 0
        self.outcomes_by_checksum: dict[int, list[Outcome]] = {}
        self.distributions: dict[str, BaseDistribution] = {}
        self._location, self._relative, self._edits = private.location(study), relative, Edits()
        self._proven, self._held = Edit(), dict[str, Any]()
        self._meaning: object = None
        self._n_archived = 0
        self._review()

    @classmethod
    def of(cls, study: Study, losses_attr: str = COMPONENT_LOSSES) -> "History":
        """Everything that the study holds now, in the parameters' own coordinates."""
        return cls(study, losses_attr, relative=False).update(private.all_trials(study))

    @property
    def space(self) -> Space:
        return self.regime.space

    @property
    def archive(self) -> Archive:
        return self.regime.archive

    def follows(self, study: Study, trials: list[FrozenTrial]) -> bool:
        """Whether ``trials`` continue the study that this history was read from."""
        if private.location(study) != self._location or len(trials) < len(self.trials):
            return False
        last = self.records[-1].trial if self.records else None
        return last is None or trials[last.number].datetime_start == last.datetime_start

    def update(self, trials: list[FrozenTrial]) -> "History":
        waiting = [*self.unfinished, *range(len(self.trials), len(trials))]
        self.trials, self.unfinished, changed = trials, [], not self.n_complete
        penalties = self.reader.penalties
        for trial in (trials[number] for number in waiting):
            if not trial.state.is_finished():
                self.unfinished.append(trial.number)
                continue
            self.records.append(record := self.reader.read(trial))
            self.outcomes_by_checksum.setdefault(record.note.checksum, []).append(record.outcome)
            self.n_complete += trial.state == TrialState.COMPLETE
            if record.outcome == Outcome.COMPLETE:
                changed |= self._edits.add(trial, set(record.constraints))
        if changed or penalties != self.reader.penalties:
            self._review()
        self._archive_new_records()
        return self

    def hold(self, params: Mapping[str, Any]) -> None:
        """Search without these parameters, among the trials that have these values for them."""
        if params != self._held:
            self._held = dict(params)
            self._review()
            self._archive_new_records()

    def _review(self) -> None:
        """Start the archive anew if what it rests on has changed."""
        edits = self._edits
        distributions, dependent = edits.distributions(), edits.dependent_ranges()
        if not distributions:  # until a trial completes, running and failed ones show the space
            distributions = {n: d for t in self.trials for n, d in t.distributions.items()}
        if not self._relative:
            distributions |= {name: edits.widest[name] for name in dependent & distributions.keys()}
            dependent = set()
        self.distributions = {
            n: d for n, d in distributions.items() if n not in dependent and not d.single()
        }
        free = {n: d for n, d in self.distributions.items() if n not in self._held}
        relative = {n: edits.most_levels.get(n, 0) for n in dependent & distributions.keys()}
        edit = max(edits.latest_edit(), self._proven, key=lambda edit: edit.start)
        meaning = (
            edit,
            free,
            relative,
            edits.constraint_names(),
            self._held,
            self.reader.penalties,
        )
        if meaning != self._meaning:
            self._meaning, self._n_archived = meaning, 0
            self.regime = Regime(edit, Space(free, relative), len(self.directions), meaning[3])

    def _belongs(self, trial: FrozenTrial) -> bool:
        return trial.number >= self.regime.edit.start and all(
            trial.params.get(name, value) == value for name, value in self._held.items()
        )

    def _archive_new_records(self) -> None:
        while self._n_archived < len(self.records):
            record = self.records[self._n_archived]
            self._n_archived += 1
            if self._belongs(record.trial) and (
                proven := self.regime.append(record, self.reader.is_penalty(record))
            ):
                self._proven = proven
                self._review()

    def previous_records(self) -> list[Record]:
        """Those of the last search before this regime that surely had its objective."""
        start = self.regime.edit.start
        before = [
            r for r in self.records if r.trial.number < start and not self.reader.is_penalty(r)
        ]
        view = next((r.note.view for r in reversed(before) if r.note.view), 0)
        first = next((k for k, r in enumerate(before) if r.note.view == view), 0)
        if (
            start and self.reader.note(self.trials[start]).origin == Origin.CHECK
        ):  # no surprise dated the change
            before = before[: max(len(before) - stall_period(self.space.cube.dimension), 0)]
        return before[max(first - 1, 0) :]

    def previous_best(self) -> Array:
        """Points worth evaluating again: from before this regime, or from outside its ranges."""
        archive, rows = self.archive, np.arange(len(self.archive))
        others = [r for r in self.records if not self._belongs(r.trial)]
        beyond = rows[archive.complete[rows] & ~archive.inside[rows]].tolist()
        others = [self.regime.records[row] for row in beyond] or others
        return self.regime.best_of([r for r in others if not self.reader.is_penalty(r)])
