"""One run of CMA-ES, with elites, CMIX members and screening by a local model.

A generation's members are a function of the seed and the earlier trials. They are evaluated in
the order that the model predicts, and only as many as its recent errors call for; the model
ranks the rest, as in Hansen's lq-CMA-ES.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import WORST, Archive
from optuna_janus.data.arrays import Array, reflect
from optuna_janus.data.note import Basis, Note, Origin
from optuna_janus.models.local import NO_SIGNS, FitOptions, LocalModel, Prior, fit_local
from optuna_janus.models.neighbours import automatic_size, window_around
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.models.steps import Region, best_offset
from optuna_janus.search.cma.cmix import Cmix
from optuna_janus.search.cma.generation import Generation, Screening
from optuna_janus.search.cma.pycma import Cma, default_popsize
from optuna_janus.search.options import CMA_SIGMA, CmaOptions, shared_rng
from optuna_janus.search.proposer import Candidate, Context

MOST_DOUBLINGS = 3  # of the population, one per restart
DRAW_LENGTH = 0.03  # an ordinary draw's, in the model's coordinates: what its priors expect
RECENT_GENERATIONS = 3  # whose best trial is the model's centre
WIDENINGS = np.geomspace(1, 30, 40).clip(3) / 3  # of spare draws, until one is admitted
FROZEN = 0.1  # of a discrete parameter's spacing: with smaller deviations it never changes


@dataclass(frozen=True)
class Birth:
    """Which of the ``n_jobs`` states a run belongs to, and which of its starts it is."""

    state: int
    restart: int
    point: Array


class CmaRun:
    """Finished trials queue up, and are worked through only when a proposal is needed."""

    def __init__(self, archive: Archive, options: CmaOptions, birth: Birth) -> None:
        self.archive, self.options, self.birth = archive, options, birth
        self.branch = archive.branch_of(birth.point)
        self._axes = archive.numeric_axes(birth.point)
        self._queue: list[int] = []
        self._started = self._stopped = False
        self._age = 0
        self._cmix, self._screening = Cmix(options.cmix), Screening()
        self._smoothing, self._basis, self._signs = Smoothing(), Basis.NONE, NO_SIGNS
        self._offered: int | None = None
        self._record, self._record_age = WORST, 0

    def observe(self, row: int) -> None:
        """Queue one of the run's own trials, or a new best trial from elsewhere."""
        self._queue.append(row)

    def catch_up(self) -> bool:
        """Work through the queue and close what can be closed. Returns whether the run goes on."""
        if not self._started:
            doublings = min(self.birth.restart - 1, MOST_DOUBLINGS)
            settings = {"popsize": default_popsize(len(self._axes)) << doublings}
            sigma = self.options.steps.probe or CMA_SIGMA
            self._cma = Cma(self.birth.point[self._axes], sigma, {**settings, **self.options.pycma})
            self._recent: deque[int] = deque(maxlen=RECENT_GENERATIONS * self._cma.popsize)
            self._open(None, None)
            self._started = True
        for row in self._queue:
            note = self.archive.notes[row]
            if not (note.turn and note.restart == self.birth.restart):
                self._offered = row
                continue
            if note.generation > self._age or not self._generation.waiting():
                self._close(row)
            self._take(row)
        self._queue.clear()
        self._close(len(self.archive))
        return not self._stopped

    def propose(self, context: Context) -> Iterator[Candidate]:
        """The members that wait for a trial, then spare draws."""
        generation, cma = self._generation, self._cma

        def candidate(member: Array, origin: str) -> Candidate:
            note = Note(origin, self._basis, restart=self.birth.restart, generation=self._age)
            return Candidate(self._whole(member), note)

        for slot in generation.waiting()[context.pending.unknown :]:
            yield candidate(generation.members[slot], generation.origins[slot])
        for widening in WIDENINGS:
            step = cma.draw(1, context.rng)[0] - cma.mean
            yield candidate(reflect(cma.mean + widening * step), Origin.CMA)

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

    def _rng(self) -> np.random.Generator:
        return shared_rng(self.options.seed, self.birth.state, self.birth.restart, self._age + 1)

    def _take(self, row: int) -> None:
        """Put a finished trial in the place of the nearest member that still waits for one."""
        generation, point = self._generation, self._point_of(row)
        slot, standing = generation.nearest_waiting(point), self.archive.standing(row)
        if self.archive.failed[row]:  # it says nothing of the value, so the slot stays open
            generation.origins[slot] = Origin.CMA
            return
        # An integer keeps its unrounded draw, or its variance would collapse.
        unrounded = self.archive.cube.discrete[self._axes]
        unrounded = unrounded & (self._snapped(generation.members[slot]) == point)
        generation.members[slot] = np.where(unrounded, generation.members[slot], point)
        generation.rows[slot] = row
        self._recent.append(row)
        if standing < self._record:
            self._record, self._record_age = standing, self._age

    def _fit(self, count: int, options: FitOptions) -> LocalModel | None:
        archive, d = self.archive, len(self._axes)
        recent = np.array(self._recent, int)
        centre = archive.best(archive.modelled(recent, count))
        if centre is None or archive.branch[centre] != self.branch:
            return None
        whitening = self._cma.whitening * (DRAW_LENGTH / math.sqrt(d))
        slopes_suffice = archive.vectors[centre] is not None and not self._basis.needs_curvature
        size = options.window or automatic_size(d, slopes_suffice, self._smoothing.is_noisy)
        radius = float(self._cma.deviations.min())
        window = window_around(archive, count, centre, size, radius, whitening)
        if len(window.rows) < 2:
            return None
        smoothings = self._smoothing.and_neighbours(self._age, len(window.rows))
        model, self._signs = fit_local(archive, window, options, Prior(smoothings, self._signs))
        return model

    def _close(self, count: int) -> None:
        """Once the quota is met, tell CMA-ES the members' order, and open the next generation."""
        archive, generation, options = self.archive, self._generation, self.options
        if len(generation.rows) < generation.quota:
            return
        modelling = self._cmix.active or count >= options.steps.start
        model = self._fit(count, options.steps.fit) if modelling else None
        if not generation.waiting():
            rows = [generation.rows[slot] for slot in range(len(generation.members))]
            order = np.lexsort((archive.values[rows, 0], archive.violation[rows]))
        elif model is not None:
            order = np.lexsort(model.predict(self._snapped(generation.members)))
        else:
            generation.quota = len(generation.members)
            return
        self._screening.score(generation, archive.values[:, 0])
        elite = None
        if model is not None:
            self._smoothing, self._basis = model.regression.smoothing, model.basis
        fusing = model is not None and self._age % (options.fuse_every or 1) == 0
        if fusing and model is not None and count >= options.steps.start:
            elite = self._elite(model)
        for_metric = model if fusing and self._cmix.active else None
        if for_metric is not None and options.cmix.fit != options.steps.fit:
            for_metric = self._fit(count, options.cmix.fit)
        self._tell(generation.members[order], [generation.origins[slot] for slot in order])
        if for_metric is not None:
            self._cmix.refresh(for_metric, self._cma, self._screening.trust)
        self._age += 1
        self._stopped = self._stopped or self._is_spent()
        self._open(model if count >= options.steps.start else None, elite)

    def _elite(self, model: LocalModel) -> Array | None:
        """The model's best point, within the length of an ordinary draw."""
        d = len(self._axes)
        scale, unbounded = np.full(d, DRAW_LENGTH), np.full(d, np.inf)
        offset = best_offset(
            model, Region(scale, -unbounded, unbounded, self.options.steps.damping)
        )
        step = offset * (math.sqrt(d) / DRAW_LENGTH) @ self._cma.root
        return np.clip(model.window.origin[self._axes] + step, 0, 1) if step.any() else None

    def _tell(self, members: Array, origins: list[str]) -> None:
        """``members`` are ordered best first. A better trial from elsewhere joins them, once."""
        ranks = [rank for rank, origin in enumerate(origins) if origin == Origin.CMIX]
        self._cmix.reward([rank < len(origins) / 2 for rank in ranks])
        if self._offered is not None and self.archive.standing(self._offered) < self._record:
            members = np.vstack([self._point_of(self._offered), members[:-1]])
            origins = [Origin.ELITE, *origins[:-1]]
        self._offered = None
        elites = np.array([origin == Origin.ELITE for origin in origins])
        foreign = np.array([origin != Origin.CMA for origin in origins])
        self._cma.tell(members, elites, foreign, self.options.kappa)

    def _is_spent(self) -> bool:
        cma, d = self._cma, len(self._axes)
        values = self.archive.values[list(self._recent), 0]
        flat = len(values) == self._recent.maxlen and np.ptp(values) <= 1e-14 * np.abs(values).max()
        stale = self._age - self._record_age > 100 + 100 * d**1.5 / cma.popsize  # as in pycma
        cells = self.archive.cube.spacing(self._whole(cma.mean))[self._axes]
        frozen = (cma.deviations < FROZEN * cells).all()
        return bool(flat or stale or frozen or (self._age % 5 == 0 and cma.has_stopped()))

    def _open(self, model: LocalModel | None, elite: Array | None) -> None:
        rng, popsize = self._rng(), self._cma.popsize
        members, origins = self._cma.draw(popsize, rng), [Origin.CMA] * popsize
        mixed = self._cmix.draw(self._cma, self.archive, elite, rng)[: popsize - 2]
        members[: len(mixed)], origins[: len(mixed)] = mixed, [Origin.CMIX] * len(mixed)
        if elite is not None:
            members[-1], origins[-1] = elite, Origin.ELITE
        if model is None:
            self._generation = Generation(members, origins, popsize)
            return
        losses, violations = model.predict(self._snapped(members))
        order = np.lexsort((losses, violations))
        predicted = model.unit * (losses[order] - model.loss_of(model.regression.centre))
        self._generation = Generation(
            members[order],
            [origins[slot] for slot in order],
            self._screening.quota(popsize),
            predicted,
            model.window.centre,
        )
