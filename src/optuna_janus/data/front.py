"""Pareto fronts of minimised objectives. Nothing here is exponential in their number."""

import numpy as np

from optuna_janus.data.arrays import TINY, Array


def margins(values: Array, front: Array) -> Array:
    """By how much each row of ``values`` beats each of ``front`` in its best objective."""
    margin = front[:, 0] - values[:, 0, None]
    for column in range(1, values.shape[1]):
        np.maximum(margin, front[:, column] - values[:, column, None], out=margin)
    return margin


def protrusion(values: Array, front: Array) -> Array:
    """How far each row sticks out of the front (additive epsilon); at most 0 if dominated."""
    return margins(values, front).min(axis=1)


class Front:
    """The non-dominated feasible rows so far; while none is feasible, the least infeasible one."""

    def __init__(self, n_objectives: int) -> None:
        self.rows = np.empty(0, int)
        self._columns = np.empty((n_objectives, 0))
        self.violation = np.inf
        self._worst = np.full(n_objectives, -np.inf)

    @property
    def values(self) -> Array:
        return self._columns.T

    def add(self, row: int, values: Array, violation: float) -> bool:
        """Returns whether the row joined the front."""
        self._worst = np.maximum(self._worst, values)
        column = values[:, None]
        if violation > self.violation:
            return False
        if violation < self.violation:
            kept = np.zeros(len(self.rows), bool)
        elif (self._columns <= column).all(axis=0).any():
            return False
        else:
            kept = np.asarray((self._columns < column).any(axis=0))
        self.violation = violation
        self.rows = np.append(self.rows[kept], row)
        self._columns = np.concatenate([self._columns.compress(kept, axis=1), column], axis=1)
        return True

    def gain_by(self, row: int, values: Array, violation: float) -> float:
        """Adds the row. Returns how far it sticks out of a feasible front, as a share of it."""
        before, was_feasible = self.values, self.violation == 0
        if not (self.add(row, values, violation) and was_feasible):
            return 0.0
        return min(float(((before - values) / self.spans()).max(axis=1).min()), 1.0)

    def spans(self) -> Array:
        """The objectives' ranges on the front, or over all rows where the front has no extent."""
        best = self._columns.min(axis=1)
        spans, overall = self._columns.max(axis=1) - best, self._worst - best
        spans = np.where((spans > 1e-9 * overall) & (len(self.rows) > 2), spans, overall)
        return np.where(spans > TINY, spans, np.abs(best) + (best == 0))
