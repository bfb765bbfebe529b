"""A descent's first probes: one per direction, or of groups once they show a sparse Jacobian."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, lengths, unit_rows
from optuna_janus.data.note import Note, Origin
from optuna_janus.models.noisy_sparsity import NoisyPattern, may_hide_sparsity
from optuna_janus.models.sparsity import (
    LEAST_PARAMETERS,
    MOST_SLOPES,
    Pattern,
    Rounding,
    has_changed,
)
from optuna_janus.search.descent.probes import scattered
from optuna_janus.search.proposer import Candidate

ATTEMPTS = 3  # per direction: either side, then closer
CLOSER, LONGER = 0.3, 10.0  # after two failures; after no response, as of rounded output
SINGLES = 3  # always come first, since they can show sparsity
AFTER_FAILED_GROUPS, RECOVERY = 0.3, 0.85  # on the length of group probes, and on its logarithm
# Of losses, group probes are shortened until nearly all roots change by less than this share.
NEARLY_ALL, SIGN_CHANGE, SHORTEST = 0.95, 0.1, 1e-3
REPEAT = 1e-9  # the length of a probe for noise, which a cache of results would not answer
LEAST_NOISE = 1e-5  # of a probe's effect
MANY_AXES = 100  # with more, probes move all parameters at once
BATCH_BOUNDS = (20, 100)  # probes between steps, so that a short study still takes some


class Opening:
    """``pattern`` is what the probes have shown about the vectors of one ``layout``."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self.layout = archive, 0
        self.pattern: Pattern | None = None
        self.attempts: Counter[int] = Counter()
        self.wants_repeat = False
        self._caution = self._for_signs = 1.0  # factors on the length of group probes
        self._first_changes: list[Array] = []
        self._measured: set[int] = set()
        self._rounding = Rounding()
        self._still: set[int] = set()

    def observe(self, row: int, is_modelled: bool) -> None:
        archive, note = self.archive, self.archive.notes[row]
        axis, start = note.axis - 1, archive.row_of.get(note.anchor - 1, row)
        self.attempts[axis] += 1
        self.wants_repeat &= not note.radius
        still = start != row and archive.values[row, 0] == archive.values[start, 0]
        if still and axis not in self._still:
            self._still.add(axis)
        elif is_modelled or self.attempts[axis] >= ATTEMPTS:
            self._measured.add(axis)
        layout, same_branch = archive.layout[row], archive.branch[row] == archive.branch[start]
        if (
            start != row
            and same_branch
            and layout == archive.layout[start] == (self.layout or layout) != 0
        ):
            before, after = archive.entries(np.array([start, row]))
            axes, self.layout = archive.numeric_axes(archive.points[row]), layout
            self.pattern = self.pattern or Pattern(len(before), axes, archive.is_signed(row))
            self._learn(archive.points[row] - archive.points[start], before, after, note.radius > 0)
        elif (pattern := self.sparse_pattern) and archive.failed[row - 1] and archive.failed[row]:
            least = AFTER_FAILED_GROUPS if pattern.is_noisy else 0  # a lone failure is a crash
            self._caution = max(self._caution * AFTER_FAILED_GROUPS, least)

    def refine(self, start: int, row: int) -> None:
        """By a probe between the steps."""
        archive, pattern = self.archive, self.sparse_pattern
        alike = archive.layout[row] == self.layout and archive.branch[row] == archive.branch[start]
        if pattern and alike:
            offset = archive.points[row] - archive.points[start]
            pattern.refine(offset, *archive.entries(np.array([start, row])))

    def _learn(self, offset: Array, before: Array, after: Array, is_repeat: bool) -> None:
        assert self.pattern is not None
        pattern, self._caution = self.pattern, self._caution**RECOVERY
        if is_repeat:
            effect = min(map(lengths, self._first_changes), default=np.inf)
            if lengths(after - before) > LEAST_NOISE * effect:
                self.pattern = NoisyPattern(after - before, pattern.axes, pattern.signed)
            return
        pattern.observe(offset, before, after)
        if not pattern.is_noisy and pattern.seems_sparse:
            # An entry that follows an integer says nothing of shorter probes.
            on_grid = (self.archive.cube.discrete & (offset != 0))[pattern.axes]
            changed = has_changed(before, after) & ~pattern.possible[:, on_grid].any(axis=1)
            if not pattern.signed:
                self._keep_signs(before[changed], after[changed])
            if pattern.n_probes > SINGLES:
                self._look_for_rounding(pattern, np.flatnonzero(changed), before, after)
        if len(self._first_changes) < SINGLES:
            self._first_changes.append(after - before)
            self.wants_repeat = (
                len(self._first_changes) == SINGLES
                and len(pattern.axes) >= LEAST_PARAMETERS
                and pattern.possible.size <= MOST_SLOPES
                and not pattern.seems_sparse
                and may_hide_sparsity(np.array(self._first_changes))
            )

    def _keep_signs(self, before: Array, after: Array) -> None:
        """The opening has no trial to spare, so a root that changes sign in it goes unnoticed."""
        changes = np.abs(np.sqrt(after[before > 0] / before[before > 0]) - 1)
        if len(changes):
            factor = SIGN_CHANGE / (np.quantile(changes, NEARLY_ALL) + TINY)
            self._for_signs = min(max(self._for_signs * factor, SHORTEST), 1)

    def _look_for_rounding(
        self, pattern: Pattern, changed: Array, before: Array, after: Array
    ) -> None:
        """Coarse rounding counts as noise."""
        self._rounding.observe(changed, after[changed])
        if self._rounding.is_coarse and len(changed):
            noise = np.abs(after - before)[changed].min() / 6**0.5  # of two rounded numbers
            self.pattern = NoisyPattern(np.full(len(after), noise), pattern.axes, pattern.signed)
            self._for_signs = 1.0

    @property
    def sparse_pattern(self) -> Pattern | None:
        return self.pattern if self.pattern is not None and self.pattern.is_useful else None

    def open_axes(self, axes: Array, running: set[int]) -> list[int]:
        pattern = self.pattern
        if pattern and pattern.seems_sparse and pattern.is_measured and not pattern.is_too_large:
            return []
        return [axis for axis in axes.tolist() if axis not in self._measured | running]

    def batch_size(self, centre: int) -> int:
        """Of many probes, before steps: m residuals can all be cancelled in m directions."""
        vector, (least, most) = self.archive.vectors[centre], BATCH_BOUNDS
        return most if vector is None else min(max(len(vector.entries), least), most)

    def _candidate(self, centre: int, point: Array, axis: int) -> Candidate:
        anchor = int(self.archive.numbers[centre]) + 1
        return Candidate(point, Note(Origin.PROBE, anchor=anchor, axis=axis + 1), bold=True)

    def along(self, centre: int, axes: Array, axis: int, length: float) -> Iterator[Candidate]:
        """Either side of the centre; one that a bound cuts short comes last."""
        archive, cube, attempts = self.archive, self.archive.cube, self.attempts[axis]
        origin = archive.points[centre]
        if archive.vectors[centre] is not None and not archive.is_signed(centre):
            length /= 2  # so that few of the hidden signs change
        length *= LONGER if axis in self._still else CLOSER if attempts > 1 else 1
        length = max(min(length, 1 / 2), cube.spacing(origin)[axis])
        direction = np.zeros(cube.dimension)
        direction[axis] = 1
        if len(axes) > MANY_AXES and len(self.attempts) >= SINGLES and not cube.discrete[axis]:
            # A few axes would soon hit their bounds. These orthogonal waves move all parameters.
            axes = axes[~cube.discrete[axes]]
            phases = np.pi * (np.arange(len(axes)) + 0.5) * np.searchsorted(axes, axis) / len(axes)
            signs = np.random.default_rng(0).choice([-1, 1], len(axes))
            direction[axes] = unit_rows(np.cos(phases) * signs)
        sides = origin + np.outer([1, -1], (-1) ** attempts * length * direction)
        points = cube.snap(sides)
        cut = np.nansum(np.abs(points - sides) * ~cube.discrete, axis=1) > 0
        for point in points[np.argsort(cut, kind="stable")]:
            yield self._candidate(centre, point, axis)

    def repeat(self, centre: int, axes: Array, rng: np.random.Generator) -> Candidate:
        """Shows whether the small changes in the first probes were noise."""
        point = scattered(self.archive.points[centre], axes, REPEAT, rng)
        candidate = self._candidate(centre, point, len(point))
        return replace(candidate, note=replace(candidate.note, radius=REPEAT), may_repeat=True)

    def of_all(
        self, centre: int, axes: Array, length: float, rng: np.random.Generator
    ) -> Candidate:
        """In a random direction, which says nothing of the pattern."""
        point = scattered(self.archive.points[centre], axes, length, rng)
        return Candidate(point, Note(Origin.PROBE, axis=len(point) + 1), bold=True)

    def of_group(
        self, centre: int, group: Array, length: float, rng: np.random.Generator
    ) -> Candidate:
        """Moves each of these parameters by about ``length``, away from a near bound."""
        point = self.archive.points[centre].copy()
        moves = self._caution * self._for_signs * length * rng.uniform(1 / 2, 1, len(group))
        moves = np.maximum(moves, self.archive.cube.spacing(point)[group])
        moves *= rng.choice([-1, 1], len(group))
        point[group] += np.where(np.abs(point[group] + moves - 0.5) > 0.5, -moves, moves)
        return self._candidate(centre, point, int(group[0]) if len(group) == 1 else len(point))
