"""A study's trials, read once each and kept as an archive."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_janus.models.archive import Archive, Pending, Vector
from optuna_janus.models.arrays import Array
from optuna_janus.models.note import Note
from optuna_janus.study import private
from optuna_janus.study.notes import NO_NOTE, UnreadableNoteError, read_note
from optuna_janus.study.shape import Shape, names_of
from optuna_janus.study.space import Space
from optuna_janus.study.vectors import (
    COMPONENT_LOSSES,
    REMEDIES,
    UnusableVectorError,
    read_vector,
)

_HUGE = 1e290  # differences of larger numbers overflow


def minimised_values(trial: FrozenTrial, directions: list[StudyDirection]) -> Array | None:
    """None unless the trial is complete and its values are finite."""
    if trial.state != TrialState.COMPLETE or not all(abs(v) < _HUGE for v in trial.values):
        return None
    pairs = zip(trial.values, directions, strict=True)
    return np.array([-v if d == StudyDirection.MAXIMIZE else v for v, d in pairs], float)


@dataclass(frozen=True)
class Record:
    """A finished trial. ``values`` are minimised, and None unless complete and finite."""

    trial: FrozenTrial
    values: Array | None
    constraints: dict[str, float]
    vector: Vector | None
    note: Note


class History:
    """Deals with direction, constraints, non-finite values, bad vectors and changing spaces.

    ``archive`` is replaced by a new object whenever the meaning of its columns changes, so a
    search that holds the old one knows that it must replay.
    """

    def __init__(self, study: Study, losses_attr: str | None = COMPONENT_LOSSES) -> None:
        self.directions = study.directions
        self.records: list[Record] = []
        self.n_complete = 0
        self.checksums: set[int] = set()
        self.skipped_vectors: Counter[str] = Counter()
        self.warnings: dict[str, str] = {}  # the first message of each kind
        self._losses_attr = losses_attr
        self._location = private.location(study)
        self._trials: list[FrozenTrial] = []
        self._unfinished: list[int] = []
        self._last_finished = -1
        self._shape = Shape()
        self._constraint_names: list[str] = []
        self._proposed: dict[int, dict[str, object]] = {}
        self._rebuild({})

    @classmethod
    def of(cls, study: Study, losses_attr: str = COMPONENT_LOSSES) -> "History":
        """Everything that the study holds now."""
        return cls(study, losses_attr).update(private.all_trials(study))

    def follows(self, study: Study, trials: list[FrozenTrial]) -> bool:
        """Whether ``trials`` continue the study that this history was read from."""
        if private.location(study) != self._location or len(trials) < len(self._trials):
            return False
        last = self.records[-1].trial if self.records else None
        return last is None or trials[last.number].datetime_start == last.datetime_start

    def update(self, trials: list[FrozenTrial]) -> "History":
        waiting = [*self._unfinished, *range(len(self._trials), len(trials))]
        self._trials, self._unfinished, changed = trials, [], False
        for number in waiting:
            if trials[number].state.is_finished():
                changed |= self._read(trials[number])
            else:
                self._unfinished.append(number)
        if not self.n_complete:  # until then, running and failed trials show the space
            distributions = {n: d for trial in trials for n, d in trial.distributions.items()}
            if Space(distributions).distributions != self.space.distributions:
                self._rebuild(distributions)
        elif changed:
            self._rebuild(self._shape.distributions())
        for record in self.records[len(self.archive) :]:
            self._archive(record)
        return self

    def _rebuild(self, distributions: dict[str, BaseDistribution]) -> None:
        self.space = Space(distributions)
        self.archive = Archive(self.space.cube, len(self.directions), len(self._constraint_names))

    def _read(self, trial: FrozenTrial) -> bool:
        """Record a finished trial. Returns whether the archive's columns changed."""
        self._last_finished = max(self._last_finished, trial.number)
        self._proposed.pop(trial.number, None)
        note, values, vector, constraints, changed = self._note(trial), None, None, {}, False
        self.checksums.add(note.checksum)
        if trial.state == TrialState.COMPLETE:
            self.n_complete += 1
            changed, constraints = self._shape.add(trial), trial.constraints
            values = minimised_values(trial, self.directions)
            vector = None if values is None else self._vector(trial)
            if not constraints.keys() <= set(self._constraint_names):
                self._constraint_names = sorted({*self._constraint_names, *constraints})
                changed = True
        self.records.append(Record(trial, values, constraints, vector, note))
        return changed

    def _note(self, trial: FrozenTrial) -> Note:
        try:
            return read_note(trial)
        except UnreadableNoteError as error:
            self.warnings.setdefault(
                "note",
                f"The sampler's note on trial {trial.number} {error}. Trials with such notes are "
                "used as if another sampler had proposed them.",
            )
            return NO_NOTE

    def _vector(self, trial: FrozenTrial) -> Vector | None:
        if self._losses_attr is None:
            return None
        try:
            return read_vector(trial, self._losses_attr)
        except UnusableVectorError as error:
            reason = str(error)
            self.skipped_vectors[reason] += 1
            if reason in REMEDIES:
                self.warnings.setdefault(
                    reason,
                    f"Trial {trial.number}'s vector is unusable ({reason}), so only the values "
                    f"of such trials are used. {REMEDIES[reason]}",
                )
            return None

    def _archive(self, record: Record) -> None:
        trial, outdated = record.trial, self._shape.outdated
        constraints = [record.constraints.get(name, np.nan) for name in self._constraint_names]
        self.archive.append(
            trial.number,
            self.space.raw(trial.params),
            record.values,
            constraints=np.clip(constraints, -_HUGE, _HUGE) if constraints else np.empty(0),
            vector=record.vector,
            note=record.note,
            outdated=bool(outdated) and names_of(trial) in outdated,
        )

    def remember(self, trial: FrozenTrial, params: dict[str, object]) -> None:
        """Keep a proposal in sight of other threads until its parameters are stored."""
        self._proposed[trial.number] = params

    def proposed(self, trial: FrozenTrial, name: str) -> object | None:
        return self._proposed.get(trial.number, {}).get(name)

    def pending(self, trial: FrozenTrial) -> Pending:
        """The other running trials, as seen from ``trial``."""
        points, notes, unknown = [], [], 0
        for number in self._unfinished:
            other = self._trials[number]
            if number == trial.number or other.state != TrialState.RUNNING:
                continue
            notes.append(self._note(other))
            fixed = other.system_attrs.get("fixed_params", {})
            point = self.space.encode({**self._proposed.get(number, {}), **fixed, **other.params})
            if len(point) and self.archive.is_whole(point):
                points.append(point)
            elif self._last_finished < number < trial.number:  # an older one may be dead
                unknown += 1
        known = np.reshape(points, (len(points), len(self.space.names)))
        return Pending(known, unknown, notes, racing=len(points) < len(notes))
