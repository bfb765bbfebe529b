"""A span of a study with one objective and one space, as an archive."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from optuna.trial import FrozenTrial

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Note, Origin
from optuna_janus.data.outcome import Outcome
from optuna_janus.models.change import first_changed
from optuna_janus.study.edits import Edit
from optuna_janus.study.penalties import HUGE
from optuna_janus.study.records import Record, best_records_first
from optuna_janus.study.space import Space

RECENT_TRIALS = 1000  # of the regime before, among which its best are sought


class Regime:
    """``records`` are the archive's rows. ``edit`` says when the regime began, and why."""

    def __init__(self, edit: Edit, space: Space, n_objectives: int, constraints: list[str]) -> None:
        self.edit, self.space, self._constraints = edit, space, constraints
        self.archive = Archive(space.cube, n_objectives, len(constraints))
        self.records: list[Record] = []
        self.view = zlib.crc32(str(edit.start).encode(), space.checksum())
        self._whole: set[bytes] = set()  # which parameters complete trials lack
        self._broken_off: set[bytes] = set()
        self._first: dict[int, Record] = {}  # by the vector's length with its gaps

    def is_whole(self, point: Array) -> bool:
        """Whether a trial has as many parameters as complete trials do."""
        absent = np.isnan(point)
        return not absent.any() or absent.tobytes() in self._whole

    def own(self, note: Note) -> Note:
        """A turn taken in another regime or space means nothing in this one."""
        return replace(note, turn=0) if note.turn and note.view != self.view else note

    def append(self, record: Record, is_penalty: bool) -> Edit | None:
        """Returns the next regime's edit, if this trial proves that the objective changed."""
        trial, archive = record.trial, self.archive
        point, cell = self.space.locate(trial.params, trial.distributions)
        if record.outcome == Outcome.COMPLETE:
            self._whole.add(np.isnan(point).tobytes())
        elif not self.is_whole(point):
            # Breaking off between parameters may be chance. Only twice rules their values out.
            if point.tobytes() not in self._broken_off or np.isnan(point).all():
                cell[:] = np.nan
            self._broken_off.add(point.tobytes())
        constraints = [record.constraints.get(name, np.nan) for name in self._constraints]
        archive.append(
            point,
            None if is_penalty or self._raced_with_more_gaps(record) else record.values,
            outcome=record.outcome,
            constraints=np.clip(constraints, -HUGE, HUGE) if constraints else (),
            vector=record.vector,
            note=self.own(record.note),
            number=trial.number,
            cell=cell,
        )
        self.records.append(record)
        if self._fills_gaps(record):
            last = max(other.trial.number for other in self.records)  # of parallel trials
            return Edit(
                last + (last > trial.number),
                f"trial {trial.number} has residuals that were NaN before",
            )
        if record.note.origin != Origin.CHECK or record.note.anchor - 1 not in archive.row_of:
            return None
        if (start := first_changed(archive, len(archive) - 1)) is None or start <= self.edit.start:
            return None
        return Edit(start, f"trial {record.note.anchor - 1}'s parameters give another result now")

    def _extra_gaps(self, record: Record) -> tuple[int, FrozenTrial]:
        """Beyond those of the regime's first complete trial of this length, and that trial."""
        if (vector := record.vector) is None or record.outcome != Outcome.COMPLETE:
            return 0, record.trial
        first = self._first.setdefault(len(vector.entries) + vector.n_gaps, record)
        assert first.vector is not None
        return vector.n_gaps - first.vector.n_gaps, first.trial

    def _fills_gaps(self, record: Record) -> bool:
        """The earlier losses are then too low to compare, whether data or a solver left gaps."""
        return self._extra_gaps(record)[0] < 0

    def _raced_with_more_gaps(self, record: Record) -> bool:
        """``set_residuals`` would have failed this trial, had the fuller one finished by then."""
        extra, first = self._extra_gaps(record)
        began, known = record.trial.datetime_start, first.datetime_complete
        return bool(extra > 0 and began and known and began < known)

    def best_of(self, records: Sequence[Record]) -> Array:
        """The points, in this space, of the best of other records; of a front, d + 1 at most."""
        single, d = self.archive.values.shape[1] == 1, self.space.cube.dimension
        best = best_records_first(records[-RECENT_TRIALS:])[: 1 if single else d + 1]
        points = [self.space.locate(r.trial.params, r.trial.distributions)[0] for r in best]
        return np.reshape(points, (len(points), d))
