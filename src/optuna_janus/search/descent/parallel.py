"""What the other workers do while one takes a descent's step."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from optuna_janus.data.arrays import lengths, reflect, unit_rows
from optuna_janus.data.note import Origin
from optuna_janus.models.local import LocalModel
from optuna_janus.search.proposer import Candidate, Context

SAME_STEP, SAME_PLACE, APART = 0.1, 3, 0.3  # in lengths of the step
VARIATIONS = (0.4, 2.5)  # the second and third worker's radius, in the same unit


def beside(
    lead: Candidate, model: LocalModel, step_within: Callable[[float], Candidate], context: Context
) -> Candidate:
    """``lead`` if nobody takes it yet; else a shorter or a longer step, or a probe of its end.

    Those probes are at right angles, and give the next round a fresh Jacobian where it is needed.
    """
    pending, axes, stretch = context.pending, model.window.axes, model.regression.stretch
    others, length = stretch(np.nan_to_num(pending.points - lead.point)[:, axes]), lead.note.length
    if not pending.unknown and (lengths(others) > SAME_STEP * length).all():
        return lead
    near = others[lengths(others) < SAME_PLACE * length]
    rank = pending.unknown + len(near)
    if 0 < rank <= len(VARIATIONS):
        step = step_within(VARIATIONS[rank - 1] * length)
        if lengths(stretch((step.point - lead.point)[axes])) > SAME_STEP * length:
            return replace(step, note=replace(step.note, beside=rank))
    direction = context.rng.standard_normal(len(axes))
    if len(near) <= len(axes) + len(VARIATIONS) + 1:  # any more would repeat a direction
        taken = unit_rows(near[::-1][: len(axes) - 1])
        direction -= np.linalg.lstsq(taken.T, direction, rcond=1e-3)[0] @ taken
    point = lead.point.copy()
    point[axes] += APART * length * stretch.undo(unit_rows(direction))
    note = replace(lead.note, origin=Origin.PROBE, expected=0.0, beside=max(rank, 1))
    return Candidate(reflect(point), note, bold=True)
