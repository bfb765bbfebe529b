"""A study's finished trials, each read once."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_janus.data.arrays import Array
from optuna_janus.data.note import NO_NOTE, Note
from optuna_janus.data.outcome import Outcome, Vector
from optuna_janus.models.improvement import best_first
from optuna_janus.study.notes import UnreadableNoteError, read_note
from optuna_janus.study.penalties import HUGE, Penalties
from optuna_janus.study.pruned import Curve, estimate_value
from optuna_janus.study.vectors import REMEDIES, UnusableVectorError, read_vector

RECENT_CURVES = 50


def minimised_values(trial: FrozenTrial, directions: list[StudyDirection]) -> Array | None:
    """None unless the trial is complete and its values are finite."""
    if trial.state != TrialState.COMPLETE or not all(abs(v) < HUGE for v in trial.values):
        return None
    pairs = zip(trial.values, directions, strict=True)
    return np.array([-v if d == StudyDirection.MAXIMIZE else v for v, d in pairs], float)


@dataclass(frozen=True)
class Record:
    """``values`` are minimised; they may still prove to be penalties."""

    trial: FrozenTrial
    outcome: Outcome
    values: Array | None
    constraints: dict[str, float]
    vector: Vector | None
    note: Note

    @property
    def violation(self) -> float:
        return sum(max(constraint, 0) for constraint in self.constraints.values())


def best_records_first(records: Sequence[Record]) -> list[Record]:
    """The complete ones."""
    records = [record for record in records if record.outcome == Outcome.COMPLETE]
    if not records:
        return []
    values, violations = [r.values for r in records], [r.violation for r in records]
    return [records[k] for k in best_first(np.array(values), np.array(violations))]


class Reader:
    """Deals with direction, pruning, penalties, and damaged vectors and notes."""

    def __init__(self, directions: list[StudyDirection], losses_attr: str | None) -> None:
        self._directions, self._losses_attr = directions, losses_attr
        self._penalties = [Penalties() for _ in directions]
        self._curves: deque[tuple[Curve, float]] = deque(maxlen=RECENT_CURVES)
        self.skipped_vectors: Counter[str] = Counter()
        self.warnings: dict[str, str] = {}  # the first message of each kind

    @property
    def penalties(self) -> list[frozenset[float]]:
        return [penalties.constants for penalties in self._penalties]

    def is_penalty(self, record: Record) -> bool:
        if record.values is None:
            return False
        pairs = zip(record.values.tolist(), self._penalties, strict=True)
        return any(value in penalties.constants for value, penalties in pairs)

    def read(self, trial: FrozenTrial) -> Record:
        sign = -1 if self._directions[0] == StudyDirection.MAXIMIZE else 1
        curve = {step: sign * value for step, value in trial.intermediate_values.items()}
        outcome, values = Outcome.COMPLETE, minimised_values(trial, self._directions)
        if values is not None:
            for value, penalties in zip(values.tolist(), self._penalties, strict=True):
                penalties.add(value, trial.params)
            if curve:
                self._curves.append((curve, values[0]))
        elif trial.state == TrialState.PRUNED and curve:
            estimate = estimate_value(curve, self._curves)
            if estimate is not None and abs(estimate) < HUGE:
                outcome, values = Outcome.PRUNED, np.array([estimate])
        if values is None:
            return Record(trial, Outcome.FAILED, None, {}, None, self.note(trial))
        return Record(
            trial, outcome, values, trial.constraints, self._vector(trial), self.note(trial)
        )

    def note(self, trial: FrozenTrial) -> Note:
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
