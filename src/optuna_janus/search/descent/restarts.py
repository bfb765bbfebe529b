"""One descent after another, and where each begins."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optuna_janus.data.archive import WORST, Archive
from optuna_janus.data.arrays import lengths
from optuna_janus.data.note import NO_NOTE, Note, Origin
from optuna_janus.models.change import repeats_differ
from optuna_janus.models.neighbours import window_around
from optuna_janus.models.trend import VectorSource
from optuna_janus.search.descent.run import Descent
from optuna_janus.search.options import StepOptions
from optuna_janus.search.plain.guesses import TRIES, in_branch_of, random_candidates
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.shares import fading, is_short, steps_lead

MINOR_SHARE = 0.3  # on bare values: once CMA-ES has come in, or beside discrete parameters
LONGEST_TURN = 20  # trials per parameter: on a rough surface, tiny gains of a value go on for ever
NEWS = 1e-3  # of the remaining loss: a smaller gain is no reason to descend from there again


def _marked(candidates: Iterable[Candidate], **fields: Any) -> Iterator[Candidate]:
    return (replace(candidate, note=replace(candidate.note, **fields)) for candidate in candidates)


class Descents(Proposer):
    """A descent goes on until it is spent, and is known by the turn in which it began."""

    origins = (Origin.RESTART, Origin.PROBE, Origin.STEP)

    def __init__(
        self, archive: Archive, options: StepOptions, sources: Sequence[VectorSource] = ()
    ) -> None:
        super().__init__(archive)
        self._options, self._sources = options, sources
        self._descent: Descent | None = None
        self._began, self._is_noisy = 0, False
        self._settled, self._unfinished = WORST, False  # of the best that a descent has reached
        self._descended: set[int] = set()  # branches
        self._leads: dict[int, int] = {}  # the best trial of each other branch next to the best

    def share(self, count: int) -> float:
        cube = self.archive.cube
        if count < self._options.start:
            return 0.0
        if not count or self._leads_at(count):
            return 1.0
        if cube.categorical.any() and count <= cube.dimension:  # the Gaussian process opens
            return 0.0
        return MINOR_SHARE if cube.has_discrete else max(fading(count), MINOR_SHARE)

    def _leads_at(self, count: int) -> bool:
        return self._options.probe is not None or steps_lead(self.archive, count)

    def _explores(self, count: int) -> bool:
        """Whether other places and branches are its job, or still the Gaussian process's."""
        return not count or self._leads_at(count) or not is_short(count)

    def keeps_turn(self, count: int) -> bool:
        """In a short study, steps on bare values have to earn each trial; their probes do not.

        In a long one, a descent on bare values that goes on and on has to share.
        """
        archive, descent = self.archive, self._descent
        if self._explores(count):
            longest = LONGEST_TURN * (archive.cube.dimension + 1)
            return descent is None or len(descent.rows) < longest or steps_lead(archive, count)
        if descent is not None and descent.is_opening and not archive.cube.categorical.any():
            return True
        return archive.notes[count - 1].origin == Origin.STEP and bool(archive.gain[count - 1])

    def is_urgent(self) -> bool:
        """A branch that has had no descent cannot be judged yet."""
        archive, best = self.archive, self.archive.leader()
        if best is None or not self.share(len(archive)):
            return False
        if not self._explores(len(archive)):
            return not self._began and not archive.cube.categorical.any()
        return bool(self._leads) or archive.branch[best] not in self._descended

    def observe(self, row: int) -> None:
        archive, note, branch = self.archive, self.archive.notes[row], int(self.archive.branch[row])
        if self.owns(note) and note.descent > self._began:
            start = archive.row_of.get(note.anchor - 1)
            self._pass_over_starts_before(start, row)
            self._descent, self._began = self._new_descent(start, row), note.descent
        descent, leads = self._descent, archive.leader(row + 1) == row
        if note.origin == Origin.CHECK and not self._is_noisy and repeats_differ(archive, row + 1):
            self._is_noisy = True
            if descent is not None and not descent.patience.remaining:
                descent.allow_for_noise()
        if descent is not None and self.owns(note) and note.descent == self._began:
            self._advance(descent, row)
        elif descent is not None and leads and note.origin not in (Origin.CHECK, Origin.MEASURE):
            if descent.centre is not None and branch == archive.branch[descent.centre]:
                descent.move_to(row)
            else:
                self._descent = None
        if not len(archive.numeric_axes(archive.points[row])):
            self._descended.add(branch)
        adjacent = note.origin in (Origin.NEIGHBOUR, Origin.PROBE, Origin.STEP)
        better = archive.standing(row) < archive.standing(self._leads.get(branch))
        if adjacent and better and branch not in self._descended:
            self._leads[branch] = row

    def _advance(self, descent: Descent, row: int) -> None:
        descent.observe(row)
        if descent.centre is None:
            return
        archive, patience = self.archive, descent.patience
        self._settle(descent.centre, NEWS * patience.remaining)
        if descent.centre == archive.leader(row + 1):
            gained = archive.standing(descent.rows[0])[1] - archive.standing(descent.centre)[1]
            self._unfinished = not patience.has_converged and gained > NEWS * patience.remaining > 0

    def _settle(self, row: int, margin: float = 0.0) -> None:
        violation, value = self.archive.standing(row)
        self._settled = min(self._settled, (violation, value - margin))
        self._descended.add(branch := int(self.archive.branch[row]))
        self._leads.pop(branch, None)

    def _starts(self, count: int) -> list[int | None]:
        """Where the next descent may begin, in order: at the best trial if it is new, or stalled
        before the last descent; at the best of another branch; or, for None, at a new place."""
        archive, best = self.archive, self.archive.leader(count)
        starts: list[int | None] = [*sorted(self._leads.values(), key=archive.standing), None]
        if best is None:
            return starts
        is_new = (
            archive.standing(best) < self._settled or archive.branch[best] not in self._descended
        )
        last = self._descent  # with a sparse pattern, it may have stalled on a missed dependence
        away = last is not None and (last.centre != best or last.pattern is not None)
        return [best, *starts] if is_new or (self._unfinished and away) else starts

    def _pass_over_starts_before(self, chosen: int | None, count: int) -> None:
        """Those had nothing to propose."""
        starts = self._starts(count)
        for start in starts[: starts.index(chosen)] if chosen in starts else ():
            assert start is not None
            self._settle(start)

    def sources_for(self, row: int | None) -> list[VectorSource]:
        """Those that know some entries of this trial's vector."""
        if row is None or (vector := self.archive.vectors[row]) is None:
            return []
        return [s for s in self._sources if (s.partners(vector, len(vector.entries)) >= 0).any()]

    def _new_descent(self, start: int | None, count: int) -> Descent:
        archive, radius, best = self.archive, self._options.radius, self.archive.leader(count)
        sources = [] if self._began else self.sources_for(start)
        if sources:  # with them, a step need not stay where the simulator is linear
            radius *= archive.cube.dimension**0.5
        elif start is not None and start == best and archive.notes[start].restart:
            near = window_around(archive, count, start, archive.cube.dimension, 0.0)  # of CMA-ES
            radius = min(radius, float(lengths(near.offsets).mean())) if len(near.rows) else radius
        violation, value = archive.standing(best)
        rival = math.inf if start == best or violation else value
        # New probes find a dependence that a sparse pattern has missed.
        afresh = start is None or (self._descent is not None and self._descent.pattern is not None)
        descent = Descent(
            archive,
            self._options,
            radius,
            rival=rival,
            sources=sources,
            afresh=afresh,
            is_noisy=self._is_noisy,
        )
        if start is not None:
            descent.adopt(start)
        return descent

    def propose(self, context: Context) -> Iterator[Candidate]:
        running = max(context.pending.notes, key=lambda note: note.descent, default=NO_NOTE)
        if running.descent > self._began and running.turn:  # it has begun, but has no result yet
            yield from self._from(
                self.archive.row_of.get(running.anchor - 1), running.descent, context
            )
            return
        if (descent := self._descent) is not None and descent.centre is not None:
            yield from _marked(descent.propose(context, self._began), descent=self._began)
        elif descent is not None and len(descent.rows) < TRIES:
            yield from _marked(self._new_places(context), descent=self._began)
        if context.is_new_turn:
            for start in self._starts(len(self.archive)):
                yield from self._from(start, context.turn, context)

    def _from(self, start: int | None, turn: int, context: Context) -> Iterator[Candidate]:
        """The first trials of the descent that begins in this turn."""
        if self.archive.leader() is None:
            yield from _marked(self._around_running(context), descent=turn)
        elif start is not None:
            candidates = self._new_descent(start, len(self.archive)).propose(context, turn)
            yield from _marked(
                candidates, descent=turn, anchor=int(self.archive.numbers[start]) + 1
            )
        elif self._explores(len(self.archive)):
            yield from _marked(self._new_places(context), descent=turn)

    def _around_running(self, context: Context) -> Iterator[Candidate]:
        """Before any result, other workers probe around the first trial."""
        if len(self.archive) or not len(context.pending.points):
            return
        origin, options = context.pending.points[0], self._options
        moves = np.maximum(
            options.probe_length(options.radius, True), self.archive.cube.spacing(origin)
        )
        for axis in self.archive.numeric_axes(origin)[context.pending.unknown :].tolist():
            point = origin.copy()
            point[axis] += moves[axis] if origin[axis] + moves[axis] <= 1 else -moves[axis]
            yield Candidate(point, Note(Origin.PROBE, axis=axis + 1), bold=True)

    def _new_places(self, context: Context) -> Iterator[Candidate]:
        """The middle if it is untried; then random points, with random categories too."""
        cube, best, note = self.archive.cube, self.archive.leader(), Note(Origin.RESTART)
        if best is not None and not context.pending.notes and not cube.has_discrete:
            yield Candidate(in_branch_of(self.archive, best, np.full(cube.dimension, 0.5)), note)
        yield from random_candidates(self.archive, context, note)
