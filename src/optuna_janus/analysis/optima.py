"""The local optima that the search has converged to, and how often it found each."""

from dataclasses import dataclass, field

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import lengths
from optuna_janus.data.note import Origin
from optuna_janus.models.change import is_noise_credible, repeats_differ

TOLERANCE = 1e-3  # of the loss
CLOSE = 1e-6  # in the unit cube: a loss that goes to zero never settles relative to itself
SAME_BASIN = 0.02  # per axis, as a root mean square; and the share by which vectors may differ
AGREEING = 3  # trials at the end of a run
_DESCENT = (Origin.RESTART, Origin.PROBE, Origin.STEP)


@dataclass
class Run:
    """A descent or a run of CMA-ES. One that began at an earlier trial is not ``independent``."""

    independent: bool
    best: int | None = None
    latest: list[int] = field(default_factory=list)
    remaining: float = 0.0
    noise: float = 0.0
    since_gain: int = 0
    converged: bool = False


@dataclass
class Basin:
    row: int
    found: int


class Runs:
    """Folds in the rows of an archive, at a cost that does not grow with it."""

    def __init__(self, archive: Archive, tolerance: float = TOLERANCE) -> None:
        self.archive, self._tolerance = archive, tolerance
        self._runs: dict[tuple[int, int], Run] = {}  # by view, and descent or restart
        self._count, self._has_started = 0, False
        self.last_gain = 0  # the row that last improved on the best by more than the tolerance
        self.moved_on = False  # whether the search has since turned to other places
        self._reference: int | None = None
        self._repeats_differed = False

    def margin(self, row: int, run: Run) -> float:
        """Differences of the value that do not count."""
        size = run.remaining or abs(float(self.archive.values[row, 0]))
        noisy = is_noise_credible(
            self._repeats_differed, run.since_gain, self.archive.cube.dimension
        )
        return max(self._tolerance * size, noisy * run.noise)

    def catch_up(self) -> "Runs":
        for row in range(self._count, len(self.archive)):
            self._observe(row)
        self._count = len(self.archive)
        return self

    def _observe(self, row: int) -> None:
        archive, note = self.archive, self.archive.notes[row]
        if note.origin in _DESCENT:
            key, fresh = (note.view, note.descent), note.origin == Origin.RESTART
        else:
            key, fresh = (note.view, -note.restart), note.restart > 1
        first = not self._has_started and (note.origin in _DESCENT or note.restart > 0)
        self._has_started |= first
        run = self._runs.setdefault(key, Run(fresh or first))
        if note.basis:
            run.remaining, run.noise = note.remaining, note.noise
        self.moved_on |= note.origin == Origin.RESTART or note.restart > 0
        if note.origin == Origin.CHECK and not self._repeats_differed:
            self._repeats_differed = bool(repeats_differ(archive, row + 1))
        if not archive.inside[row] or note.origin in (Origin.CHECK, Origin.MEASURE):
            return
        run.since_gain += not note.beside  # a round of workers is one attempt
        if archive.standing(row) < archive.standing(run.best):
            run.best, run.since_gain = row, 0
        assert run.best is not None
        run.latest = [*run.latest[-3 * AGREEING :], row]
        agreeing = sum(self._agree(other, run.best, run) for other in run.latest)
        expects_nothing = note.origin == Origin.STEP and 0 < note.expected < self.margin(row, run)
        still = run.converged and run.best != row
        run.converged = still or agreeing >= AGREEING - (expects_nothing and run.remaining > 0)
        reference = self._reference
        if archive.gain[row] and (reference is None or not self._agree(row, reference, run)):
            self._reference, self.last_gain, self.moved_on = row, row, False

    def _agree(self, row: int, other: int, run: Run) -> bool:
        """Equal values far apart are a plateau, which is no convergence."""
        (violation, value), (other_violation, level) = map(self.archive.standing, (row, other))
        distance = lengths(np.nan_to_num(self.archive.points[row] - self.archive.points[other]))
        near = abs(value - level) <= self.margin(other, run) and violation == other_violation
        return bool(distance < CLOSE or (near and value != level))

    def _same_basin(self, row: int, other: int) -> bool:
        """Along a flat valley, or between mirror images, the parameters differ but not the fit."""
        archive = self.archive
        offset = np.nan_to_num(archive.points[row] - archive.points[other])
        if archive.branch[row] != archive.branch[other]:
            return False
        if lengths(offset) < SAME_BASIN * len(offset) ** 0.5:
            return True
        if not archive.layout[row] or archive.layout[row] != archive.layout[other]:
            return False
        own, known = archive.components(np.array([row, other]))
        return bool(lengths(own - known) ** 2 < SAME_BASIN * lengths(known) ** 2)

    def basins(self) -> list[Basin]:
        """Best first. A run that was dropped close to a known optimum counts as finding it.

        The trials of a global search may agree by chance, so they can only confirm the best one.
        """
        best = self.archive.leader()
        runs = (run for (_, start), run in self._runs.items() if start or run.best == best)
        ends = [(run.best, run) for run in runs if run.best is not None]
        basins: list[Basin] = []
        for row, run in sorted(ends, key=lambda end: self.archive.standing(end[0])):
            known = next((basin for basin in basins if self._same_basin(row, basin.row)), None)
            if known is not None:
                known.found += run.independent
            elif run.converged or any(o.converged and self._same_basin(r, row) for r, o in ends):
                basins.append(Basin(row, int(run.independent)))
        return [Basin(basin.row, max(basin.found, 1)) for basin in basins]

    def has_converged(self) -> bool:
        """Whether a run has converged at the best trial."""
        best = self.archive.leader()
        runs = (run for run in self._runs.values() if run.converged and run.best is not None)
        return best is not None and any(
            run.best == best or self._agree(run.best or 0, best, run) for run in runs
        )

    def times_found(self) -> int:
        """How many independent runs reached the best trial's basin, or its value."""
        best = self.archive.leader()
        assert best is not None
        ends = [(run.best, run) for run in self._runs.values() if run.best is not None]
        again = sum(
            run.independent and (self._same_basin(row, best) or self._agree(row, best, run))
            for row, run in ends
        )
        return max(again, 1)
