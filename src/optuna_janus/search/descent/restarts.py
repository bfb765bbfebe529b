"""One descent after another, and where each begins."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optuna_janus.data.archive import WORST, Archive
from optuna_janus.data.arrays import lengths
from optuna_janus.data.note import Note, Origin
from optuna_janus.models.neighbours import window_around
from optuna_janus.search.descent.run import Descent
from optuna_janus.search.options import StepOptions
from optuna_janus.search.plain.guesses import TRIES, in_branch_of
from optuna_janus.search.proposer import Candidate, Context, Proposer

RESTART_MARGIN = 0.15  # optima are rarely at the bounds, and simulators often fail there
NEWS = 1e-4  # of the remaining loss: a smaller gain by others is no reason to descend again


class Descents(Proposer):
    """Each turn is one descent: from a new best trial, another branch's best, or a new place."""

    origins = (Origin.RESTART, Origin.PROBE, Origin.STEP)
    keeps_turn = True

    def __init__(self, archive: Archive, options: StepOptions) -> None:
        super().__init__(archive)
        self._options = options
        self._descent: Descent | None = None
        self._turn = 0
        self._settled = WORST  # what a descent has reached, less a margin
        self._descended: set[int] = set()  # branches
        self._leads: dict[int, int] = {}  # the best trial of each other branch next to the best

    def share(self, count: int) -> float:
        return float(count >= self._options.start and self.archive.leader(count) is not None)

    def is_urgent(self) -> bool:
        """A branch that has had no descent cannot be judged yet."""
        best = self.archive.leader()
        if best is None or not self.share(len(self.archive)):
            return False
        return bool(self._leads) or self.archive.branch[best] not in self._descended

    def observe(self, row: int) -> None:
        archive, note, branch = self.archive, self.archive.notes[row], int(self.archive.branch[row])
        if self.owns(note) and note.turn > self._turn:
            start = archive.row_of.get(note.anchor - 1)
            self._pass_over_starts_before(start, row)
            self._descent, self._turn = self._new_descent(start, row), note.turn
        descent, leads = self._descent, archive.leader(row + 1) == row
        if descent is not None and self.owns(note) and note.turn == self._turn:
            descent.observe(row)
            if descent.centre is not None:
                self._settle(descent.centre, NEWS * descent.patience.remaining)
        elif descent is not None and leads and note.origin != Origin.CHECK:
            if descent.centre is not None and branch == archive.branch[descent.centre]:
                descent.adopt(row)
            else:
                self._descent = None
        if not len(archive.numeric_axes(archive.points[row])):
            self._descended.add(branch)
        adjacent = note.origin in (Origin.NEIGHBOUR, Origin.PROBE, Origin.STEP)
        better = archive.standing(row) < archive.standing(self._leads.get(branch))
        if adjacent and better and branch not in self._descended:
            self._leads[branch] = row

    def _settle(self, row: int, margin: float = 0.0) -> None:
        violation, value = self.archive.standing(row)
        self._settled = min(self._settled, (violation, value - margin))
        self._descended.add(branch := int(self.archive.branch[row]))
        self._leads.pop(branch, None)

    def _starts(self, count: int) -> list[int | None]:
        """Where the next descent may begin, in order. None is a new place."""
        archive, best = self.archive, self.archive.leader(count)
        starts: list[int | None] = [*sorted(self._leads.values(), key=archive.standing), None]
        if best is not None and (
            archive.standing(best) < self._settled or archive.branch[best] not in self._descended
        ):
            starts.insert(0, best)
        return starts

    def _pass_over_starts_before(self, chosen: int | None, count: int) -> None:
        """Those had nothing to propose."""
        starts = self._starts(count)
        for start in starts[: starts.index(chosen)] if chosen in starts else ():
            assert start is not None
            self._settle(start)

    def _new_descent(self, start: int | None, count: int) -> Descent:
        archive, radius, best = self.archive, self._options.radius, self.archive.leader(count)
        violation, value = archive.standing(best)
        if start is not None and start == best and archive.notes[start].restart:
            near = window_around(archive, count, start, archive.cube.dimension, 0.0)  # of CMA-ES
            radius = min(radius, float(lengths(near.offsets).mean())) if len(near.rows) else radius
        descent = Descent(
            archive, self._options, radius, math.inf if start == best or violation else value
        )
        if start is not None:
            descent.adopt(start)
        return descent

    def propose(self, context: Context) -> Iterator[Candidate]:
        if context.turn == self._turn:
            if self._descent is not None and self._descent.centre is not None:
                yield from self._descent.propose(context)
            elif self._descent is not None and len(self._descent.rows) < TRIES:
                yield from self._new_places(context)
            return
        begun = [note.anchor for note in context.pending.notes if note.turn == context.turn]
        count, row_of = len(self.archive), self.archive.row_of
        for start in [row_of.get(begun[0] - 1)] if begun else self._starts(count):
            if start is None:
                yield from self._new_places(context)
                continue
            anchor = int(self.archive.numbers[start]) + 1
            for candidate in self._new_descent(start, count).propose(context):
                yield replace(candidate, note=replace(candidate.note, anchor=anchor))

    def _new_places(self, context: Context) -> Iterator[Candidate]:
        """The middle if it is untried; then random points, with random categories too."""
        cube, best, note = self.archive.cube, self.archive.leader(), Note(Origin.RESTART)
        if best is not None and not context.pending.notes and not cube.has_discrete:
            yield Candidate(in_branch_of(self.archive, best, np.full(cube.dimension, 0.5)), note)
        for point in context.rng.random((TRIES, cube.dimension)):
            inset = RESTART_MARGIN + (1 - 2 * RESTART_MARGIN) * point
            yield Candidate(np.where(cube.discrete, point, inset), note)
