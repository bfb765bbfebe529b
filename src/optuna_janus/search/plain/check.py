"""Repeats an earlier trial, to learn whether the objective is still the same."""

from collections.abc import Iterator

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import reflect
from optuna_janus.data.note import Note, Origin
from optuna_janus.models.change import (
    CHECK_OFFSET,
    MOST_REPEATS,
    is_suspect,
    repeats_of,
    stall_period,
)
from optuna_janus.search.plain.surprise import Surprises
from optuna_janus.search.proposer import Candidate, Context, Proposer


class Check(Proposer):
    """A check is due after a surprise, or when the search has gained nothing for a while.

    A search that has converged works far from its best trial, where no surprise would show.
    All checks of a regime repeat one trial, so that together they measure the noise.
    """

    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self._period = stall_period(archive.cube.dimension)
        self._surprises = Surprises(archive)
        self._anchor: int | None = None
        self._surprise: int | None = None  # the trial's number
        self._quiet_since, self._last_check = 0, -self._period
        self._is_gaining, self._has_gained = True, False
        self._in_a_row, self._confirming = 0, False

    def observe(self, row: int) -> None:
        archive, note = self.archive, self.archive.notes[row]
        if note.origin == Origin.CHECK and note.anchor - 1 in archive.row_of:
            self._in_a_row = self._in_a_row + 1 if self._confirming else 1
            self._anchor, self._last_check = archive.row_of[note.anchor - 1], row
            self._confirming = self._in_a_row < MOST_REPEATS and is_suspect(
                archive, repeats_of(archive, row), self._in_a_row
            )
            self._is_gaining, self._has_gained = self._has_gained and not self._is_gaining, False
            self._quiet_since, self._surprise = row, note.since if self._confirming else None
            return
        self._has_gained |= bool(archive.gain[row])
        # A gain that ends a stall may itself come from a change, so it puts off no check.
        if (archive.gain[row] and self._is_gaining) or note.origin in (
            Origin.STARTUP,
            Origin.OPENING,
        ):
            self._quiet_since = row
        surprising = archive.complete[row] and self._surprises.observe(row)
        rested = row - self._last_check >= self._period // 2
        if surprising and rested and self._surprise is None and row > archive.cube.dimension + 2:
            self._surprise = int(archive.numbers[row])

    def propose(self, context: Context) -> Iterator[Candidate]:
        archive, pending = self.archive, context.pending
        stalled = len(archive) - self._quiet_since > self._period + len(pending)
        if (self._surprise is None and not stalled) or pending.unknown:
            return
        # From the first half, so that it predates a change that made the later trials the best.
        anchor = archive.leader(len(archive) // 2)
        if self._anchor is not None and archive.inside[self._anchor]:
            anchor = self._anchor
        if anchor is None or any(note.origin == Origin.CHECK for note in pending.notes):
            return
        point = archive.points[anchor]
        movable = ~archive.cube.discrete & ~np.isnan(point)
        if movable.any() or self._surprise is not None:  # an exact repeat needs a reason
            since = context.number if self._surprise is None else self._surprise
            number = int(archive.numbers[anchor])
            note = Note(Origin.CHECK, anchor=number + 1, since=since, radius=CHECK_OFFSET)
            point = reflect(point + movable * CHECK_OFFSET * context.rng.uniform(-1, 1, len(point)))
            yield Candidate(point, note, bold=True, may_repeat=True)
