"""Repeats an earlier trial, to learn whether the objective is still the same."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.arrays import TINY, lengths, reflect
from optuna_janus.data.note import Note, Origin
from optuna_janus.models.change import (
    LEAST_PERIOD,
    MOST_REPEATS,
    is_suspect,
    repeats_of,
    stall_period,
)
from optuna_janus.search.proposer import Candidate, Context, Proposer

OFFSET = 1e-8  # a check is no exact repeat, which a cache of results would answer
MEMORY = 100  # trials among which a neighbour is sought, and whose slopes are remembered
SURPRISE = 4  # times the steepest slope that is remembered
WINDFALL, LATEST_GAINS = 100, 3  # a gain so many times any of the latest is a surprise too


class Check(Proposer):
    """A check is due after a surprise, or when the search has gained nothing for a while.

    A search that has converged works far from its best trial, where no surprise would show.
    All checks of a regime repeat one trial, so that together they measure the noise.
    """

    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self._period = stall_period(archive.cube.dimension)
        self._slopes: tuple[deque[float], ...] = deque(maxlen=MEMORY), deque(maxlen=MEMORY)
        self._gains: deque[float] = deque(maxlen=LATEST_GAINS)
        self._anchor: int | None = None
        self._surprise: int | None = None  # the trial's number
        self._quiet_since, self._last_check = 0, -self._period
        self._is_gaining, self._has_gained = True, False
        self._layouts, self._in_a_row, self._confirming = {0}, 0, False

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
        surprising = archive.complete[row] and (
            self._is_steep(row) | self._is_windfall(row) | self._has_new_layout(row)
        )
        rested = row - self._last_check >= self._period // 2
        if surprising and rested and self._surprise is None and row > archive.cube.dimension + 2:
            self._surprise = int(archive.numbers[row])

    def _is_steep(self, row: int) -> bool:
        """Whether the value or the vector differs from the nearest trial's unusually steeply."""
        archive, recent = self.archive, slice(max(row - MEMORY, 0), row)
        distances = lengths(np.fmax(np.abs(archive.points[recent] - archive.points[row]), 0))
        distances[~archive.complete[recent]] = np.inf
        if not len(distances) or distances[nearest := distances.argmin()] == np.inf:
            return False
        rows = np.array([row, recent.start + nearest])
        jumps = [np.ptp(archive.values[rows], axis=0).sum()]
        if archive.layout[row] == archive.layout[rows[1]] != NO_VECTOR:
            jumps.append(np.ptp(archive.components(rows), axis=0).max())
        is_steep = False
        for jump, slopes in zip(jumps, self._slopes, strict=False):
            steepest = max(slopes, default=0)
            slopes.append(float(jump) / max(float(distances[nearest]), OFFSET))
            is_steep |= len(slopes) >= LEAST_PERIOD and slopes[-1] > SURPRISE * steepest > TINY
        return is_steep

    def _is_windfall(self, row: int) -> bool:
        """A change that lowers the values keeps the search gaining, so no stall would show it."""
        archive, before = self.archive, self.archive.leader(row)
        if before is None or archive.leader(row + 1) != row or archive.values.shape[1] > 1:
            return False
        usual = max(self._gains) if len(self._gains) == LATEST_GAINS else np.inf
        self._gains.append(gain := abs(float(archive.values[before, 0] - archive.values[row, 0])))
        return gain > WINDFALL * usual

    def _has_new_layout(self, row: int) -> bool:
        """A single odd vector is no surprise; the second in a row is."""
        layout = int(self.archive.layout[row])
        if layout in self._layouts or layout != self.archive.layout[row - 1]:
            return False
        self._layouts.add(layout)
        return len(self._layouts) > 2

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
            note = Note(Origin.CHECK, anchor=number + 1, since=since, radius=OFFSET)
            point = reflect(point + movable * OFFSET * context.rng.uniform(-1, 1, len(point)))
            yield Candidate(point, note, bold=True, may_repeat=True)
