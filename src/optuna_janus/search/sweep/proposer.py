"""Tries the neighbours of the best trial. An improvement moves the base at once."""

import itertools
from collections.abc import Iterator

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Note, Origin
from optuna_janus.models.local import fit_local
from optuna_janus.models.neighbours import automatic_size, window_around
from optuna_janus.models.steps import best_point
from optuna_janus.search.options import StepOptions
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.shares import is_short, steps_lead

MOST_CHOICES = 12  # per parameter and sweep, so that a long list cannot hold up the steps
PAUSE = 4  # trials per numeric parameter before the second sweep; then the pauses double


def _moved(origin: Array, axis: int, coordinate: float) -> Array:
    return np.where(np.arange(len(origin)) == axis, coordinate, origin)


class CategorySweep(Proposer):
    """Each other choice of each categorical parameter, at once and then ever more rarely."""

    def __init__(self, archive: Archive, always: bool = True) -> None:
        """Unless ``always``, bare values are left to the Gaussian process."""
        super().__init__(archive)
        self._always = always
        self._axes = np.flatnonzero(archive.cube.categorical).tolist()
        self._tried: dict[int, set[float]] = {axis: set() for axis in self._axes}
        self._length = int(np.minimum(archive.cube.levels[self._axes], MOST_CHOICES).sum())
        self._pause = self._length + PAUSE * (len(archive.cube.numeric) + 1)
        self._next = self._pause

    def observe(self, row: int) -> None:
        archive, best = self.archive, self.archive.leader(row)
        if archive.notes[row].origin == Origin.NEIGHBOUR and best is not None:
            for axis, tried in self._tried.items():
                tried.update(archive.points[[row, best], axis].tolist())
        if row + 1 >= self._next:
            self._next = 2 * self._next + self._pause
            self._tried = {axis: set() for axis in self._axes}

    def _moves(self, origin: Array, context: Context) -> Iterator[Array]:
        for axis, tried in self._tried.items():
            if not np.isnan(origin[axis]) and len(tried) <= MOST_CHOICES:
                taken = {*tried, origin[axis], *context.pending.points[:, axis].tolist()}
                choices = [c for c in self.archive.cube.axis_values(axis) if c not in taken]
                yield from (_moved(origin, axis, c) for c in context.rng.permutation(choices))

    def propose(self, context: Context) -> Iterator[Candidate]:
        best, count = self.archive.leader(), len(self.archive)
        if best is not None and (self._always or steps_lead(self.archive, count)):
            moves = self._moves(self.archive.points[best], context)
            for point in itertools.islice(moves, context.pending.unknown, None):
                yield Candidate(point, Note(Origin.NEIGHBOUR), bold=True)


class IntegerSweep(Proposer):
    """After a descent that gained, each adjacent value of each integer, which rounding can miss."""

    origins = (Origin.NEIGHBOUR,)

    def __init__(self, archive: Archive, options: StepOptions) -> None:
        super().__init__(archive)
        self._options, cube = options, archive.cube
        self._axes = np.flatnonzero(cube.discrete & ~cube.categorical).tolist()
        self._tried: set[bytes] = set()
        self._is_due = False

    def _key(self, point: Array) -> bytes:
        return self.archive.cube.decode(point)[self.archive.cube.discrete].tobytes()

    def share(self, count: int) -> float:
        return 0.0

    def is_urgent(self) -> bool:
        count = len(self.archive)
        leading = steps_lead(self.archive, count) or not is_short(count)
        return self._is_due and bool(self._axes) and leading

    def observe(self, row: int) -> None:
        note, best = self.archive.notes[row], self.archive.leader(row)
        if note.origin == Origin.STEP:
            self._is_due |= bool(self.archive.gain[row])
        elif note.turn and note.origin not in (Origin.PROBE, Origin.NEIGHBOUR):
            self._is_due = False
        if self.owns(note) and best is not None:
            origin, axis = self.archive.points[best], note.axis - 1
            self._tried.add(self._key(_moved(origin, axis, self.archive.points[row, axis])))
            self._tried.add(self._key(origin))

    def propose(self, context: Context) -> Iterator[Candidate]:
        cube, best = self.archive.cube, self.archive.leader()
        if best is None:
            return
        origin = self.archive.points[best]
        raw, skip = cube.decode(origin), context.pending.unknown
        taken = {self._key(point) for point in (origin, *context.pending.points)}
        for axis, side in itertools.product(self._axes, (-1, 1)):
            value = np.clip(raw + side * cube.step, cube.low, cube.high)
            point = _moved(origin, axis, cube.encode(value)[axis])
            key = self._key(point)
            if key not in self._tried and key not in taken and (skip := skip - 1) < 0:
                note = Note(Origin.NEIGHBOUR, axis=axis + 1)
                yield Candidate(self._compensated(best, point), note, bold=True)

    def _compensated(self, best: int, point: Array) -> Array:
        """Let the continuous parameters make up for an integer's move."""
        archive, fit = self.archive, self._options.fit
        if archive.cube.discrete.all():
            return point
        size = fit.window or automatic_size(len(point), archive.vectors[best] is not None)
        window = window_around(archive, len(archive), best, size, self._options.radius)
        if len(window.rows) < len(window.axes):
            return point
        reach = 2 * float(np.nanmax(np.abs(point - window.origin)))
        return best_point(fit_local(archive, window, fit)[0], archive.cube, reach, start=point)
