"""Which parameters a choice of categories switches off, as far as trials have shown."""

import numpy as np

from optuna_janus.models.arrays import Array
from optuna_janus.models.cube import Cube


class Conditions:
    def __init__(self, cube: Cube) -> None:
        self._cube = cube
        self._axes = np.flatnonzero(cube.categorical).tolist()
        shapes = [(int(cube.levels[axis]), cube.dimension) for axis in self._axes]
        self._present = [np.zeros(shape, bool) for shape in shapes]
        self._absent = [np.zeros(shape, bool) for shape in shapes]

    def learn(self, points: Array, known: Array | np.bool_ | bool = True) -> None:
        """``known`` marks the axes that these trials could have had at all."""
        missing = np.isnan(points)
        for axis, present, absent in zip(self._axes, self._present, self._absent, strict=True):
            rows = ~missing[:, axis]
            choices = (points[rows, axis] * len(present)).astype(int)
            np.logical_or.at(present, choices, ~missing[rows])
            np.logical_or.at(absent, choices, missing[rows] & known)

    def mask(self, points: Array) -> Array:
        """``points`` with NaN for the parameters that their categories have never had."""
        for axis, present, absent in zip(self._axes, self._present, self._absent, strict=True):
            off = absent & ~present
            if off.any():
                choices = np.nan_to_num(points[:, axis] * len(off)).astype(int)
                points = np.where(off[choices] & ~np.isnan(points[:, axis, None]), np.nan, points)
        return points

    def untried(self) -> list[tuple[int, float]]:
        """The axis and coordinate of each choice that no trial has had."""
        return [
            (axis, coordinate)
            for axis, present in zip(self._axes, self._present, strict=True)
            for coordinate in self._cube.axis_values(axis)[~present[:, axis]].tolist()
        ]
