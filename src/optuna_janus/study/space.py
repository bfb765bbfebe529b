"""The codec between Optuna's named parameters and points of the unit cube."""

import math
import zlib
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from optuna_janus.data.arrays import Array
from optuna_janus.data.cube import SAME_POINT, Cube, cell_around


def _axis(distribution: BaseDistribution) -> tuple[float, float, float, bool, bool]:
    if isinstance(distribution, CategoricalDistribution):
        return 0, len(distribution.choices) - 1, 1, False, True
    if isinstance(distribution, FloatDistribution | IntDistribution):
        return distribution.low, distribution.high, distribution.step or 0, distribution.log, False
    raise TypeError(f"Unsupported distribution {distribution!r}.")


def _raw_value(distribution: BaseDistribution, value: Any) -> float:
    if not isinstance(distribution, CategoricalDistribution):
        return float(value) if isinstance(value, Real) else math.nan
    try:
        return distribution.to_internal_repr(value)
    except ValueError:  # not one of the choices
        return math.nan


def _cube(distributions: Iterable[BaseDistribution]) -> Cube:
    low, high, step, log, categorical = np.reshape([*map(_axis, distributions)], (-1, 5)).T * 1.0
    return Cube(low.copy(), high.copy(), step.copy(), log > 0, categorical > 0)


def value_at(coordinate: float, distribution: BaseDistribution) -> Any:
    """The legal value nearest to a coordinate of this distribution's own range."""
    return distribution.to_external_repr(
        _cube([distribution]).decode(np.array([coordinate])).item()
    )


def cell_of(value: Any, distribution: BaseDistribution) -> Array:
    """The least, the own and the largest coordinate of a value, in this distribution's range."""
    if distribution.single():
        return np.array([-np.inf, 0.5, np.inf])
    cube = _cube([distribution])
    raw = _raw_value(distribution, value) + cube.step * np.array([[-0.5], [0], [0.5]])
    return cube.encode(raw)[:, 0] + np.array([-1, 0, 1]) * SAME_POINT


class Space:
    """The parameters that have more than one value, sorted by name.

    Where a range depends on other parameters, the coordinate is the share of each trial's own
    range, so every point of the cube can be evaluated. ``relative`` has those names, each with
    the most values that its range has had, or 0 if it is continuous.
    """

    def __init__(
        self, distributions: Mapping[str, BaseDistribution], relative: Mapping[str, int] = {}
    ) -> None:
        shares = {
            name: IntDistribution(1, levels) if levels else FloatDistribution(0, 1)
            for name, levels in relative.items()
        }
        axes = sorted({**distributions, **shares}.items())
        self.distributions = {name: axis for name, axis in axes if not axis.single()}
        self.names = list(self.distributions)
        self.relative = {name: self.names.index(name) for name in relative}
        self.cube = _cube(self.distributions.values())
        self._not_floats = [
            (name, distribution)
            for name, distribution in self.distributions.items()
            if not isinstance(distribution, FloatDistribution)
        ]

    def checksum(self) -> int:
        """Of the meaning of the coordinates."""
        cube, absolute = self.cube, [name not in self.relative for name in self.names]
        ranges = np.array([cube.low, cube.high, cube.step]) * absolute
        return zlib.crc32(repr(self.names).encode() + ranges.tobytes())

    def raw(self, params: Mapping[str, Any]) -> Array:
        """Matched by name and value; NaN where a parameter is absent or cannot be expressed."""
        if not self._not_floats:
            values = [params.get(name, math.nan) for name in self.names]
            if all(type(value) is float for value in values):
                return np.array(values)
        return np.array([
            _raw_value(distribution, params[name]) if name in params else math.nan
            for name, distribution in self.distributions.items()
        ])  # fmt: skip

    def locate(
        self, params: Mapping[str, Any], distributions: Mapping[str, BaseDistribution] = {}
    ) -> tuple[Array, Array]:
        """A trial's point and its cell. A relative axis needs the trial's own distribution."""
        point = self.cube.encode(self.raw(params))
        point[list(self.relative.values())] = np.nan
        cell = cell_around(point)
        for name, axis in self.relative.items():
            if name in params and name in distributions:
                cell[0, axis], point[axis], cell[1, axis] = cell_of(
                    params[name], distributions[name]
                )
        return point, cell

    def params(self, point: Array) -> dict[str, Any]:
        """Plain Python values; relative axes and NaN coordinates are left out."""
        values = zip(self.names, self.cube.decode(point).tolist(), strict=True)
        params: dict[str, Any] = {
            name: value
            for name, value in values
            if not math.isnan(value) and name not in self.relative
        }
        for name, distribution in self._not_floats:
            if name in params:
                params[name] = distribution.to_external_repr(params[name])
        return params
