"""A run of trust-region steps from one starting trial."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import lengths, smallest
from optuna_janus.data.note import Basis, Note, Origin
from optuna_janus.models.failures import RECENT_TRIALS, Wall, separating_wall
from optuna_janus.models.local import NO_SIGNS, LocalModel, fit_local
from optuna_janus.models.neighbours import Window, automatic_size, window_around
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.models.steps import best_point
from optuna_janus.search.descent import probes
from optuna_janus.search.descent.progress import AFTER_FAILURE, Patience, TrustRegion
from optuna_janus.search.options import StepOptions
from optuna_janus.search.proposer import Candidate, Context

SMALLEST_RADIUS = 1e-12
RETREATS = 0.1 ** np.arange(4)  # of the radius, while no step promises anything
COVERAGE, COVERAGE_IN_NOISE = 0.05, 1.0  # wanted in every direction after a failed step
FEW_LEFT = 10  # so few open probes are not worth interrupting for steps
WALL_MEMORY = 6  # two failures among so many trials of the descent call for a wall
WALL_TRIALS = 10  # per parameter
SAME_STEP, SAME_PLACE = 0.1, 3  # in lengths of the step
VARIATIONS = (0.4, 2.5)  # the second and third worker's step, against the first's
BESIDE, APART = 0.02, 0.3  # scatter of a variation, and of one that would repeat the step


@dataclass(frozen=True)
class _Plan:
    """All that a fit depends on besides the archive and the signs of the fit before."""

    count: int
    centre: int
    smoothing: Smoothing
    radius: float
    basis: Basis


class Descent:
    """``observe`` folds in finished trials without fitting; ``propose`` fits."""

    def __init__(
        self, archive: Archive, options: StepOptions, radius: float, rival: float = math.inf
    ) -> None:
        self.archive, self.options, self.patience = archive, options, Patience(rival)
        self.rows: list[int] = []
        self.centre: int | None = None
        self._region, self._opening = TrustRegion(radius), probes.Opening(archive)
        self._smoothing, self._basis = Smoothing(), Basis.NONE
        self._n_steps = self._probes_since_step = 0
        self._check_coverage = False
        # Signs pass from each fit to the next, so the fits are a chain that is worked off lazily.
        self._chain: list[_Plan] = []
        self._fitted, self._signs = 0, NO_SIGNS
        self._model: LocalModel | None = None

    def adopt(self, row: int) -> None:
        """Make ``row`` the centre if it is the best that the model can use.

        Only the best of all trials draws a descent into another branch.
        """
        archive = self.archive
        self.rows.append(row)
        usual = archive.usual_layout[row]

        def key(candidate: int) -> tuple[bool, float, float]:
            return bool(usual and archive.layout[candidate] != usual), *archive.standing(candidate)

        if not archive.inside[row]:
            return
        if self.centre is None or (
            key(row) < key(self.centre)
            and (archive.branch[row] == archive.branch[self.centre] or archive.gain[row])
        ):
            self.centre = row

    def observe(self, row: int) -> None:
        archive, note, previous = self.archive, self.archive.notes[row], self.centre
        modelled = len(archive.modelled(np.array([row]), row + 1)) > 0
        vector = None if previous is None else archive.vectors[previous]
        if note.basis and vector is not None and not vector.signed:
            self._chain.append(self._plan(row))
        self.adopt(row)
        self._smoothing = Smoothing.from_levels(note.smoothing) or self._smoothing
        self._basis = note.basis or self._basis
        if note.axis:
            self._opening.observe(note.axis - 1, modelled)
            self._probes_since_step += 1
        if note.axis or previous is None or self.centre is None:
            return
        self.patience.observe(note, archive.standing(self.centre))
        if note.origin == Origin.STEP:
            self._n_steps, self._probes_since_step = self._n_steps + 1, 0
            self._region.observe_step(archive, row, previous, bool(archive.usable[row]))
            self._check_coverage = self._region.step_failed
        elif note.radius:
            self._check_coverage = False
            radius = min(self._region.radius, note.radius)
            self._region.radius = radius if modelled else AFTER_FAILURE * radius

    def _plan(self, count: int) -> _Plan:
        assert self.centre is not None
        return _Plan(count, self.centre, self._smoothing, self._region.radius, self._basis)

    def _window(self, plan: _Plan) -> Window:
        dimension = len(self.archive.numeric_axes(self.archive.points[plan.centre]))
        size = automatic_size(dimension, not plan.basis.needs_curvature, plan.smoothing.is_noisy)
        size = self.options.fit.window or size
        return window_around(self.archive, plan.count, plan.centre, size, plan.radius)

    def _present_model(self) -> LocalModel | None:
        for plan in [*self._chain, self._plan(len(self.archive))]:
            if self._fitted < plan.count:
                self._fitted, self._model, window = plan.count, None, self._window(plan)
                smoothings = plan.smoothing.and_neighbours(plan.count, len(window.rows))
                if not window.has_vectors or plan.basis == Basis.VALUES:
                    # In so few numbers, unknown curvature passes for noise. CMA-ES handles noise.
                    smoothings = list(dict.fromkeys(s._replace(noise=0) for s in smoothings))
                if len(window.rows):
                    self._model, self._signs = fit_local(
                        self.archive, window, self.options.fit, smoothings, self._signs
                    )
        self._chain.clear()
        return self._model

    def propose(self, context: Context) -> Iterator[Candidate]:
        """Probes or steps; nothing once the descent has converged or stopped paying."""
        if self.centre is None:
            return
        archive, pending, radius = self.archive, context.pending, self._region.radius
        origin = archive.points[self.centre]
        axes = archive.numeric_axes(origin)
        if not len(axes) or self.patience.is_spent(len(axes)):
            return
        running = {note.axis - 1 for note in pending.notes if note.turn == context.turn}
        open_axes = self._opening.open_axes(axes, running)[pending.unknown :]
        if open_axes and not self._steps_first(len(open_axes)):
            for axis in open_axes:
                for point in self._opening.probes(self.centre, axes, axis, radius):
                    yield Candidate(point, Note(Origin.PROBE, axis=axis + 1), bold=True)
        if (model := self._present_model()) is not None:
            yield from self._steps(model, context)
        if len(pending) and not self._n_steps:  # the probes are still running
            point = probes.scattered(archive, origin, axes, radius, context.rng)
            yield Candidate(point, Note(Origin.PROBE, axis=int(axes[0]) + 1), bold=True)

    def _steps_first(self, n_open: int) -> bool:
        """Whether to step although some directions have not been probed."""
        assert self.centre is not None
        paying = self._n_steps > 0 and not self._region.step_failed and not self._probes_since_step
        if self._opening.attempts:
            batch_done = self._probes_since_step >= self._opening.batch_size(self.centre)
            return n_open > FEW_LEFT and (paying or batch_done)
        if paying or self.archive.notes[self.rows[0]].origin == Origin.RESTART:
            return paying
        window = self._window(self._plan(len(self.archive)))  # earlier trials may be enough
        if len(window.rows) < len(window.axes):
            return False
        radius = self._region.radius
        return not self._n_steps or probes.least_covered(self.archive, window, radius)[0] > COVERAGE

    def _steps(self, model: LocalModel, context: Context) -> Iterator[Candidate]:
        """After a failed step, or if none promises anything, first mend the model's coverage."""
        archive, window, wall = self.archive, model.window, self._wall(model.window)
        note = Note(
            Origin.STEP,
            model.basis,
            remaining=model.remaining(),
            noise=model.noise(),
            smoothing=tuple(model.regression.smoothing),
        )
        resolution = max(math.ulp(archive.values[window.centre, 0]), 1e-14 * note.remaining)
        wanted = COVERAGE_IN_NOISE if self._region.within_noise else COVERAGE
        check, alone = self._check_coverage, not len(context.pending)
        radii = self._region.radius * RETREATS
        for radius in radii[radii > SMALLEST_RADIUS].tolist():
            probe = (
                probes.covering_probe(archive, model, radius, wanted) if check and alone else None
            )
            if probe is not None:
                yield Candidate(probe, replace(note, origin=Origin.PROBE, radius=radius), bold=True)
            point = best_point(model, archive.cube, radius, self.options.damping, wall)
            losses, violations = model.predict(np.array([window.origin, point])[:, window.axes])
            expected = max(model.unit * float(losses[0] - losses[1]), 0.0)
            if (
                os.environ.get("DOUBT")
                and model.basis == Basis.VALUES
                and not model.constrained
                and alone
            ):
                probe = probes.doubt_probe(archive, model, radius, expected)
                if probe is not None:
                    yield Candidate(
                        probe,
                        replace(note, origin=Origin.PROBE, radius=0.9 * radius, expected=expected),
                        bold=True,
                    )
            if expected > resolution or violations[1] < violations[0]:
                lead = Candidate(point, replace(note, radius=radius, expected=expected), bold=True)
                yield lead if alone else self._beside(lead, model, wall, context)
            check = True

    def _wall(self, window: Window) -> Wall | None:
        """While failures keep coming, the plane that separates them from the successes."""
        archive = self.archive
        if not archive.n_failed or archive.failed[self.rows[-WALL_MEMORY:]].sum() < 2:
            return None
        rows = np.arange(max(len(archive) - RECENT_TRIALS, 0), len(archive))
        offsets = np.nan_to_num((archive.points[rows] - window.origin)[:, window.axes])
        near = smallest(lengths(offsets), WALL_TRIALS * (len(window.axes) + 1))
        return separating_wall(offsets[near], archive.failed[rows[near]])

    def _beside(
        self, lead: Candidate, model: LocalModel, wall: Wall | None, context: Context
    ) -> Candidate:
        """If another worker takes this step, take a shorter or a longer one, or probe its end.

        Those probes give the next round a fresh Jacobian where it will be needed.
        """
        archive, pending, axes = self.archive, context.pending, model.window.axes
        length = float(lengths((lead.point - model.window.origin)[axes]))
        others = lengths(np.nan_to_num(pending.points - lead.point))
        if not pending.unknown and (others > SAME_STEP * length).all():
            return lead
        rank = pending.unknown + int((others < SAME_PLACE * length).sum())
        point, radius = lead.point, lead.note.radius
        if rank <= len(VARIATIONS):
            radius = VARIATIONS[rank - 1] * (length if rank == 1 else radius)
            point = best_point(model, archive.cube, radius, self.options.damping, wall)
        alike = lengths((point - lead.point)[axes]) < SAME_STEP * length
        scatter = length * (APART if alike else BESIDE)
        point = probes.scattered(archive, point, axes, scatter, context.rng)
        return Candidate(point, replace(lead.note, radius=radius, expected=0.0), bold=True)
