"""Judges a candidate as it will be evaluated. It refuses repeats and points among failures."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, reflect
from optuna_janus.data.note import NO_NOTE, Note, Origin
from optuna_janus.data.pending import Pending
from optuna_janus.models.failures import TOO_RISKY, among_failures, recent_risk
from optuna_janus.search.proposer import Candidate, Context

RANDOM_TRIES = 200  # before a finite space is enumerated
LARGEST_ENUMERATION = 100_000  # points; each is judged in turn
# Racing processes move their points by their own streams. Running trials have ten times this
# tolerance, so a moved point still counts as taken.
NUDGE = 1e-11


def _within(cells: Array, point: Array) -> bool:
    if len(point):  # one coordinate rules out most trials
        cells = cells[(cells[:, 0, 0] <= point[0]) & (point[0] <= cells[:, 1, 0])]
    return bool(len(cells) and ((cells[:, 0] <= point) & (point <= cells[:, 1])).all(axis=1).any())


class Admission:
    """A point repeats a trial if it lies in that trial's cell on every axis.

    The objective then gets the same values in the same order, and so asks for the same
    parameters and ranges. That holds for any conditions, and none has to be learnt.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._filler = np.full(archive.cube.dimension, np.nan)
        self._exhausted = False

    def observe(self, row: int) -> None:
        """A parameter that a candidate switches on takes its value in the best trial with it."""
        archive = self._archive
        if archive.inside[row] and (archive.gain[row] or np.isnan(self._filler).any()):
            point = archive.points[row]
            taken = ~np.isnan(point) & ((archive.gain[row] > 0) | np.isnan(self._filler))
            self._filler[taken] = point[taken]

    def admit(
        self, candidates: Iterable[Candidate], context: Context, turn: int = 0
    ) -> Candidate | None:
        """The first candidate that is new, and not among failures."""
        for candidate in candidates:
            point, overruled = self._as_evaluated(candidate.point, context)
            excused = candidate.may_repeat and not overruled
            if not (excused or self._is_new(point, context.pending)):
                continue
            if candidate.bold or not among_failures(self._archive, point[None])[0]:
                note = NO_NOTE if overruled else replace(candidate.note, turn=turn)
                return Candidate(self._nudged(point, note, context), note)
        return None

    def anywhere(self, context: Context) -> Candidate:
        """When no proposer has anything: a random point, a new one while any is left."""
        cube, note = self._archive.cube, Note(Origin.STARTUP)
        if not self._exhausted:
            points = cube.uniform(RANDOM_TRIES, context.rng)
            risks = np.maximum(recent_risk(self._archive, points), TOO_RISKY)
            points = points[np.argsort(risks, kind="stable")]
            rest = cube.every_point() if cube.size() <= LARGEST_ENUMERATION else ()
            candidates = (Candidate(p, note, bold=True) for p in itertools.chain(points, rest))
            if (admitted := self.admit(candidates, context)) is not None:
                return admitted
            self._exhausted = bool(rest and np.isnan(context.fixed).all() and not context.pending)
        repeat = np.random.default_rng(context.number).random(cube.dimension)
        return Candidate(self._as_evaluated(repeat, context)[0], note)

    def _as_evaluated(self, point: Array, context: Context) -> tuple[Array, bool]:
        """The point after rounding and fixed parameters, and whether those changed it."""
        cube = self._archive.cube
        if np.isnan(point).any():
            point = np.where(np.isnan(point), self._filler, point)
            point = np.where(np.isnan(point), context.rng.random(len(point)), point)
        point = cube.encode(cube.decode(point))
        overruled = ~np.isnan(context.fixed) & (context.fixed != point)
        return np.where(overruled, context.fixed, point), bool(overruled.any())

    def _is_new(self, point: Array, pending: Pending) -> bool:
        finished = self._archive.cells[: len(self._archive)]
        return not (_within(finished, point) or _within(pending.cells, point))

    def _nudged(self, point: Array, note: Note, context: Context) -> Array:
        if not context.pending.racing:
            return point
        movable = ~self._archive.cube.discrete & np.isnan(context.fixed)
        if note.axis and (start := self._archive.row_of.get(note.anchor - 1)) is not None:
            # What a probe holds must stay exactly as it is, or no entry would seem unchanged.
            movable &= np.abs(point - self._archive.points[start]) > NUDGE
        return reflect(point + movable * NUDGE * context.rng.uniform(-1, 1, len(point)))
