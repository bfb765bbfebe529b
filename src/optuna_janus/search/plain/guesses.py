"""First guesses: random points, the middle of the space, and what was best before a change."""

from collections.abc import Callable, Iterator

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, reflect
from optuna_janus.data.note import Note, Origin
from optuna_janus.search.proposer import Candidate, Context, Proposer

TRIES = 20  # random points offered to admission
# A parameter that seemed to be added may prove conditional. Its old trial is then not repeated.
SLIGHT_MOVE = 1e-6


def random_candidates(archive: Archive, context: Context, note: Note) -> Iterator[Candidate]:
    for _ in range(TRIES):
        yield Candidate(archive.cube.uniform(1, context.rng)[0], note)


def has_many_trials(archive: Archive, count: int) -> bool:
    """More than a first descent would need to get under way."""
    return count > 2 * (len(archive.cube.numeric) + 1)


def in_branch_of(archive: Archive, row: int, point: Array) -> Array:
    """``point`` with the categories and the conditional parameters of a trial."""
    own = archive.points[row]
    return archive.cube.snap(np.where(archive.cube.categorical | np.isnan(own), own, point))


class RandomStart(Proposer):
    """Random points until ``wanted()`` trials have values."""

    def __init__(self, archive: Archive, wanted: Callable[[], int]) -> None:
        super().__init__(archive)
        self._wanted = wanted

    def propose(self, context: Context) -> Iterator[Candidate]:
        if self.archive.n_usable < self._wanted():
            yield from random_candidates(self.archive, context, Note(Origin.STARTUP))


class Middle(Proposer):
    """Ranges are usually drawn around a guess, so their middle is worth an early trial."""

    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self._is_late = False

    def observe(self, row: int) -> None:
        if self._is_late:
            return
        archive = self.archive
        searching = archive.notes[row].origin not in (Origin.STARTUP, Origin.OTHER)
        point, axes = archive.points[row], archive.numeric_axes(archive.points[row])
        rounded_from_it = (np.abs(point - 0.5) <= archive.cube.spacing(point))[axes].all()
        self._is_late = searching or bool(rounded_from_it) or has_many_trials(archive, row + 1)

    def propose(self, context: Context) -> Iterator[Candidate]:
        best = self.archive.leader()
        if best is not None and not self._is_late and not context.pending.racing:
            middle = in_branch_of(self.archive, best, np.full(len(context.fixed), 0.5))
            yield Candidate(middle, Note(Origin.STARTUP))


class PreviousBest(Proposer):
    """Evaluates again, once each, what was best in the regime before or in a wider range."""

    def __init__(self, archive: Archive, points: Array) -> None:
        super().__init__(archive)
        moves = np.random.default_rng(0).uniform(-SLIGHT_MOVE, SLIGHT_MOVE, points.shape)
        movable = ~archive.cube.discrete & (points > 0) & (points < 1)
        self._points = list(reflect(archive.cube.snap(points) + movable * moves))

    def observe(self, row: int) -> None:
        point = self.archive.points[row]
        self._points = [p for p in self._points if (np.abs(p - point) > 2 * SLIGHT_MOVE).any()]

    def propose(self, context: Context) -> Iterator[Candidate]:
        for point in self._points[context.pending.unknown :]:
            yield Candidate(point, Note(Origin.STARTUP))
