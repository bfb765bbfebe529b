"""A run of trust-region steps from one starting trial."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, lengths
from optuna_janus.data.note import Basis, Note, Origin
from optuna_janus.models.failures import RECENT_TRIALS, Wall, nearby_wall
from optuna_janus.models.local import LocalModel
from optuna_janus.models.neighbours import Window
from optuna_janus.models.quadratic import CLEAR_NOISE, Smoothing
from optuna_janus.models.sparsity import Pattern
from optuna_janus.models.steps import best_point
from optuna_janus.models.trend import VectorSource
from optuna_janus.search.descent import probes
from optuna_janus.search.descent.fits import Fits, Plan
from optuna_janus.search.descent.opening import Opening
from optuna_janus.search.descent.parallel import beside
from optuna_janus.search.descent.progress import (
    AFTER_FAILURE,
    Batches,
    Patience,
    TrustRegion,
)
from optuna_janus.search.options import StepOptions
from optuna_janus.search.proposer import Candidate, Context
from optuna_janus.search.shares import is_short

SMALLEST_RADIUS = 1e-12  # below it, a step is lost in rounding
RETREATS = 0.1 ** np.arange(4)  # of the radius, while no step promises anything
# Wanted in every direction after a failed step, in trials. A bare value also needs its curvature,
# which a long study has measured anyway.
COVERAGE, COVERAGE_FOR_VALUES, COVERAGE_IN_NOISE = 0.03, 0.6, 1.0
CREEPING = 1e-3  # steps so short fail only if a sparse pattern has missed a dependence
FEW_LEFT = 10  # so few open probes are not worth interrupting for steps
EXPLAINED = 0.5  # of the changes: sources that account for less spare no probes
BATCH_PROBE = 0.01  # of the radius
WALL_MEMORY = 6  # two failures among so many trials of the descent call for a wall
WALL_TRIALS = 10  # per parameter


class Descent:
    """``observe`` folds in finished trials without fitting; ``propose`` fits.

    One that begins ``afresh`` fits its own trials only: those of a known basin would draw it back.
    """

    def __init__(
        self,
        archive: Archive,
        options: StepOptions,
        radius: float,
        *,
        rival: float = math.inf,
        sources: Sequence[VectorSource] = (),
        afresh: bool = False,
        is_noisy: bool = False,
    ) -> None:
        self.archive, self.options, self.patience = archive, options, Patience(rival)
        self.rows: list[int] = []
        self.centre: int | None = None
        self._region, self._opening = TrustRegion(radius), Opening(archive)
        self._fits, self._afresh = Fits(archive, options.fit, sources), afresh
        self._smoothing, self._basis = Smoothing(), Basis.NONE
        self._n_steps = self._probes_since_step = 0
        self._check_coverage, self.is_noisy = False, is_noisy
        self._batches = Batches()

    @property
    def is_opening(self) -> bool:
        if self.centre is None or self._n_steps:
            return False
        axes = self.archive.numeric_axes(self.archive.points[self.centre])
        return bool(self._opening.open_axes(axes, set()))

    @property
    def pattern(self) -> Pattern | None:
        """Of a sparse Jacobian at the centre."""
        fitting = (
            self.centre is not None and self._opening.layout == self.archive.layout[self.centre]
        )
        return self._opening.sparse_pattern if fitting and not self._fits.sources else None

    def adopt(self, row: int) -> None:
        """Make ``row`` the centre if it is the best that the model can use.

        Only the best of all trials draws a descent into another branch.
        """
        archive, centre, usual = self.archive, self.centre, self.archive.usual_layout[row]
        self.rows.append(row)

        def key(own: int) -> tuple[bool, float, float]:
            return bool(usual and archive.layout[own] != usual), *archive.standing(own)

        allowed = (
            centre is None or archive.gain[row] or archive.branch[row] == archive.branch[centre]
        )
        if archive.inside[row] and allowed and (centre is None or key(row) < key(centre)):
            self.centre = row

    def move_to(self, row: int) -> None:
        """To a better trial of another proposer, where less is known than here."""
        assert self.centre is not None
        offset = np.nan_to_num(self.archive.points[row] - self.archive.points[self.centre])
        reach = min(float(lengths(offset)) / 2, self.options.radius)
        self._region.radius, self.patience = max(self._region.radius, reach), Patience()
        self.adopt(row)

    def allow_for_noise(self) -> None:
        """The region has shrunk to fit the noise of bare values, so it starts anew."""
        self._region, self.is_noisy = TrustRegion(self.options.radius), True
        self._smoothing = self._smoothing._replace(noise=CLEAR_NOISE)
        self._fits = Fits(self.archive, self.options.fit, self._fits.sources)

    def observe(self, row: int) -> None:
        archive, note, previous = self.archive, self.archive.notes[row], self.centre
        modelled = len(archive.modelled(np.array([row]), row + 1)) > 0
        if previous is not None and (note.basis or self._fits.sources) and not note.beside:
            self._fits.hand_on(self._plan(row))
        self.adopt(row)
        self._smoothing = Smoothing.from_levels(note.smoothing) or self._smoothing
        self._basis = note.basis or self._basis
        if note.axis:
            self._opening.observe(row, modelled)
            self._probes_since_step += 1
            self._batches.observe_probe(modelled)
            if (pattern := self.pattern) is not None and not self._n_steps:
                # Each entry feels only its own part of a step.
                ratio = len(pattern.axes) / pattern.breadth()
                self._region.radius = self.options.radius * ratio**0.5
        if note.axis or previous is None or self.centre is None:
            return
        self.patience.observe(note, archive.standing(self.centre))
        if note.origin == Origin.STEP:
            self._observe_step(row, previous)
        elif note.radius and not note.beside:
            self._check_coverage = False
            if self.pattern is not None:
                self._opening.refine(previous, row)
            radius = min(self._region.radius, note.radius)
            self._region.radius = radius if modelled else AFTER_FAILURE * radius

    def _observe_step(self, row: int, previous: int) -> None:
        archive, region, pattern = self.archive, self._region, self.pattern
        self._n_steps, self._probes_since_step = self._n_steps + 1, 0
        start = archive.row_of.get(archive.notes[row].anchor - 1, previous)
        unknowns = archive.cube.dimension
        if pattern:  # a model that batches renew has nothing to catch up on
            unknowns = 1 if pattern.is_large else pattern.breadth()
        region.observe_step(archive, row, start, start == previous, unknowns)
        if pattern and pattern.is_large:
            self._batches.observe_step(region.step_failed, pattern.batch_size())
        else:
            self._check_coverage = region.step_failed

    def _plan(self, count: int) -> Plan:
        assert self.centre is not None
        since = self.rows[0] if self._afresh else 0
        plan = Plan(
            since,
            count,
            self.centre,
            self._region.radius,
            self._smoothing,
            self._basis,
            self.is_noisy,
        )
        if (pattern := self.pattern) is None:
            return plan
        masks, noisy = pattern.weights(), self.is_noisy or pattern.is_noisy
        size = pattern.window_size(self._batches.has_renewed)
        return replace(plan, masks=masks, size=size, is_noisy=noisy)

    def propose(self, context: Context, turn: int) -> Iterator[Candidate]:
        """Probes or steps; nothing once the descent has converged or stopped paying."""
        if self.centre is None:
            return
        origin = self.archive.points[self.centre]
        axes = self.archive.numeric_axes(origin)
        is_misled = self.pattern is not None and self._region.radius < CREEPING
        if not len(axes) or self.patience.is_spent(0 if is_misled else len(axes)):
            return
        yield from self._first_probes(self.centre, axes, context, turn)
        if (model := self._fits.model(self._plan(len(self.archive)))) is not None:
            yield from self._steps(model, context)
        if len(context.pending) and not self._n_steps:  # the probes are still running
            yield self._opening.of_all(self.centre, axes, self._region.radius, context.rng)

    def _first_probes(
        self, centre: int, axes: Array, context: Context, turn: int
    ) -> Iterator[Candidate]:
        """Of the directions that no trial or source has measured."""
        opening, pending, rng = self._opening, context.pending, context.rng
        length = self.options.probe_length(
            self._region.radius, self.archive.vectors[centre] is not None
        )
        if (pattern := self.pattern) is not None:
            if not (pattern.is_measured or self._n_steps):
                group = pattern.group(rng)
                yield opening.of_group(centre, group, length * pattern.shortening(len(group)), rng)
            elif self._batches.left > len(pending):
                yield opening.of_all(centre, axes, BATCH_PROBE * self._region.radius, rng)
            return
        if opening.wants_repeat and not any(note.axis and note.radius for note in pending.notes):
            yield opening.repeat(centre, axes, rng)
        running = {note.axis - 1 for note in pending.notes if note.descent == turn}
        open_axes = opening.open_axes(axes, running)
        if sources := self._fits.sources:
            model = self._fits.model(self._plan(len(self.archive)))
            if model is None and not len(pending):  # the signs of losses show only in a change
                yield opening.of_group(centre, axes, length / len(axes) ** 0.5, rng)
            if model is None or model.trend is None or model.trend.explained > EXPLAINED:
                known = np.concatenate([source.axes for source in sources])
                open_axes = [axis for axis in open_axes if axis not in known]
        elif open_axes and self._steps_first(centre, len(open_axes)):
            return
        for axis in open_axes[pending.unknown :]:
            yield from opening.along(centre, axes, axis, length)

    def _steps_first(self, centre: int, n_open: int) -> bool:
        """Whether to step although some directions have not been probed."""
        paying = self._n_steps > 0 and not self._region.step_failed and not self._probes_since_step
        if self._opening.attempts:
            batch_done = self._probes_since_step >= self._opening.batch_size(centre)
            return n_open > FEW_LEFT and (paying or batch_done)
        if paying or self._afresh:
            return paying
        window = self._fits.window(self._plan(len(self.archive)))  # earlier trials may be enough
        if len(window.rows) < len(window.axes):
            return False
        stretch, radius = self._fits.stretch(window.axes), self._region.radius
        coverage = probes.least_covered(self.archive, window, stretch, radius)[0]
        return not self._n_steps or coverage > COVERAGE

    def _steps(self, model: LocalModel, context: Context) -> Iterator[Candidate]:
        """After a failed step, or if none promises anything, first mend the model's coverage."""
        note, alone = self._note(model), not len(context.pending)
        step_within = partial(self._step, model, note, self._wall(model.window))
        level = self.archive.values[model.window.centre, 0]
        resolution = max(math.ulp(level), 1e-14 * note.remaining)
        violated = self.archive.violation[model.window.centre] > 0
        # The first miss of a source is better mended by the step that it caused.
        check = self._check_coverage and not (self._fits.sources and self._n_steps < 2)
        radii = self._region.radius * RETREATS
        for radius in radii[radii > SMALLEST_RADIUS].tolist():
            if check and alone and (probe := self._probe(model, radius, context.rng)) is not None:
                yield Candidate(probe, replace(note, origin=Origin.PROBE, radius=radius), bold=True)
            lead, check = step_within(radius), True
            if lead.note.expected > resolution or (violated and lead.note.length):
                yield lead if alone else beside(lead, model, step_within, context)

    def _note(self, model: LocalModel) -> Note:
        note = Note(
            Origin.STEP,
            model.basis,
            anchor=int(self.archive.numbers[model.window.centre]) + 1,
            remaining=model.remaining(),
            noise=model.noise(),
            smoothing=tuple(model.regression.smoothing),
        )
        if (trend := model.trend) is None:
            return note
        return note.with_weights(np.array(trend.keys), trend.weights / max(trend.weights.sum(), 1))

    def _step(self, model: LocalModel, note: Note, wall: Wall | None, radius: float) -> Candidate:
        window = model.window
        point = best_point(model, self.archive.cube, radius, self.options.damping, wall)
        before, after = model.predict(np.array([window.origin, point])[:, window.axes])[0]
        length = float(lengths(model.regression.stretch((point - window.origin)[window.axes])))
        expected = max(model.unit * float(before - after), 0.0)
        return Candidate(
            point, replace(note, radius=radius, length=length, expected=expected), True
        )

    def _probe(self, model: LocalModel, radius: float, rng: np.random.Generator) -> Array | None:
        if (pattern := self.pattern) is not None:
            # Each entry gets an equation, or else a sharper pattern.
            return probes.scattered(model.window.origin, pattern.group(rng), radius / 2, rng)
        lacks_curvature = not model.n_components and is_short(len(self.archive))
        wanted = COVERAGE_FOR_VALUES if lacks_curvature else COVERAGE
        wanted = COVERAGE_IN_NOISE if self._region.within_noise else wanted
        return probes.covering_probe(self.archive, model, radius, wanted)

    def _wall(self, window: Window) -> Wall | None:
        """While failures keep coming, the plane that separates them from the successes."""
        archive = self.archive
        if not archive.n_failed or archive.failed[self.rows[-WALL_MEMORY:]].sum() < 2:
            return None
        rows = np.arange(max(len(archive) - RECENT_TRIALS, 0), len(archive))
        offsets = np.nan_to_num((archive.points[rows] - window.origin)[:, window.axes])
        return nearby_wall(offsets, archive.failed[rows], WALL_TRIALS)
