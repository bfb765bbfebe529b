"""One run of the CMA-ES host, with elites, CMIX members and screening by the surrogate.

A generation's members are a function of the seed and the earlier trials. They are evaluated in
the order that the surrogate predicts, and only as many as its recent errors call for; the
surrogate ranks the rest, as in Hansen's lq-CMA-ES.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array, lengths
from optuna_janus.models.note import Basis, Note, Origin, Proposal
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.search.cma_adapter import Cma, default_popsize
from optuna_janus.search.cmix import Cmix
from optuna_janus.search.generation import Generation, Screening
from optuna_janus.search.novelty import risky
from optuna_janus.search.options import FitOptions, JanusOptions, shared_rng
from optuna_janus.search.steps import Region, best_offset
from optuna_janus.search.surrogate import Surrogate
from optuna_janus.search.terms import Unsquaring
from optuna_janus.search.window import automatic_size, numeric_axes, window_around

MOST_DOUBLINGS = 3  # of the population, one per restart
DRAW_LENGTH = 0.03  # an ordinary draw's, in the surrogate's coordinates: what its priors expect
ELITE_REACH = (0.5, 16.0)  # in ordinary draws
ROWS_PER_SKIPPED_TUNING = 40


@dataclass(frozen=True)
class Birth:
    """Which of the ``n_jobs`` states a host belongs to, and which of its starts it is."""

    state: int
    era: int
    point: Array
    count: int  # of rows in the archive at the time


class Host:
    """Finished trials queue up, and are worked through only when a proposal is needed."""

    def __init__(self, archive: Archive, options: JanusOptions, birth: Birth) -> None:
        self.archive, self.options, self.birth = archive, options, birth
        self.branch = archive.branch_of(birth.point)
        self._axes = numeric_axes(archive, birth.point)
        self._queue: list[int] = []
        self._started = self._stopped = False
        self._age = 0
        self._cmix, self._screening = Cmix(options.cmix), Screening()
        self._smoothing, self._basis, self._unsquaring = Smoothing(), Basis.NONE, Unsquaring()
        self._offered: int | None = None
        self._record, self._record_age = (math.inf, math.inf), 0
        self._elite_reach = 1.0

    def observe(self, row: int) -> None:
        """Queue one of the host's own trials, or a new best trial from elsewhere."""
        self._queue.append(row)

    def catch_up(self) -> bool:
        """Work through the queue and close what can be closed. Returns whether the run goes on."""
        if not self._started:
            popsize = default_popsize(len(self._axes)) << min(self.birth.era - 1, MOST_DOUBLINGS)
            settings = {"popsize": popsize, **self.options.cma}
            self._cma = Cma(self.birth.point[self._axes], self.options.sigma0, settings)
            self._recent: deque[int] = deque(maxlen=3 * self._cma.popsize)
            self._open(self.birth.count, None, None)
            self._started = True
        for row in self._queue:
            note = self.archive.notes[row]
            if not note.era:
                self._offered = row
                continue
            if note.generation > self._age or not self._generation.waiting():
                self._close(row)
            self._take(row)
        self._queue.clear()
        self._close(len(self.archive))
        return not self._stopped

    def propose(self, pending: Pending, rng: np.random.Generator) -> Proposal:
        generation, d = self._generation, len(self._axes)
        slots, near = generation.waiting(), 1e-3 * float(self._cma.deviations.min())
        if len(pending.points):
            snapped, running = self._snapped(generation.members), pending.points[:, self._axes]
            slots = [slot for slot in slots if not (lengths(running - snapped[slot]) <= near).any()]
        if pending.unknown >= len(slots):
            origin, member = Origin.HOST, self._draw(1, len(self.archive), rng)[0]
        else:
            slot = slots[pending.unknown]
            origin, member = generation.origins[slot], generation.members[slot]
        if pending.racing:  # another process may be about to take the same member
            member = member + max(0.1 * near, 1e-13) * rng.uniform(-1, 1, d) / math.sqrt(d)
        note = Note(origin, self._basis, era=self.birth.era, generation=self._age)
        return Proposal(self.archive.cube.snap(self._whole(member)), note)

    def _whole(self, members: Array) -> Array:
        points = np.empty((*members.shape[:-1], len(self.birth.point)))
        points[:], points[..., self._axes] = self.birth.point, members
        return points

    def _snapped(self, members: Array) -> Array:
        if not self.archive.cube.has_discrete:
            return members
        return self.archive.cube.snap(self._whole(members))[..., self._axes]

    def _point_of(self, row: int) -> Array:
        point = self.archive.points[row, self._axes]
        return np.where(np.isnan(point), self._cma.mean, point)

    def _rng(self, *keys: int) -> np.random.Generator:
        return shared_rng(self.options.seed, self.birth.state, self.birth.era, self._age + 1, *keys)

    def _draw(self, size: int, count: int, rng: np.random.Generator) -> Array:
        if not self.archive.failed[max(count - 100, 0) : count].any():
            return self._cma.draw(size, rng)
        members = self._cma.draw(5 * size, rng)
        doomed = risky(self.archive, self._whole(members), count)
        return members[np.argsort(doomed, kind="stable")[:size]]

    def _take(self, row: int) -> None:
        """Put a finished trial in the place of the nearest member that still waits for one."""
        generation, point, standing = (
            self._generation,
            self._point_of(row),
            self.archive.standing(row),
        )
        slot = generation.nearest_waiting(point)
        if generation.origins[slot] == Origin.ELITE:
            reach = self._elite_reach * (2 if standing < self._record else 0.7)
            self._elite_reach = min(max(reach, ELITE_REACH[0]), ELITE_REACH[1])
        if not self.archive.usable[row]:  # a failure says nothing of the value: draw again
            generation.members[slot] = self._draw(1, row + 1, self._rng(row + 1))[0]
            generation.origins[slot] = Origin.HOST
            return
        # An integer keeps its unrounded draw, or its variance would collapse.
        unrounded = self.archive.cube.discrete[self._axes]
        unrounded = unrounded & (self._snapped(generation.members[slot]) == point)
        generation.members[slot] = np.where(unrounded, generation.members[slot], point)
        generation.rows[slot] = row
        self._recent.append(row)
        if standing < self._record:
            self._record, self._record_age = standing, self._age

    def _fit(self, count: int, options: FitOptions) -> Surrogate | None:
        archive, d = self.archive, len(self._axes)
        recent = np.array(self._recent, int)
        centre = archive.best(archive.modelled(recent, count))
        if centre is None or archive.branch[centre] != self.branch:
            return None
        whitening = self._cma.whitening * (DRAW_LENGTH / math.sqrt(d))
        if not np.array_equal(numeric_axes(archive, archive.points[centre]), self._axes):
            return None
        slopes_suffice = archive.vectors[centre] is not None and not self._basis.needs_curvature
        size = options.window or automatic_size(d, slopes_suffice, self._smoothing.noise >= 2)
        radius = float(self._cma.deviations.min())
        window = window_around(archive, count, centre, size, radius, whitening)
        if len(window.rows) < 2:
            return None
        due = self._age % (1 + len(window.rows) // ROWS_PER_SKIPPED_TUNING) == 0
        smoothings = self._smoothing.and_neighbours(due)
        return Surrogate(archive, window, options, smoothings, self._unsquaring)

    def _close(self, count: int) -> None:
        """Once the quota is met, tell the host the members' order, and open the next generation."""
        archive, generation, options = self.archive, self._generation, self.options
        if len(generation.rows) < generation.quota:
            return
        modelling = self._cmix.active or count >= options.fuse_start
        surrogate = self._fit(count, options.fit) if modelling else None
        if not generation.waiting():
            rows = [generation.rows[slot] for slot in range(len(generation.members))]
            order = np.lexsort((archive.values[rows, 0], archive.violation[rows]))
        elif surrogate is not None:
            order = np.lexsort(surrogate.predict(self._snapped(generation.members)))
        else:
            generation.quota = len(generation.members)
            return
        self._screening.score(generation, archive.values[:, 0])
        elite = None
        if surrogate is not None:
            self._smoothing, self._basis = surrogate.smoothing, surrogate.basis
        fusing = surrogate is not None and self._age % (options.fuse_every or 1) == 0
        if fusing and surrogate is not None and count >= options.fuse_start:
            elite = self._elite(surrogate)
        for_metric = surrogate if fusing and self._cmix.active else None
        if for_metric is not None and options.cmix.fit != options.fit:
            for_metric = self._fit(count, options.cmix.fit)
        self._tell(generation.members[order], [generation.origins[slot] for slot in order])
        if for_metric is not None:
            self._cmix.refresh(for_metric, self._cma)
        self._age += 1
        self._stopped = self._stopped or self._is_spent()
        self._open(count, surrogate if count >= options.fuse_start else None, elite)

    def _elite(self, surrogate: Surrogate) -> Array | None:
        """The surrogate's best point, within a reach that follows the elites' success."""
        d = len(self._axes)
        scale, unbounded = np.full(d, DRAW_LENGTH * self._elite_reach), np.full(d, np.inf)
        offset = best_offset(surrogate, Region(scale, -unbounded, unbounded, self.options.damping))
        step = offset * (math.sqrt(d) / DRAW_LENGTH) @ self._cma.root
        return np.clip(surrogate.window.origin[self._axes] + step, 0, 1) if step.any() else None

    def _tell(self, members: Array, origins: list[Origin]) -> None:
        """``members`` are ordered best first. A better trial from elsewhere joins them, once."""
        ranks = [rank for rank, origin in enumerate(origins) if origin == Origin.CMIX]
        self._cmix.reward([rank < len(origins) / 2 for rank in ranks])
        if self._offered is not None and self.archive.standing(self._offered) < self._record:
            members = np.vstack([self._point_of(self._offered), members[:-1]])
            origins = [Origin.ELITE, *origins[:-1]]
        self._offered = None
        elites = np.array([origin == Origin.ELITE for origin in origins])
        foreign = np.array([origin != Origin.HOST for origin in origins])
        self._cma.tell(members, elites, foreign, self.options.kappa)

    def _is_spent(self) -> bool:
        cma, d = self._cma, len(self._axes)
        values = self.archive.values[list(self._recent), 0]
        flat = self._age > 10 and np.ptp(values) <= 1e-14 * np.abs(values).max()
        stale = self._age - self._record_age > 100 + 100 * d**1.5 / cma.popsize  # as in pycma
        cells = self.archive.cube.cells(self._whole(cma.mean))[self._axes]
        frozen = (cma.deviations < 0.1 * cells).all()
        return bool(flat or stale or frozen or (self._age % 5 == 0 and cma.has_stopped()))

    def _open(self, count: int, surrogate: Surrogate | None, elite: Array | None) -> None:
        rng, popsize = self._rng(), self._cma.popsize
        members, origins = self._draw(popsize, count, rng), [Origin.HOST] * popsize
        mixed = self._cmix.draw(self._cma, self.archive, elite, rng)[: popsize - 2]
        members[: len(mixed)], origins[: len(mixed)] = mixed, [Origin.CMIX] * len(mixed)
        if elite is not None:
            members[-1], origins[-1] = elite, Origin.ELITE
        if surrogate is None:
            self._generation = Generation(members, origins, popsize)
            return
        losses, violations = surrogate.predict(self._snapped(members))
        order = np.lexsort((losses, violations))
        predicted = surrogate.unit * (losses[order] - surrogate.loss_of(surrogate.model.centre))
        self._generation = Generation(
            members[order],
            [origins[slot] for slot in order],
            self._screening.quota(popsize),
            predicted,
            surrogate.window.centre,
        )
