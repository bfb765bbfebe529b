"""The codec between Optuna's named parameters and points of the unit cube."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from optuna_janus.models.arrays import Array
from optuna_janus.models.cube import Cube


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


class Space:
    """The parameters that have more than one value, sorted by name."""

    def __init__(self, distributions: Mapping[str, BaseDistribution]) -> None:
        self.distributions = {
            name: distributions[name]
            for name in sorted(distributions)
            if not distributions[name].single()
        }
        self.names = list(self.distributions)
        axes = np.array([_axis(d) for d in self.distributions.values()], float).reshape(-1, 5)
        low, high, step, log, categorical = axes.T.copy()
        self.cube = Cube(low, high, step, log > 0, categorical > 0)
        self._not_floats = [
            (name, distribution)
            for name, distribution in self.distributions.items()
            if not isinstance(distribution, FloatDistribution)
        ]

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

    def encode(self, params: Mapping[str, Any]) -> Array:
        return self.cube.encode(self.raw(params))

    def params(self, raw: Array) -> dict[str, Any]:
        """Raw values as plain Python objects; NaN ones are left out."""
        values = zip(self.names, np.clip(raw, self.cube.low, self.cube.high).tolist(), strict=True)
        params: dict[str, Any] = {name: value for name, value in values if not math.isnan(value)}
        for name, distribution in self._not_floats:
            if name in params:
                params[name] = distribution.to_external_repr(params[name])
        return params
