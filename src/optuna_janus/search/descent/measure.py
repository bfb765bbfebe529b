"""After a descent to a new best fit, the few trials that its standard errors still need."""

from collections.abc import Iterator

import numpy as np

from optuna_janus.data.archive import WORST, Archive
from optuna_janus.data.arrays import TINY, Array, lengths
from optuna_janus.data.note import Basis, Note, Origin
from optuna_janus.models.jacobian import SIGNIFICANT, Linearisation, Neighbourhood, linearise
from optuna_janus.search.proposer import Candidate, Context, Proposer

MOST_PARAMETERS = 100  # with more, measuring would cost as much as the fit
NEW_FIT = 0.01  # of the remaining loss: a smaller gain leaves the Jacobian as it was
SETTLED = 0.01  # of the remaining loss: a descent that expected more has stalled, not converged
WANTED = 0.1  # the Jacobian's error in each direction, against its size there
LENGTHS = np.geomspace(1e-4, 0.3, 12)  # shorter ones would drown in a solver's tolerance
LONGER_IS_SAFER = 0.9  # of the best gain: noise may yet show at a shorter length


class Measure(Proposer):
    """Each trial has the direction and the length that mend the Jacobian most, at most 2(d + 1)."""

    origins = (Origin.MEASURE,)

    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self._left, self._measured = 0, WORST

    def share(self, count: int) -> float:
        return 0.0

    def keeps_turn(self, count: int) -> bool:
        return True

    def is_urgent(self) -> bool:
        return self._left > 0

    def observe(self, row: int) -> None:
        archive, note = self.archive, self.archive.notes[row]
        best, d = archive.leader(row + 1), len(archive.cube.numeric)
        if self.owns(note):
            self._left, self._measured = self._left - 1, archive.standing(best)
        elif note.origin == Origin.STEP and note.turn and best is not None:
            violation, value = archive.standing(best)
            is_new = (violation, value + NEW_FIT * note.remaining) < self._measured
            at_best = best in (row, archive.row_of.get(note.anchor - 1))
            settled = note.expected <= SETTLED * note.remaining + SIGNIFICANT * note.noise
            has_fit = note.basis != Basis.VALUES and d <= MOST_PARAMETERS
            self._left = 2 * (d + 1) if is_new and at_best and settled and has_fit else 0
        elif note.turn and note.origin not in (Origin.PROBE, Origin.NEIGHBOUR):
            self._left = 0

    def propose(self, context: Context) -> Iterator[Candidate]:
        archive, near = self.archive, Neighbourhood.of_best(self.archive)
        running = context.pending.unknown + sum(map(self.owns, context.pending.notes))
        if near is None or not len(near.axes) or self._left <= running:
            return
        if (fit := linearise(archive, near)) is None or len(fit.units) <= len(near.axes):
            return
        for direction in _doubtful_directions(fit, near.place(archive))[running:]:
            points = np.tile(archive.points[near.centre], (2 * len(LENGTHS), 1))
            points[:, near.axes] += np.outer(np.outer(LENGTHS[::-1], [1, -1]), direction)
            points = archive.cube.snap(points)
            offsets = (points - archive.points[near.centre])[:, near.axes]
            gains = np.array([fit.regression.slope_gain(offset, direction) for offset in offsets])
            for index in np.argsort(
                -np.minimum(gains, LONGER_IS_SAFER * gains.max()), kind="stable"
            )[:2]:
                yield Candidate(points[index], Note(Origin.MEASURE), bold=True)


def _doubtful_directions(fit: Linearisation, place: Array) -> Array:
    """Worst first. A direction needs no more once it is known, or known to be flat."""
    free = ~fit.pushes_outwards(place)
    if not free.any():
        return np.empty((0, len(free)))
    singular, errors, directions = fit.along(free).spectrum()
    scatter = lengths(fit.residuals) / len(fit.residuals) ** 0.5
    flat = singular + SIGNIFICANT * errors < max(scatter / 10, 1e-6 * singular[0])
    doubts = np.where(flat, 0, errors / (singular + TINY))
    whole = np.zeros((len(directions), len(free)))
    whole[:, free] = directions
    return whole[np.argsort(-doubts)[: int((doubts > WANTED).sum())]]
