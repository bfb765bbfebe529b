"""The other running trials, as one trial sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Note
from optuna_janus.data.pending import Pending
from optuna_janus.study.history import History

OVERTAKEN = 3  # times per worker that is still at work, before a trial is lost
TAKEN = 1e-10  # a point this close to a running trial's is the same point


@dataclass(frozen=True)
class Plan:
    """A proposal, kept in sight of other threads until its parameters are stored.

    ``shares`` are the coordinates of the parameters whose ranges are not known yet.
    """

    note: Note
    params: dict[str, Any] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)

    def is_followed_by(self, trial: FrozenTrial) -> bool:
        pairs = ((trial.params.get(name, value), value) for name, value in self.params.items())
        return all(own is planned or own == planned for own, planned in pairs)


def enqueued(trial: FrozenTrial) -> dict[str, Any]:
    return trial.system_attrs.get("fixed_params", {})


def live_trials(
    history: History, trial: FrozenTrial
) -> tuple[list[FrozenTrial], list[FrozenTrial]]:
    """The other running trials: the live ones and the lost ones.

    A trial is lost once many later ones have finished, and so is any before it. Counting trials
    instead of seconds keeps a seeded study repeatable.
    """
    live: list[FrozenTrial] = []
    lost: list[FrozenTrial] = []
    for later, number in enumerate(reversed(history.unfinished)):
        other, overtaken = history.trials[number], len(history.trials) - 1 - number - later
        if number != trial.number and other.state == TrialState.RUNNING:
            (lost if lost or overtaken >= OVERTAKEN * (len(live) + 1) else live).append(other)
    return live[::-1], lost


def _locate(history: History, trial: FrozenTrial, plan: Plan | None) -> tuple[Array, Array]:
    params = {**(plan.params if plan else {}), **enqueued(trial), **trial.params}
    point, cell = history.space.locate(params, trial.distributions)
    for name, axis in history.space.relative.items():
        if plan and name in plan.shares and name not in trial.params:
            point[axis] = cell[:, axis] = plan.shares[name]
    if 0 < len(trial.params) < len(params):
        so_far, its_cell = history.space.locate(trial.params, trial.distributions)
        if history.regime.is_whole(so_far):  # it may never ask for the rest of its plan
            cell = its_cell
    return point, cell + np.array([[-TAKEN], [TAKEN]])


def pending_beside(history: History, trial: FrozenTrial, plans: Mapping[int, Plan]) -> Pending:
    d, (live, lost) = history.space.cube.dimension, live_trials(history, trial)
    if not live and not lost:
        return Pending.none(d)
    last_finished = max((record.trial.number for record in history.records[-100:]), default=-1)
    points, cells, unknown, racing = [], [], 0, False
    for index, other in enumerate([*live, *lost]):
        point, cell = _locate(history, other, plans.get(other.number))
        if d and history.regime.is_whole(point):
            cells.append(cell)
            points += [point] if index < len(live) else []
        else:
            racing = True
            unknown += last_finished < other.number < trial.number  # an older one may be dead
    notes = [history.regime.own(history.reader.note(other)) for other in live]
    return Pending(
        np.reshape(points, (len(points), d)), np.reshape(cells, (len(cells), 2, d)),
        unknown, notes, racing,
    )  # fmt: skip
