"""Infill for several objectives: model-screened steps from points of the Pareto front."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import TINY, Array, last_milestone, lengths, smallest, unit_rows
from optuna_janus.models.note import Basis, Note, Origin, Proposal
from optuna_janus.models.pareto import Front, margins, protrusion
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.search.front_model import FrontModel, Shares, fit_shares, neighbourhood
from optuna_janus.search.novelty import risky
from optuna_janus.search.options import FitOptions
from optuna_janus.search.window import numeric_axes

ARMS = (Origin.NSGA, Origin.INFILL, Origin.JUMP)
CANDIDATES = 160
CONTESTANTS = 32
NEAREST_RIVALS = 60
MEMORY = 0.97
SHARE_BOUNDS = (0.25, 0.9)
JUMP_BOUNDS = (0.1, 0.7)
END_SHARE = 0.06
STEP = 0.2  # of the neighbourhood's radius; at an end, up to all of it
TUNE_EVERY = 2


@dataclass(frozen=True)
class InfillOptions:
    """None stands for "auto"."""

    share: float | None
    sigma: float | None
    damping: float
    fit: FitOptions


def _share(rate: float, other: float, bounds: tuple[float, float]) -> float:
    return min(max(rate / (rate + other + TINY), bounds[0]), bounds[1])


class Infill:
    """Keeps the front, and the recent gains of infill trials and of the host's children."""

    def __init__(self, archive: Archive, options: InfillOptions) -> None:
        self.archive, self.options = archive, options
        self.front = Front(archive.values.shape[1])
        self._count = 0
        self._gains, self._trials = np.full(3, 1e-3), np.ones(3)
        self._smoothing = Smoothing(5, 5, 3)
        self._shares: tuple[int, Shares | None] = (0, None)

    def _observe(self, row: int) -> None:
        archive, front = self.archive, self.front
        note, values = archive.notes[row], archive.values[row]
        gain = 0.0
        if archive.inside[row]:
            before, violation = front.values, front.violation
            if front.add(row, values, float(archive.violation[row])) and violation == 0:
                spans = front.spans()
                gain = min(float(((before - values) / spans).max(axis=1).min()), 1.0)
        if note.origin in ARMS:
            self._gains *= MEMORY
            self._trials *= MEMORY
            self._gains[ARMS.index(note.origin)] += gain
            self._trials[ARMS.index(note.origin)] += 1
        if note.origin == Origin.INFILL:
            self._smoothing = Smoothing.from_levels(note.smoothing) or self._smoothing

    def share(self) -> float:
        """The chance that the next child is replaced."""
        for row in range(self._count, len(self.archive)):
            self._observe(row)
        self._count = len(self.archive)
        if self.options.share is not None:
            return self.options.share
        breeding, *own = self._rates()
        share = _share(max(own), breeding, SHARE_BOUNDS)
        # Only NSGA-II can change a category.
        return min(share, 0.5) if self.archive.cube.categorical.any() else share

    def _rates(self) -> list[float]:
        """The recent gain per trial of each of the ``ARMS``."""
        return (self._gains / (self._trials + TINY)).tolist()

    def _current_shares(self) -> Shares | None:
        """Refitted whenever the study has grown by about a quarter."""
        count = last_milestone(len(self.archive), digits=3)
        if self._shares[0] != count:
            self._shares = count, fit_shares(self.archive, count)
        return self._shares[1]

    def _pick_centre(self, front: Array, rng: np.random.Generator) -> int:
        """A front point, by how much the front would lose without it."""
        if len(front) == 1:
            return 0
        contestants = rng.integers(len(front), size=CONTESTANTS)
        margin = margins(front[contestants], front)
        margin[np.arange(CONTESTANTS), contestants] = np.inf
        weights = np.cumsum(np.minimum(margin.min(axis=1), 1) ** 2 + TINY)
        return int(contestants[np.searchsorted(weights, rng.random() * weights[-1])])

    def propose(self, pending: Pending, rng: np.random.Generator) -> Proposal | None:
        """None if there is no front yet, or nothing new to try near the chosen point."""
        archive, options = self.archive, self.options
        if not len(self.front.rows):
            return None
        spans = self.front.spans()
        front = self.front.values / spans
        # A gain at an end looks small beside the whole front, so the ends get their own turns.
        end = int(rng.integers(len(spans))) if rng.random() < END_SHARE else None
        index = self._pick_centre(front, rng) if end is None else int(front[:, end].argmin())
        centre, front = int(self.front.rows[index]), front - front[index]
        if len(front) > NEAREST_RIVALS:
            front = front[np.argpartition(lengths(front), NEAREST_RIVALS)[:NEAREST_RIVALS]]
        _, stepping, jumping = self._rates()
        may_jump = options.sigma is None and end is None
        if may_jump and rng.random() < _share(jumping, stepping, JUMP_BOUNDS):
            return self._jump(archive.points[centre], pending, rng)
        shares = self._current_shares()
        shares = shares if shares and archive.layout[centre] == shares.layout else None
        near = neighbourhood(archive, centre, options.fit.window, shares)
        if not len(near[0]) or len(near[1]) < 2:
            return None
        smoothings = self._smoothing.and_neighbours(rng.random() * TUNE_EVERY < 1)
        model = FrontModel(archive, centre, near, spans, options.fit, shares, smoothings)
        origin = archive.points[centre]
        steps = self._steps(model, origin, end, rng)
        points, scores = self._screen(model, origin, steps, front, end)
        basis = Basis.WEIGHTED if model.uses_vector else Basis.VALUES
        note = Note(Origin.INFILL, basis, smoothing=tuple(model.smoothing))
        return self._first_viable(points[smallest(-scores, 8)], pending, note)

    def _jump(self, origin: Array, pending: Pending, rng: np.random.Generator) -> Proposal | None:
        """Move one parameter, by any order of magnitude: a local model cannot see other basins."""
        axes, point = numeric_axes(self.archive, origin), origin.copy()
        if not len(axes):
            return None
        point[rng.choice(axes)] += 0.3 * 30 ** -rng.random() * rng.standard_normal()
        point = self.archive.cube.snap(point)
        return self._first_viable(point[None], pending, Note(Origin.JUMP))

    def _first_viable(self, points: Array, pending: Pending, note: Note) -> Proposal | None:
        for point, doomed in zip(
            points, risky(self.archive, points, len(self.archive)), strict=True
        ):
            if not doomed and self.archive.is_new(point, pending):
                return Proposal(point, note)
        return None

    def _steps(
        self, model: FrontModel, origin: Array, end: int | None, rng: np.random.Generator
    ) -> Array:
        """Random mixes of the objectives' descent directions, plus noise on a few or many axes."""
        start, d = origin[model.axes], len(model.axes)
        mixes = rng.standard_exponential((CANDIDATES, len(model.slopes)))
        if end is not None:
            mixes[:, end] += 10
        ascent = mixes @ unit_rows(model.slopes)
        ascent[((start <= 0) & (ascent > 0)) | ((start >= 1) & (ascent < 0))] = 0
        moved = rng.random((CANDIDATES, d)) < d ** -rng.random((CANDIDATES, 1))
        moved[np.arange(CANDIDATES), rng.integers(d, size=CANDIDATES)] = True
        noise = rng.standard_normal((CANDIDATES, d)) * moved
        noise[::2] = model.metric(self.options.damping).shape(noise[::2])
        steps = unit_rows(noise) - 2 * rng.random((CANDIDATES, 1)) * unit_rows(ascent)
        if self.options.sigma is not None:
            size = self.options.sigma * d**0.5
        else:
            size = model.radius * (STEP if end is None else STEP ** rng.random())
        return steps * np.maximum(size, self.archive.cube.cells(origin)[model.axes])

    def _screen(
        self, model: FrontModel, origin: Array, steps: Array, front: Array, end: int | None
    ) -> tuple[Array, Array]:
        """The legal points that the steps lead to, and how far each should stick out."""
        start = origin[model.axes]
        slopes = model.constraint_slopes
        for _ in range(3 if len(slopes) else 0):  # slide back along the worst constraint
            steps = np.clip(steps, -start, 1 - start)
            depths = model.predict(steps)[1] / (lengths(slopes) + 1e-100)
            worst = depths.argmax(axis=1)
            excess = depths.max(axis=1) + 0.05 * lengths(steps)
            steps = (
                steps - np.clip(excess, 0, 2 * lengths(steps))[:, None] * unit_rows(slopes)[worst]
            )
        points = np.tile(origin, (len(steps), 1))
        points[:, model.axes] += steps
        points = self.archive.cube.snap(points)
        changes, constraints = model.predict(points[:, model.axes] - start)
        scores = protrusion(changes, front) if end is None else -changes[:, end]
        if len(slopes):
            violations = np.maximum(constraints, 0).sum(axis=1)
            scores = np.where(violations > 0, scores.min() - violations, scores)
        return points, scores
