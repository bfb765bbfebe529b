"""Tries the neighbours of the best trial: each other category, and the adjacent integers."""

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array
from optuna_janus.models.note import Note, Origin, Proposal
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.search.options import JanusOptions
from optuna_janus.search.steps import best_point
from optuna_janus.search.surrogate import Surrogate
from optuna_janus.search.terms import Unsquaring
from optuna_janus.search.window import automatic_size, window_around

MOST_CHOICES = 12  # per parameter and sweep, so that a long list cannot hold up the steps


class Sweep:
    """One pass over the discrete axes. It is greedy: an improvement moves its base at once."""

    def __init__(self, archive: Archive, options: JanusOptions, base: int, integers: bool) -> None:
        self.archive, self.options = archive, options
        cube = archive.cube
        self._axes = np.flatnonzero(cube.discrete if integers else cube.categorical).tolist()
        self._tried = {axis: {float(archive.points[base, axis])} for axis in self._axes}

    def observe(self, row: int) -> None:
        axis = self.archive.notes[row].axis - 1
        if axis in self._tried:
            self._tried[axis].add(float(self.archive.points[row, axis]))

    def _alternatives(self, origin: Array, axis: int, rng: np.random.Generator) -> list[float]:
        cube = self.archive.cube
        if np.isnan(origin[axis]) or len(self._tried[axis]) > MOST_CHOICES:
            return []
        if cube.categorical[axis]:
            values = rng.permutation(cube.axis_values(axis))
        else:
            moves = np.outer([-1, 1], cube.step * (np.arange(cube.dimension) == axis))
            values = cube.encode(np.clip(cube.decode(origin) + moves, cube.low, cube.high))[:, axis]
        return [v for v in values.tolist() if v not in self._tried[axis] and v != origin[axis]]

    def propose(
        self, best: int, filler: Array, pending: Pending, rng: np.random.Generator
    ) -> Proposal | None:
        archive = self.archive
        origin, skip = archive.points[best], pending.unknown
        running = {note.axis - 1 for note in pending.notes if note.origin == Origin.NEIGHBOUR}
        for axis in self._axes:
            for value in self._alternatives(origin, axis, rng):
                point = np.where(np.isnan(origin), filler, origin)
                point[axis] = value
                taken = axis in running and value in pending.points[:, axis]
                if taken or not archive.is_new(point, pending):
                    continue
                if skip == 0:
                    if not archive.cube.categorical[axis]:
                        point = self._compensated(best, point)
                    return Proposal(point, Note(Origin.NEIGHBOUR, axis=axis + 1))
                skip -= 1
        return None

    def _compensated(self, best: int, point: Array) -> Array:
        """Let the continuous parameters make up for an integer's move."""
        archive, fit = self.archive, self.options.fit
        size = fit.window or automatic_size(len(point), archive.vectors[best] is not None)
        window = window_around(archive, len(archive), best, size, self.options.sigma0)
        if len(window.rows) < len(window.axes):
            return point
        surrogate = Surrogate(archive, window, fit, [Smoothing()], Unsquaring())
        reach = 2 * float(np.nanmax(np.abs(point - window.origin)))
        return best_point(surrogate, archive.cube, reach, start=point)
