"""The finished trials of one regime, as arrays."""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from optuna_janus.data.arrays import TINY, Array
from optuna_janus.data.cube import SAME_POINT, Cube, cell_around
from optuna_janus.data.front import Front
from optuna_janus.data.note import NO_NOTE, Basis, Note, Origin
from optuna_janus.data.outcome import Declaration, Outcome, Vector

NO_VECTOR = 0
RECENT_VECTORS = 12  # the usual layout is that of at least a third of so many trials
RECENT_TRIALS = 60  # that a gain is measured against
GAIN_POWER = 0.3  # so that steady small gains count against a rare large one
LARGEST_ROOT = 1e140  # its square is still finite

Standing = tuple[float, float]
WORST: Standing = (np.inf, np.inf)


class Archive:
    """One row per finished trial, in the order of arrival; every objective is minimised.

    The arrays have spare rows beyond ``len(archive)``. Rows never change, so a model of the
    first n rows is the same whenever it is fitted: that is what makes replay exact.
    """

    def __init__(self, cube: Cube, n_objectives: int = 1, n_constraints: int = 0) -> None:
        self.cube, self.front = cube, Front(n_objectives)
        self.points = np.zeros((1, cube.dimension))  # NaN where a parameter is absent
        self.cells = np.zeros((1, 2, cube.dimension))  # the points that would repeat the trial
        self.values = np.zeros((1, n_objectives))
        self.constraints = np.zeros((1, n_constraints))  # NaN where one was not recorded
        self.violation = np.zeros(1)
        self.failed = np.zeros(1, bool)
        self.usable = np.zeros(1, bool)  # has values, if only estimated ones
        self.complete = np.zeros(1, bool)
        self.inside = np.zeros(1, bool)  # complete, and within the present ranges
        self.numbers = np.zeros(1, int)
        self.radius = np.zeros(1)  # of the trust region, for the trials that had one
        self.gain = np.zeros(1)  # how far the row moved the front, from 0 to 1
        self.branch = np.zeros(1, int)  # equal for rows with the same categories and parameters
        self.layout = np.zeros(1, int)  # equal for vectors whose entries mean the same
        self.usual_layout = np.zeros(1, int)  # the layout that prevailed when the row arrived
        self._arrays = [name for name, a in vars(self).items() if isinstance(a, np.ndarray)]
        self.vectors: list[Vector | None] = []
        self.notes: list[Note] = []
        self.checks: list[int] = []  # the rows that repeat an earlier trial on purpose
        self.basis: list[Basis] = []  # of the latest model when the row arrived
        self.row_of: dict[int, int] = {}  # by trial number
        self.n_usable = self.n_failed = 0
        self._leaders: list[int | None] = [None]
        self._branches: dict[bytes, int] = {}
        self._layouts: dict[object, int] = {}
        self._recent_layouts: deque[int] = deque(maxlen=RECENT_VECTORS)

    def __len__(self) -> int:
        return len(self.notes)

    def append(
        self,
        point: Array,
        values: Array | Sequence[float] | None,
        *,
        outcome: Outcome = Outcome.COMPLETE,
        constraints: Array | Sequence[float] = (),
        vector: Vector | None = None,
        note: Note = NO_NOTE,
        number: int | None = None,
        cell: Array | None = None,
    ) -> None:
        """Add a trial; one without ``values`` has failed."""
        row = len(self)
        if row == len(self.points):
            for name in self._arrays:
                array = getattr(self, name)
                setattr(self, name, np.concatenate([array, np.zeros_like(array)]))
        self.points[row], self.cells[row] = point, cell_around(point) if cell is None else cell
        self.values[row] = np.inf if values is None else values
        self.failed[row], self.usable[row] = values is None, values is not None
        self.complete[row] = complete = values is not None and outcome == Outcome.COMPLETE
        self.inside[row] = complete and not (np.abs(point - 0.5) > 0.5 + SAME_POINT).any()
        if len(constraints):
            self.constraints[row] = constraints
            self.violation[row] = np.fmax(constraints, 0).sum()
        self.numbers[row] = number = row if number is None else number
        self.row_of[number], self.branch[row] = row, self.branch_of(point)
        self.radius[row] = note.radius or np.inf
        self.n_usable += values is not None
        self.n_failed += values is None
        self.notes.append(note)
        if note.origin == Origin.CHECK:
            self.checks.append(row)
        self.basis.append(note.basis or (self.basis[-1] if row else Basis.NONE))
        self._add_vector(row, None if values is None else vector)
        self._add_to_front(row)

    def _add_vector(self, row: int, vector: Vector | None) -> None:
        self.vectors.append(vector)
        if vector is not None:
            self.layout[row] = self._layouts.setdefault(vector.layout, len(self._layouts) + 1)
        if self.complete[row]:
            self._recent_layouts.appendleft(int(self.layout[row]))
        counts = Counter(filter(None, self._recent_layouts))
        usual = max(counts, key=counts.__getitem__, default=NO_VECTOR)
        if 3 * counts[usual] >= len(self._recent_layouts):
            self.usual_layout[row] = usual

    def _add_to_front(self, row: int) -> None:
        leader = self._leaders[-1]
        leads = self.standing(row) < self.standing(leader)
        self._leaders.append(row if leads else leader)
        if self.values.shape[1] > 1 and self.inside[row]:
            gain = self.front.gain_by(row, self.values[row], float(self.violation[row]))
            self.gain[row] = gain**GAIN_POWER
        elif leads:
            self.front.add(row, self.values[row], float(self.violation[row]))
            self.gain[row] = self._gain_on(leader, row)

    def _gain_on(self, leader: int | None, row: int) -> float:
        """Against the gap to the trials that were nearly as good, so that no unit matters."""
        if leader is None or self.violation[leader] > 0:
            return 1.0
        recent = slice(max(row - RECENT_TRIALS, 0), row)
        rivals = np.sort(
            self.values[recent, 0][self.usable[recent] & (self.violation[recent] == 0)]
        )
        best, value = self.values[leader, 0], self.values[row, 0]
        rival = max(rivals[len(rivals) // 4], best) if len(rivals) else best
        return max(float((best - value) / (rival - value)) ** GAIN_POWER, TINY)

    def branch_of(self, point: Array) -> int:
        key = point[self.cube.categorical].tobytes() + np.isnan(point).tobytes()
        return self._branches.setdefault(key, len(self._branches))

    def numeric_axes(self, point: Array) -> Array:
        return self.cube.numeric[~np.isnan(point[self.cube.numeric])]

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

    def declaration(self, row: int) -> Declaration | None:
        return None if (vector := self.vectors[row]) is None else vector.declared

    def sigmas(self, rows: Array) -> Array:
        """Of rows that share a layout with a declared loss."""
        return np.array([own.sigmas for row in rows.tolist() if (own := self.declaration(row))])

    def components(self, rows: Array) -> Array:
        """s, one row each: the residuals, or the roots of the losses."""
        entries = np.clip(self.entries(rows), -LARGEST_ROOT, LARGEST_ROOT)
        return entries if self.is_signed(int(rows[0])) else np.sqrt(entries)

    def standing(self, row: int | None) -> Standing:
        """Sort key for the first objective: less violation first, then the lower value."""
        if row is None or not self.inside[row]:
            return WORST
        return float(self.violation[row]), float(self.values[row, 0])

    def leader(self, count: int | None = None) -> int | None:
        """The best of the first ``count`` rows, or of all."""
        return self._leaders[-1 if count is None else count]

    def best(self, rows: Array) -> int | None:
        rows = rows[self.inside[rows]]
        if not len(rows):
            return None
        return int(rows[np.lexsort((self.values[rows, 0], self.violation[rows]))[0]])
