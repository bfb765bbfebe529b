"""Reads earlier studies, and places their trials in the target's space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from optuna_janus.data.arrays import Array
from optuna_janus.data.outcome import Vector
from optuna_janus.models.trend import VectorSource
from optuna_janus.study import private
from optuna_janus.study.records import Reader, Record, best_records_first
from optuna_janus.study.space import Space, cell_of

LEAST_TRIALS = 3
FARTHEST = 10  # ranges outside the target's, beyond which all values are alike
MOST_VECTORS = 5000
FROM_TABLE = "janus:table"
_ABSENT = object()


def label(choice: Any) -> str:
    """One spelling for a choice that has been stored: 1, 1.0 and "1" are the same."""
    if isinstance(choice, list | tuple):
        choice = tuple(choice)
    text = str(choice).strip().casefold()
    try:
        return repr(float(text))
    except ValueError:
        return text.replace("[", "(").replace("]", ")").replace(" ", "").replace(",)", ")")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _choice_index(value: Any, choices: tuple[Any, ...], is_range: bool) -> float:
    """By label; a number from a range takes the nearest numeric choice."""
    labels = [*map(label, choices)]
    if label(value) in labels:
        return choices.index(value) if value in choices else labels.index(label(value))
    if is_range and _is_number(value) and any(map(_is_number, choices)):
        return int(np.argmin([abs(c - value) if _is_number(c) else np.inf for c in choices]))
    return math.nan


@dataclass(frozen=True)
class Placement:
    """A source's points in the target's cube, and the parameters and choices left unused."""

    points: Array
    ignored: list[str]


@dataclass(frozen=True)
class Source:
    """A study's complete trials, best first. ``values`` are minimised."""

    name: str
    trials: list[FrozenTrial]
    values: Array
    violations: Array
    names: list[str]
    from_table: bool
    vectors: list[Vector | None]

    @classmethod
    def read(cls, study: Study, losses_attr: str | None) -> "Source":
        reader = Reader(study.directions, losses_attr)
        records = [reader.read(t) for t in private.all_trials(study) if t.state.is_finished()]
        records = [record for record in records if not reader.is_penalty(record)]
        return cls.of(study.study_name, records, bool(study.user_attrs.get(FROM_TABLE)))

    @classmethod
    def of(cls, name: str, records: Sequence[Record], from_table: bool = False) -> "Source":
        records = best_records_first(records)
        values = np.array([record.values for record in records])
        violations = np.array([record.violation for record in records])
        trials, vectors = [r.trial for r in records], [r.vector for r in records]
        names = sorted({name for trial in trials for name in trial.params})
        return cls(name, trials, values, violations, names, from_table, vectors)

    def defect(self, n_objectives: int) -> str:
        """Why it can teach a study nothing, whatever that study's space."""
        if len(self.trials) < LEAST_TRIALS:
            return f"has {len(self.trials)} complete trials, and {LEAST_TRIALS} are needed"
        if self.values.shape[1] != n_objectives:
            return f"has {self.values.shape[1]} objectives, and this study has {n_objectives}"
        if (self.values == self.values[0]).all():
            return "has the same value in every trial"
        if all(trial.params == self.trials[0].params for trial in self.trials):
            return "has the same parameters in every trial"
        return ""

    def partner(self, name: str) -> str | None:
        """Its name for a parameter of the target, ignoring letter case if need be."""
        if name in self.names:
            return name
        return next((own for own in self.names if own.casefold() == name.casefold()), None)

    def coordinates(self, own: str, distribution: BaseDistribution, relative: bool) -> Array:
        """Each trial's place on an axis of the target; NaN where it has none."""
        missing = None if self.from_table else _ABSENT  # a table spells None as an empty cell
        values = [trial.params.get(own, missing) for trial in self.trials]
        if relative:
            pairs = zip(values, self.trials, strict=True)
            shares = [
                cell_of(v, t.distributions[own])[1] if _is_number(v) else np.nan for v, t in pairs
            ]
            return np.array(shares)
        if isinstance(distribution, CategoricalDistribution):
            listed = any(
                isinstance(t.distributions.get(own), CategoricalDistribution) for t in self.trials
            )
            distinct = {label(value): value for value in values}
            indices = {
                k: _choice_index(v, distribution.choices, not listed) for k, v in distinct.items()
            }
            raw = [indices[label(value)] for value in values]
        else:
            raw = [value if _is_number(value) else math.nan for value in values]
            texts = [v for v in values if isinstance(v, str) and any(map(str.isdigit, v))]
            if texts and self.from_table:
                raise ValueError(
                    f"Column {own!r} of source {self.name!r} has {texts[0]!r}, but the parameter "
                    "is a number. Correct the cells, or leave the column out with params=."
                )
        coordinates = Space({own: distribution}).cube.encode(np.array(raw, float)[:, None])[:, 0]
        return np.clip(coordinates, -FARTHEST, 1 + FARTHEST)

    def place(self, space: Space) -> Placement:
        points = np.full((len(self.trials), len(space.names)), np.nan)
        unused, choices = dict.fromkeys(self.names), []
        for axis, (name, distribution) in enumerate(space.distributions.items()):
            own = self.partner(name)
            if own is None or (own != name and own in space.distributions):
                continue
            points[:, axis] = self.coordinates(own, distribution, name in space.relative)
            lacking = np.isnan(points[:, axis])
            if not lacking.all():
                unused.pop(own, None)
                trials = (trial for trial, lacks in zip(self.trials, lacking, strict=True) if lacks)
                choices += sorted({f"{own}={t.params[own]}" for t in trials if own in t.params})
        return Placement(points, [*unused, *choices])

    def vector_source(self, key: int, space: Space) -> VectorSource | None:
        """Parameters that the target lacks keep axes of their own, since they moved the vector."""
        if not any(self.vectors) or self.values.shape[1] > 1:
            return None
        best, matched = self.trials[0], {self.partner(name) for name in space.names}
        own = Space({n: d for n, d in best.distributions.items() if n not in matched})
        points = np.hstack([self.place(space).points, self.place(own).points])
        categorical = np.append(space.cube.categorical, own.cube.categorical)
        known = ~np.isnan(points[0])
        alike = (points[:, categorical & known] == points[0, categorical & known]).all(axis=1)
        rows = np.flatnonzero(alike & (np.isnan(points) != known).all(axis=1))[:MOST_VECTORS]
        axes = np.flatnonzero(known & ~categorical & (np.ptp(points[rows], axis=0) > 0))
        partners = np.where(axes < len(space.names), axes, -1)
        vectors = [self.vectors[row] for row in rows]
        return VectorSource.fit(
            key, points[np.ix_(rows, axes)], partners, self.values[rows, 0], vectors
        )

    def guess(self, rank: int, name: str, distribution: BaseDistribution) -> float | None:
        """The coordinate of the best trial from ``rank`` on that has this parameter."""
        if (own := self.partner(name)) is None:
            return None
        coordinates = np.roll(self.coordinates(own, distribution, relative=False), -rank)
        return next(iter(coordinates[~np.isnan(coordinates)].tolist()), None)
