"""Tells an edit of the objective from parameters, ranges and constraints that depend on others."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

FLICKER = 2  # trials: what lasts no longer, and then gives way again, was no edit
SETTLED = 20  # trials for which a switch must explain a change before that is final
RECENT_TRIALS = 200

State = Callable[[FrozenTrial], Any]  # None where the question does not arise


def _has_parameter(name: str, trial: FrozenTrial) -> bool:
    return name in trial.params


def _range_of(name: str, trial: FrozenTrial) -> BaseDistribution | None:
    return trial.distributions.get(name)


def _has_constraint(name: str, trial: FrozenTrial) -> bool:
    return name in trial.constraints


def _is_switch(name: str, before: Sequence[FrozenTrial], after: Sequence[FrozenTrial]) -> bool:
    """Whether the values of this discrete parameter separate the two groups of trials."""
    distribution = after[-1].distributions[name]
    if isinstance(distribution, FloatDistribution) and distribution.step is None:
        return False
    old, new = ([t.params[name] for t in g if name in t.params] for g in (before, after))
    if not old or len(new) < len(after):
        return False
    if isinstance(distribution, CategoricalDistribution):
        return not any(value in old for value in new)
    return bool(max(old) < min(new) or max(new) < min(old))


@dataclass
class Track:
    """One feature through the complete trials: whether a name is there, or what its range is.

    A change is an edit unless the feature flickers, or a discrete parameter explains it. Trials
    are given by their index among the complete ones.
    """

    name: str
    state_of: State
    states: list[Any]
    starts: list[int]
    edits: list[int] = field(default_factory=list)
    dependent: bool = False
    explained: bool = False  # the latest change, so far
    _n_brief: int = 0

    @property
    def varies(self) -> bool:
        return self.dependent or self.explained

    def update(self, trials: Sequence[FrozenTrial]) -> None:
        now, state = len(trials) - 1, self.state_of(trials[-1])
        if self.dependent or state is None:
            return
        if state != self.states[-1]:
            brief = now - self.starts[-1] <= FLICKER
            self._n_brief += brief
            self.states.append(state)
            self.starts.append(now)
            if brief and (self._n_brief > 1 or state in self.states[-3:-2]):
                self.dependent = True
                self.edits = [edit for edit in self.edits if now - edit > 2 * FLICKER]
                return
            explained = self._is_explained(trials)
            self.dependent, self.explained = explained and self.explained, explained
            self.edits += [] if explained else [now]
        elif self.explained:
            self.explained = self._is_explained(trials)
            self.dependent = self.explained and now - self.starts[-1] >= SETTLED
            self.edits += [] if self.explained else [self.starts[-1]]

    def _is_explained(self, trials: Sequence[FrozenTrial]) -> bool:
        start = self.starts[-1]
        before, after = (
            [trial for trial in group if self.state_of(trial) is not None]
            for group in (
                trials[max(self.starts[-2], start - RECENT_TRIALS) : start],
                trials[start:],
            )
        )
        # Only what is suggested before a parameter can switch it.
        names = list((after[-1] if self.name in after[-1].params else trials[start - 1]).params)
        names = names[: names.index(self.name)] if self.name in names else names
        shared = (name for name in names if name in after[-1].params)
        return any(_is_switch(name, before, after) for name in shared)


@dataclass(frozen=True)
class Edit:
    """The number of the first trial with another objective, and what changed."""

    start: int = 0
    cause: str = ""


class Edits:
    """Follows the parameters, their ranges and the constraints through the complete trials."""

    def __init__(self) -> None:
        self._trials: list[FrozenTrial] = []
        self._tracks: dict[tuple[str, str], Track] = {}
        self._undecided: list[Track] = []
        self._constraints: set[str] = set()
        self._latest: dict[str, BaseDistribution] = {}
        self.widest: dict[str, Any] = {}
        self.most_levels: dict[str, int] = {}

    def add(self, trial: FrozenTrial, constraints: set[str]) -> bool:
        """Take in a complete trial. Returns whether any conclusion may have changed."""
        same = bool(self._trials) and trial.distributions == self._trials[-1].distributions
        same, self._constraints = same and constraints == self._constraints, constraints
        self._trials.append(trial)
        if not same:
            self._open_tracks(trial)
        tracks = self._undecided if same else list(self._tracks.values())
        for track in tracks:
            track.update(self._trials)
        self._undecided = [track for track in tracks if track.explained and not track.dependent]
        return not same or bool(tracks)

    def _open_tracks(self, trial: FrozenTrial) -> None:
        now = len(self._trials) - 1

        def follow(kind: str, name: str, state_of: State, before: Any) -> None:
            if (kind, name) not in self._tracks:
                first = state_of(trial) if before is None or not now else before
                track = Track(name, state_of, [first], [now if before is None else 0])
                self._tracks[kind, name] = track

        for name, distribution in trial.distributions.items():
            self._latest[name] = distribution
            follow("parameter", name, partial(_has_parameter, name), False)
            follow("range", name, partial(_range_of, name), None)
            if isinstance(distribution, FloatDistribution | IntDistribution):
                self._widen(name, distribution)
        for name in self._constraints:
            follow("constraint", name, partial(_has_constraint, name), False)

    def _widen(self, name: str, new: FloatDistribution | IntDistribution) -> None:
        old = self.widest.setdefault(name, new)
        if new.low < old.low or new.high > old.high:
            self.widest[name] = widest = copy.copy(new)
            widest.low, widest.high = min(old.low, new.low), max(old.high, new.high)
        if new.step:
            levels = round((new.high - new.low) / new.step) + 1
            self.most_levels[name] = max(levels, self.most_levels.get(name, 2))

    def latest_edit(self) -> Edit:
        """Another range alone is no other objective, unless it fixes or frees the parameter."""
        edits = [Edit()]
        for (kind, name), track in self._tracks.items():
            for index in track.edits:
                position = track.starts.index(index)
                old, new = track.states[position - 1 : position + 1]
                if kind != "range":
                    cause = f"{kind} {name!r} was {'added' if new else 'dropped'}"
                elif old.single() or new.single():
                    cause = f"parameter {name!r} was {'fixed' if new.single() else 'freed'}"
                else:
                    continue
                edits.append(Edit(self._trials[index].number, cause))
        return max(edits, key=lambda edit: edit.start)

    def _in_use(self, kind: str) -> list[str]:
        tracks = (track for (own, _), track in self._tracks.items() if own == kind)
        return sorted(track.name for track in tracks if track.varies or track.states[-1])

    def constraint_names(self) -> list[str]:
        return self._in_use("constraint")

    def distributions(self) -> dict[str, BaseDistribution]:
        """The latest of each parameter that is still in use."""
        return {name: self._latest[name] for name in self._in_use("parameter")}

    def dependent_ranges(self) -> set[str]:
        return {name for name in self._latest if self._tracks["range", name].varies}
