"""Infill for several objectives: model-screened steps from points of the Pareto front."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, last_milestone, lengths, smallest, unit_rows
from optuna_janus.data.front import margins, protrusion
from optuna_janus.data.note import Basis, Note, Origin
from optuna_janus.models.local import FitOptions
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.search.front.model import FrontModel, Shares, fit_shares, neighbourhood
from optuna_janus.search.proposer import Candidate, Context, Proposer

CANDIDATES, OFFERED = 160, 8  # screened by the model, and offered to admission
CONTESTANTS = 32  # front points that compete to be the centre
NEAREST_RIVALS = 60  # front points that a candidate is measured against
STEP = 0.2  # of the neighbourhood's radius
SLIDES, SLIDE_MARGIN = 3, 0.05  # back along the worst constraint, to this share of the step inside
JUMP_BOUNDS = (0.01, 1.0)  # of the deviation, which is log-uniform
BORROWING = 0.5  # of the jumps


@dataclass(frozen=True)
class InfillOptions:
    """None stands for "auto". ``start`` counts the complete trials before infill."""

    start: int
    sigma: float | None
    damping: float
    fit: FitOptions


def pick_centre(front: Array, rng: np.random.Generator) -> int:
    """A front point, by how much the front would lose without it."""
    if len(front) == 1:
        return 0
    contestants = rng.integers(len(front), size=CONTESTANTS)
    margin = margins(front[contestants], front)
    margin[np.arange(CONTESTANTS), contestants] = np.inf
    weights = np.cumsum(np.minimum(margin.min(axis=1), 1) ** 2 + TINY)
    return int(contestants[np.searchsorted(weights, rng.random() * weights[-1])])


class FromFront(Proposer):
    """Claims its share once enough trials are complete."""

    def __init__(self, archive: Archive, options: InfillOptions, claim: float) -> None:
        super().__init__(archive)
        self.options, self._claim, self._n_complete = options, claim, 0

    def observe(self, row: int) -> None:
        self._n_complete += bool(self.archive.inside[row])

    def share(self, count: int) -> float:
        ready = self._n_complete >= max(self.options.start, 1) and len(self.archive.cube.numeric)
        return self._claim if ready else 0.0


class Jump(FromFront):
    """Moves one parameter of a front point: a local model cannot see other basins.

    It moves by any order of magnitude, or to its value in another front point. The latter joins a
    newly found part of the front with all that has converged elsewhere.
    """

    origins = (Origin.JUMP,)

    def propose(self, context: Context) -> Iterator[Candidate]:
        points, front, rng = self.archive.points, self.archive.front, context.rng
        origin = points[front.rows[pick_centre(front.values / front.spans(), rng)]]
        axes = self.archive.numeric_axes(origin)
        for _ in range(OFFERED if len(axes) else 0):
            point, other = origin.copy(), points[rng.choice(front.rows)]
            gaps = np.nan_to_num(other - origin)[axes] ** 2
            if rng.random() < BORROWING and gaps.any():
                axis = rng.choice(axes, p=gaps / gaps.sum())
                point[axis] = other[axis]
            else:
                size = np.exp(rng.uniform(*np.log(JUMP_BOUNDS)))
                point[rng.choice(axes)] += size * rng.standard_normal()
            yield Candidate(point, Note(Origin.JUMP))


class Infill(FromFront):
    origins = (Origin.INFILL,)

    def __init__(self, archive: Archive, options: InfillOptions, claim: float) -> None:
        super().__init__(archive, options, claim)
        self._smoothing = Smoothing(bend=5, roughness=5, noise=3)  # neighbours are far at first
        self._shares: tuple[int, Shares | None] = (0, None)

    def observe(self, row: int) -> None:
        super().observe(row)
        if (note := self.archive.notes[row]).origin == Origin.INFILL:
            self._smoothing = Smoothing.from_levels(note.smoothing) or self._smoothing

    def _shares_at(self, centre: int) -> Shares | None:
        """Refitted whenever the study has grown by about a quarter."""
        count = last_milestone(len(self.archive), digits=3)
        if self._shares[0] != count:
            self._shares = count, fit_shares(self.archive, count)
        shares = self._shares[1]
        return shares if shares and self.archive.layout[centre] == shares.layout else None

    def propose(self, context: Context) -> Iterator[Candidate]:
        archive, options, rng = self.archive, self.options, context.rng
        spans = archive.front.spans()
        front = archive.front.values / spans
        index = pick_centre(front, rng)
        centre, front = int(archive.front.rows[index]), front - front[index]
        front = front[smallest(lengths(front), NEAREST_RIVALS)]
        shares = self._shares_at(centre)
        window = neighbourhood(archive, centre, options.fit.window, shares)
        if not len(window.axes) or len(window.rows) < 2:
            return
        smoothings = self._smoothing.and_neighbours(context.number, len(window.rows))
        model = FrontModel(archive, window, spans, options.fit, shares, smoothings)
        points, scores = self._screen(model, self._steps(model, rng), front)
        basis = Basis.WEIGHTED if model.uses_vector else Basis.VALUES
        note = Note(Origin.INFILL, basis, smoothing=tuple(model.smoothing))
        for point in points[smallest(-scores, OFFERED)]:
            yield Candidate(point, note)

    def _steps(self, model: FrontModel, rng: np.random.Generator) -> Array:
        """Random mixes of the objectives' descent directions, plus noise on a few or many axes."""
        origin = model.window.origin
        start, d = origin[model.axes], len(model.axes)
        mixes = rng.standard_exponential((CANDIDATES, len(model.slopes)))
        ascent = mixes @ unit_rows(model.slopes)
        ascent[((start <= 0) & (ascent > 0)) | ((start >= 1) & (ascent < 0))] = 0
        moved = rng.random((CANDIDATES, d)) < d ** -rng.random((CANDIDATES, 1))
        moved[np.arange(CANDIDATES), rng.integers(d, size=CANDIDATES)] = True
        noise = rng.standard_normal((CANDIDATES, d)) * moved
        noise[::2] = model.metric(self.options.damping).shape(noise[::2])
        steps = unit_rows(noise) - 2 * rng.random((CANDIDATES, 1)) * unit_rows(ascent)
        size = STEP * model.radius if self.options.sigma is None else self.options.sigma * d**0.5
        return steps * np.maximum(size, self.archive.cube.spacing(origin)[model.axes])

    def _screen(self, model: FrontModel, steps: Array, front: Array) -> tuple[Array, Array]:
        """The legal points that the steps lead to, and how far each should stick out."""
        origin, slopes = model.window.origin, model.constraint_slopes
        start = origin[model.axes]
        for _ in range(SLIDES if len(slopes) else 0):
            steps = np.clip(steps, -start, 1 - start)
            depths = model.predict(start + steps)[1] / (lengths(slopes) + TINY**0.5)
            excess = depths.max(axis=1) + SLIDE_MARGIN * lengths(steps)
            excess = np.clip(excess, 0, 2 * lengths(steps))
            steps = steps - excess[:, None] * unit_rows(slopes)[depths.argmax(axis=1)]
        points = np.tile(origin, (len(steps), 1))
        points[:, model.axes] += steps
        points = self.archive.cube.snap(points)
        changes, constraints = model.predict(points[:, model.axes])
        scores = protrusion(changes, front)
        if len(slopes):
            violations = np.maximum(constraints, 0).sum(axis=1)
            scores = np.where(violations > 0, scores.min() - violations, scores)
        return points, scores
