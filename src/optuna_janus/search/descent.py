"""A run of trust-region steps from one starting trial."""

import dataclasses

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array, lengths, smallest
from optuna_janus.models.failures import Wall, separating_wall
from optuna_janus.models.note import Basis, Note, Origin, Proposal
from optuna_janus.models.quadratic import Smoothing
from optuna_janus.search import probes
from optuna_janus.search.novelty import RECENT_TRIALS
from optuna_janus.search.options import JanusOptions
from optuna_janus.search.progress import Patience, TrustRegion
from optuna_janus.search.steps import best_point
from optuna_janus.search.surrogate import Surrogate
from optuna_janus.search.terms import Unsquaring
from optuna_janus.search.window import Window, automatic_size, numeric_axes, window_around

SMALLEST_RADIUS = 1e-12
COVERAGE, COVERAGE_IN_NOISE = 0.05, 1.0
ROWS_PER_SKIPPED_TUNING = 60
WALL_MEMORY = 6


@dataclasses.dataclass(frozen=True)
class _Fit:
    """All that a fit depends on besides the archive and the recovered signs."""

    count: int
    centre: int
    smoothing: Smoothing
    radius: float
    basis: Basis


class Descent:
    """``observe`` folds in finished trials without fitting; ``propose`` fits."""

    def __init__(
        self, archive: Archive, options: JanusOptions, radius: float, patience: Patience
    ) -> None:
        self.archive, self.options, self.patience = archive, options, patience
        self.rows: list[int] = []
        self.centre: int | None = None
        self._region, self._opening = TrustRegion(radius), probes.Opening(archive)
        self._smoothing, self._basis = Smoothing(), Basis.NONE
        self._n_steps = self._probes_since_step = 0
        self._check_coverage = False
        self._unsquaring = Unsquaring()
        self._fits_to_replay: list[_Fit] = []
        self._latest: tuple[int, Surrogate | None] = (0, None)

    def adopt(self, row: int) -> None:
        """Make ``row`` the centre if it is the best that the model can use."""
        archive = self.archive
        self.rows.append(row)
        usual = archive.usual_layout[row]

        def key(candidate: int) -> tuple[bool, float, float]:
            return bool(usual and archive.layout[candidate] != usual), *archive.standing(candidate)

        if archive.inside[row] and (self.centre is None or key(row) < key(self.centre)):
            self.centre = row

    def observe(self, row: int) -> None:
        archive, note, previous = self.archive, self.archive.notes[row], self.centre
        gave_result = len(archive.modelled(np.array([row]), row + 1)) > 0
        vector = None if previous is None else archive.vectors[previous]
        if note.basis and vector is not None and not vector.signed:
            self._fits_to_replay.append(self._plan(row))
        self.adopt(row)
        self._smoothing = Smoothing.from_levels(note.smoothing) or self._smoothing
        self._basis = note.basis or self._basis
        if note.axis:
            self._opening.observe(note.axis - 1, gave_result)
            self._probes_since_step += 1
        if note.axis or previous is None or self.centre is None:
            return
        self.patience.observe(note, archive.standing(self.centre))
        if note.origin == Origin.STEP:
            self._n_steps, self._probes_since_step = self._n_steps + 1, 0
            self._region.observe_step(archive, row, previous, gave_result)
            self._check_coverage = self._region.step_failed
        elif note.radius:
            self._check_coverage = False
            self._region.radius = min(self._region.radius, note.radius) * (
                1 if gave_result else 0.8
            )

    def _plan(self, count: int) -> _Fit:
        assert self.centre is not None
        return _Fit(count, self.centre, self._smoothing, self._region.radius, self._basis)

    def _window(self, fit: _Fit) -> Window:
        dimension = len(numeric_axes(self.archive, self.archive.points[fit.centre]))
        size = automatic_size(dimension, not fit.basis.needs_curvature, fit.smoothing.noise >= 2)
        size = self.options.fit.window or size
        return window_around(self.archive, fit.count, fit.centre, size, fit.radius)

    def _fit(self, fit: _Fit) -> Surrogate | None:
        window = self._window(fit)
        if not len(window.rows):
            return None
        due = fit.count % (1 + len(window.rows) // ROWS_PER_SKIPPED_TUNING) == 0
        smoothings = fit.smoothing.and_neighbours(due)
        if not window.has_vectors or fit.basis == Basis.VALUES:
            # In so few numbers, unknown curvature passes for noise. Real noise is the host's job.
            smoothings = [smoothing._replace(noise=0) for smoothing in smoothings]
            smoothings = list(dict.fromkeys(smoothings))
        return Surrogate(self.archive, window, self.options.fit, smoothings, self._unsquaring)

    def _surrogate(self) -> Surrogate | None:
        """The present model, after repeating any fits that the recovered signs came from."""
        for fit in [*self._fits_to_replay, self._plan(len(self.archive))]:
            if self._latest[0] < fit.count:
                self._latest = fit.count, self._fit(fit)
        self._fits_to_replay.clear()
        return self._latest[1]

    def propose(self, turn: int, pending: Pending, rng: np.random.Generator) -> Proposal | None:
        """The next probe or step; None once the descent has converged or stopped paying."""
        if self.centre is None:
            return None
        origin = self.archive.points[self.centre]
        axes = numeric_axes(self.archive, origin)
        if not len(axes) or self.patience.has_converged() or self.patience.has_stalled(len(axes)):
            return None
        running = {note.axis - 1 for note in pending.notes if note.turn == turn}
        open_axes = self._opening.open_axes(axes, running)[pending.unknown :]
        if open_axes and not self._steps_first(len(open_axes)):
            length = self._region.radius
            point = self._opening.probe(self.centre, axes, open_axes[0], length, pending)
            return Proposal(point, Note(Origin.PROBE, axis=open_axes[0] + 1))
        surrogate = self._surrogate()
        proposal = None if surrogate is None else self._step(surrogate, pending, rng)
        if proposal is None and len(pending) and not self._n_steps:  # the probes are still running
            point = probes.scattered(self.archive, origin, axes, self._region.radius, rng)
            return Proposal(point, Note(Origin.PROBE, axis=int(axes[0]) + 1))
        return proposal

    def _steps_first(self, n_open: int) -> bool:
        """Whether to step although some directions have not been probed."""
        assert self.centre is not None
        paying = self._n_steps > 0 and not self._region.step_failed and not self._probes_since_step
        if self._opening.attempts:
            batch_done = self._probes_since_step >= self._opening.batch_size(self.centre)
            return n_open > probes.FEW_LEFT and (paying or batch_done)
        if paying or self.archive.notes[self.rows[0]].origin == Origin.RESTART:
            return paying
        window = self._window(self._plan(len(self.archive)))  # earlier trials may be enough
        if len(window.rows) < len(window.axes):
            return False
        radius = self._region.radius
        return not self._n_steps or probes.least_covered(self.archive, window, radius)[0] > COVERAGE

    def _step(
        self, surrogate: Surrogate, pending: Pending, rng: np.random.Generator
    ) -> Proposal | None:
        """After a failed step, or if none promises anything, first mend the model's coverage."""
        archive, window, wall = self.archive, surrogate.window, self._wall(surrogate.window)
        note = Note(
            Origin.STEP,
            surrogate.basis,
            remaining=surrogate.remaining(),
            noise=surrogate.noise(),
            smoothing=tuple(surrogate.smoothing),
        )
        resolution = max(2e-16 * abs(archive.values[window.centre, 0]), 1e-14 * note.remaining)
        wanted = COVERAGE_IN_NOISE if self._region.drowned else COVERAGE
        radius, check = self._region.radius, self._check_coverage
        doubting = surrogate.basis == Basis.VALUES and not surrogate.constrained

        def proposal(point: Array, origin: Origin, radius: float, expected: float) -> Proposal:
            filled = dataclasses.replace(note, origin=origin, radius=radius, expected=expected)
            return Proposal(point, filled)

        while radius > max(SMALLEST_RADIUS, 5e-4 * self._region.radius):
            if check and not len(pending):
                probe = probes.covering_probe(archive, surrogate, radius, wanted)
                if probe is not None:
                    return proposal(probe, Origin.PROBE, radius, 0.0)
            point = best_point(surrogate, archive.cube, radius, self.options.damping, wall)
            losses, violations = surrogate.predict(np.array([window.origin, point])[:, window.axes])
            expected = max(surrogate.unit * float(losses[0] - losses[1]), 0.0)
            if doubting and not len(pending):
                probe = probes.doubt_probe(archive, surrogate, radius, expected)
                if probe is not None:
                    return proposal(probe, Origin.PROBE, 0.9 * radius, expected)
            if (expected > resolution or violations[1] < violations[0]) and archive.is_new(point):
                lead = proposal(point, Origin.STEP, radius, expected)
                return self._beside(lead, surrogate, wall, pending, rng) if len(pending) else lead
            radius, check = 0.1 * radius, True
        return None

    def _wall(self, window: Window) -> Wall | None:
        """While failures keep coming, the plane that separates them from the successes."""
        archive = self.archive
        if not archive.n_failed or archive.failed[self.rows[-WALL_MEMORY:]].sum() < 2:
            return None
        rows = np.arange(max(len(archive) - RECENT_TRIALS, 0), len(archive))
        offsets = np.nan_to_num((archive.points[rows] - window.origin)[:, window.axes])
        near = smallest(lengths(offsets), 10 * (len(window.axes) + 1))
        return separating_wall(offsets[near], archive.failed[rows[near]])

    def _beside(
        self,
        lead: Proposal,
        surrogate: Surrogate,
        wall: Wall | None,
        pending: Pending,
        rng: np.random.Generator,
    ) -> Proposal:
        """If another worker takes this step, take a shorter or a longer one, or probe its end.

        Those probes give the next round a fresh Jacobian where it will be needed.
        """
        archive, origin, axes = self.archive, surrogate.window.origin, surrogate.window.axes
        length = float(lengths((lead.point - origin)[axes]))
        others = lengths(np.nan_to_num(pending.points - lead.point))

        def near(point: Array, share: float) -> Array:
            return probes.scattered(archive, point, axes, share * length, rng)

        if not pending.unknown and (others > 0.1 * length).all():
            return lead
        rank = pending.unknown + int((others < 3 * length).sum())
        point, radius = lead.point, lead.note.radius
        if rank <= 2:
            radius = 0.4 * length if rank == 1 else 2.5 * radius
            point = best_point(surrogate, archive.cube, radius, self.options.damping, wall)
        alike = lengths((point - lead.point)[axes]) < 0.1 * length
        note = dataclasses.replace(lead.note, radius=radius, expected=0.0)
        return Proposal(near(point, 0.3 if alike else 0.02), note)
