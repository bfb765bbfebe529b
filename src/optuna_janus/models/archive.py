"""Finished trials as arrays, and the trials that are still running."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from optuna_janus.models.arrays import Array
from optuna_janus.models.cube import Cube
from optuna_janus.models.note import Note

NO_VECTOR = 0
RECENT_VECTORS = 12


class Vector(NamedTuple):
    """Residuals (signed) or component losses."""

    entries: Array
    signed: bool


@dataclass(frozen=True)
class Pending:
    """Other running trials: the points that are known, and how many earlier ones are not yet.

    ``racing`` says that some trial's point is not stored yet. Of two processes that propose at
    once, at least one sees the other's point or this flag.
    """

    points: Array
    unknown: int = 0
    notes: list[Note] = field(default_factory=list)
    racing: bool = False

    def __len__(self) -> int:
        return len(self.points) + self.unknown


class Archive:
    """One row per finished trial, in the order of arrival; every objective is minimised.

    The arrays have spare rows beyond ``len(archive)``. Rows never change, so a model of the
    first n rows is the same whenever it is fitted: that is what makes replay exact.
    """

    _ARRAYS = (
        "points", "values", "constraints", "violation", "usable", "inside", "failed",
        "numbers", "radius", "branch", "layout", "usual_layout",
    )  # fmt: skip

    def __init__(self, cube: Cube, n_objectives: int, n_constraints: int = 0) -> None:
        self.cube = cube
        self.points = np.zeros((1, cube.dimension))
        self.values = np.zeros((1, n_objectives))
        self.constraints = np.zeros((1, n_constraints))  # NaN where one was not recorded
        self.violation = np.zeros(1)
        self.usable = np.zeros(1, bool)  # complete, finite, and of the present objective
        self.inside = np.zeros(1, bool)  # usable, and within the present ranges
        self.failed = np.zeros(1, bool)  # crashed, pruned or not finite
        self.numbers = np.zeros(1, int)
        self.radius = np.zeros(1)  # of the trust region, for the trials that had one
        self.branch = np.zeros(1, int)  # equal for rows with the same categories
        self.layout = np.zeros(1, int)  # equal for vectors of the same kind and length
        self.usual_layout = np.zeros(1, int)  # the layout that prevailed when the row arrived
        self.vectors: list[Vector | None] = []
        self.notes: list[Note] = []
        self.n_usable = self.n_failed = 0
        self._branches: dict[bytes, int] = {}
        self._layouts: dict[tuple[bool, int], int] = {}
        self._recent_layouts: deque[int] = deque(maxlen=RECENT_VECTORS)
        self._taken: set[bytes] = set()
        self._absences: dict[bytes, Array] = {}

    def __len__(self) -> int:
        return len(self.notes)

    def append(
        self,
        number: int,
        raw: Array,
        values: Array | None,
        *,
        constraints: Array,
        vector: Vector | None,
        note: Note,
        outdated: bool = False,
    ) -> None:
        """Add a trial. ``values`` is None if it failed; an outdated one had other parameters."""
        row = len(self)
        if row == len(self.points):
            for name in self._ARRAYS:
                array = getattr(self, name)
                setattr(self, name, np.concatenate([array, np.zeros_like(array)]))
        self.points[row] = point = self.cube.encode(raw)
        self.values[row] = np.inf if values is None else values
        self.failed[row] = values is None
        self.usable[row] = usable = values is not None and not outdated
        self.inside[row] = usable and not (np.abs(point - 0.5) > 0.5 + 1e-12).any()
        if len(constraints):
            self.constraints[row] = constraints
            self.violation[row] = np.fmax(constraints, 0).sum()
        self.numbers[row], self.branch[row] = number, self.branch_of(point)
        self.radius[row] = note.radius or np.inf
        self.n_usable += usable
        self.n_failed += values is None
        self._add_vector(row, vector if usable else None)
        self.notes.append(note)
        if not outdated:
            self._taken.add(self._key(raw))
        if usable:
            absent = np.isnan(raw)
            self._absences.setdefault(absent.tobytes(), absent)

    def _add_vector(self, row: int, vector: Vector | None) -> None:
        self.vectors.append(vector)
        if vector is not None:
            kind = (vector.signed, len(vector.entries))
            self.layout[row] = self._layouts.setdefault(kind, len(self._layouts) + 1)
        if self.usable[row]:
            self._recent_layouts.appendleft(int(self.layout[row]))
        counts = Counter(filter(None, self._recent_layouts))
        usual = max(counts, key=counts.__getitem__, default=NO_VECTOR)
        if 3 * counts[usual] >= len(self._recent_layouts):
            self.usual_layout[row] = usual

    def branch_of(self, point: Array) -> int:
        return self._branches.setdefault(
            point[self.cube.categorical].tobytes(), len(self._branches)
        )

    def modelled(self, rows: Array, count: int) -> Array:
        """Those of ``rows`` that a model of the first ``count`` rows can be fitted to."""
        usual = self.usual_layout[count - 1]
        rows = rows[self.usable[rows]]
        return rows if usual == NO_VECTOR else rows[self.layout[rows] == usual]

    def is_signed(self, row: int) -> bool:
        return (vector := self.vectors[row]) is not None and vector.signed

    def entries(self, rows: Array) -> Array:
        """The vectors of rows that share a layout."""
        return np.array([vector.entries for row in rows.tolist() if (vector := self.vectors[row])])

    def components(self, rows: Array) -> Array:
        """s, one row each: the residuals, or the roots of the losses."""
        entries = np.clip(self.entries(rows), -1e140, 1e140)
        return entries if self.is_signed(int(rows[0])) else np.sqrt(entries)

    def standing(self, row: int) -> tuple[float, float]:
        """Sort key for one objective: less violation first, then the lower value."""
        if not self.inside[row]:
            return np.inf, np.inf
        return float(self.violation[row]), float(self.values[row, 0])

    def best(self, rows: Array) -> int | None:
        rows = rows[self.inside[rows]]
        if not len(rows):
            return None
        if self.constraints.shape[1]:
            rows = rows[self.violation[rows] == self.violation[rows].min()]
        return int(rows[self.values[rows, 0].argmin()])

    def _key(self, raw: Array) -> bytes:
        return (self.cube.on_grid(raw) + 0.0).tobytes()  # + 0.0 turns -0.0 into 0.0

    def is_new(self, point: Array, pending: Pending | None = None) -> bool:
        """Whether no finished or running trial has this point, conditional parameters aside."""
        return self.is_new_raw(self.cube.decode(point), pending)

    def is_new_raw(self, raw: Array, pending: Pending | None) -> bool:
        if self._key(raw) in self._taken:
            return False
        for absent in self._absences.values():
            if absent.any() and self._key(np.where(absent, np.nan, raw)) in self._taken:
                return False
        if pending is None or not len(pending.points):
            return True
        return bool((np.abs(pending.points - self.cube.encode(raw)) > 1e-15).any(axis=1).all())

    def is_whole(self, point: Array) -> bool:
        """Whether a running trial has as many parameters as finished trials do."""
        absent = np.isnan(point)
        return not absent.any() or absent.tobytes() in self._absences

    def is_exhausted(self) -> bool:
        return len(self._taken) >= self.cube.size() and self.n_usable > 0
