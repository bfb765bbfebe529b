"""Which parameters a point would be asked for, as far as trials have shown."""

import numpy as np

from optuna_janus.data.arrays import Array


class Conditions:
    """A conditional parameter has one switch: the axis that best tells where it was present.

    At a new point it is as in the trial with the nearest value of that switch. The switch may be
    absent itself, which covers nested conditions.
    """

    def __init__(self, points: Array) -> None:
        absent, keys = np.isnan(points), np.nan_to_num(points, nan=-1.0)
        self._rules: list[tuple[int, int, Array, Array]] = []
        conditional = np.flatnonzero(absent.any(axis=0) & ~absent.all(axis=0)).tolist()
        if not conditional or points.shape[1] < 2:
            return
        order = np.argsort(keys, axis=0, kind="stable")
        ordered = np.take_along_axis(keys, order, axis=0)
        for axis in conditional:
            flips = np.diff(absent[order, axis], axis=0)
            # A flip between equal values refutes the switch; other flips only complicate it.
            costs = (flips * np.where(np.diff(ordered, axis=0) == 0, len(points), 1)).sum(axis=0)
            twins = (absent == absent[:, [axis]]).all(axis=0)
            switch = int(np.where(twins, np.inf, costs + absent.any(axis=0) / 2).argmin())
            self._rules.append((axis, switch, ordered[:, switch], absent[order[:, switch], axis]))
        self._rules.sort(key=lambda rule: rule[3].sum())  # a switch before what it switches

    def mask(self, points: Array) -> Array:
        """``points`` with NaN for the parameters that they would lack."""
        points = points.copy()
        for axis, switch, values, absent in self._rules:
            keys = np.nan_to_num(points[:, switch], nan=-1.0)
            points[absent[np.searchsorted((values[1:] + values[:-1]) / 2, keys)], axis] = np.nan
        return points
