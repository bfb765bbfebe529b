"""Reads earlier studies into one shared space, and matches that space to the target's."""

import math
from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
)

from optuna_janus.models.arrays import Array
from optuna_janus.models.embedding import Bridge
from optuna_janus.study import private
from optuna_janus.study.history import minimised_values
from optuna_janus.study.space import Space

LEAST_TRIALS = 3


@dataclass(frozen=True)
class SourceTable:
    """A source's complete, finite trials; ``values`` are minimised."""

    name: str
    params: list[dict[str, Any]]
    distributions: dict[str, set[BaseDistribution]]
    values: Array
    violations: Array

    def defect(self) -> str | None:
        if len(self.params) < LEAST_TRIALS:
            return f"has {len(self.params)} complete trials, and {LEAST_TRIALS} are needed"
        if (self.values == self.values[0]).all():
            return "has the same value in every trial"
        if all(params == self.params[0] for params in self.params):
            return "has the same parameters in every trial"
        return None


def read_source(study: Study) -> SourceTable:
    params, values, violations = [], [], []
    distributions: dict[str, set[BaseDistribution]] = defaultdict(set)
    previous = None
    for trial in private.all_trials(study):
        if (row := minimised_values(trial, study.directions)) is None:
            continue
        params.append(trial.params)
        values.append(row)
        violations.append(sum(max(c, 0) for c in trial.constraints.values()))
        if trial.distributions != previous:
            previous = trial.distributions
            for name, distribution in previous.items():
                distributions[name].add(distribution)
    table = np.reshape(values, (len(values), len(study.directions)))
    return SourceTable(
        study.study_name, params, dict(distributions), table, np.array(violations, float)
    )


def label(choice: Any) -> str:
    """One spelling for a choice that has been through a table: 1, 1.0 and "1" are the same."""
    text = str(choice).strip().casefold()
    try:
        return repr(float(text))
    except ValueError:
        return text


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _merge(distributions: list[BaseDistribution]) -> BaseDistribution:
    """A distribution that covers all: a range, if there is one or all choices are numbers."""
    values: list[Any] = []
    log = False
    for distribution in distributions:
        if isinstance(distribution, CategoricalDistribution):
            values += distribution.choices
        else:
            values += [distribution.low, distribution.high]  # type: ignore[attr-defined]
            log |= distribution.log  # type: ignore[attr-defined]
    listed = all(isinstance(d, CategoricalDistribution) for d in distributions)
    numbers = list(filter(_is_number, values))
    if listed and len(numbers) < len(values):
        return CategoricalDistribution(sorted({label(value) for value in values}))
    low, high = min(numbers), max(numbers)
    return FloatDistribution(low, high, log=low > 0 and (log or (listed and high >= 8 * low)))


def shared_space(tables: list[SourceTable]) -> Space:
    by_name: dict[str, list[BaseDistribution]] = defaultdict(list)
    for table in tables:
        for name, distributions in table.distributions.items():
            by_name[name] += distributions
    return Space({name: _merge(distributions) for name, distributions in by_name.items()})


def points_in(space: Space, table: SourceTable) -> Array:
    labelled = {n for n, d in space.distributions.items() if isinstance(d, CategoricalDistribution)}
    rows = ({n: label(v) if n in labelled else v for n, v in p.items()} for p in table.params)
    return space.cube.encode(np.array([space.raw(params) for params in rows]))


def bridge_between(source: Space, target: Space) -> Bridge:
    """Parameters are matched by name, ignoring letter case if need be, and choices by value."""
    axes = {name.casefold(): axis for axis, name in enumerate(target.names)}
    axes = {name: axis for name, axis in axes.items() if target.names[axis] not in source.names}
    partner, choices = np.full(len(source.names), -1), {}
    for axis, (name, distribution) in enumerate(source.distributions.items()):
        match = (
            target.names.index(name) if name in target.distributions else axes.get(name.casefold())
        )
        if match is None:
            continue
        wanted = target.distributions[target.names[match]]
        labelled = isinstance(distribution, CategoricalDistribution)
        if isinstance(wanted, CategoricalDistribution):
            own = Space({name: distribution})
            choices[axis] = np.array(
                [own.raw({name: label(c) if labelled else c})[0] for c in wanted.choices]
            )
        elif labelled:
            continue
        partner[axis] = match
    return Bridge(source.cube, target.cube, partner, choices)


def unmatched(source: Space, bridge: Bridge, points: Array) -> list[str]:
    """The parameters and the choices of these source points that the target lacks."""
    raw, found = source.cube.decode(points), []
    for axis, (name, distribution) in enumerate(source.distributions.items()):
        used = raw[~np.isnan(raw[:, axis]), axis]
        if bridge.partner[axis] < 0 and len(used):
            found.append(name)
        elif source.cube.categorical[axis] and axis in bridge.choices:
            lacking = np.setdiff1d(used, bridge.choices[axis])
            found += [f"{name}={distribution.to_external_repr(choice)}" for choice in lacking]
    return found
