"""Constraints in a form that a smooth model can follow.

An equality is usually written as c = |h| - t ≤ 0, whose kink lies in the middle of all that is
feasible. Once the signs of h are recovered, it becomes the smooth pair h - t ≤ 0 and -h - t ≤ 0.
"""

import numpy as np

from optuna_janus.data.arrays import TINY, Array, normalised
from optuna_janus.models.signs import plain_misfit_matrix, smoothest_signs

STARTS = 24  # of the search for the signs, each from a random plane
ROUNDS = 3  # in which the signs and the tolerance are fitted in turn
SMOOTHER = 0.03  # the signed form must leave no more than this share of the misfit
SPARE_TRIALS = 3  # beyond those that a plane fits with any signs


def _unfolded(c: Array, offsets: Array, misfit: Array) -> tuple[Array, float] | None:
    """h and t, if h is far smoother than c."""
    least = max(-float(c.min()), 0.0)
    positions = np.vstack([np.zeros(offsets.shape[1]), offsets])
    normals = np.random.default_rng(0).standard_normal((offsets.shape[1], STARTS))
    through = positions[np.argsort(c)[np.arange(STARTS) % min(4, len(c))]]
    signs = np.where(positions @ normals > np.einsum("ij,ji->i", through, normals), 1.0, -1.0)
    tolerances, sizes = np.full(STARTS, least), c[:, None]
    for _ in range(ROUNDS):
        signed = smoothest_signs(signs * (sizes + tolerances + TINY), misfit, np.argsort(c))
        signs = np.where(signed < 0, -1.0, 1.0)
        pull = misfit @ signs
        fitted = -(pull * signs * sizes).sum(axis=0) / (np.abs((pull * signs).sum(axis=0)) + TINY)
        tolerances = np.where(np.ptp(signs, axis=0) > 0, np.clip(fitted, least, least + 1), least)
    h = signs * (sizes + tolerances)
    misfits = (h * (misfit @ h)).sum(axis=0)
    best = int(misfits.argmin())
    plain = float(c @ misfit @ c)
    rounding = 1e-12 * float(c * c @ misfit.diagonal())
    if misfits[best] + rounding < SMOOTHER * plain:
        return h[:, best], float(tolerances[best])
    return None


def smooth_constraints(recorded: Array, offsets: Array) -> Array:
    """One column per smooth constraint, scaled to about 1. The rows have the centre's first.

    Where a constraint is missing, the centre's value stands in.
    """
    if not recorded.shape[1]:
        return recorded
    recorded = normalised(np.where(np.isnan(recorded), np.nan_to_num(recorded[0]), recorded))
    if len(offsets) < offsets.shape[1] + SPARE_TRIALS:
        return recorded
    misfit, columns = plain_misfit_matrix(offsets), []
    for c in recorded.T:
        # An equality's band is narrow beside what lies outside it.
        pair = _unfolded(c, offsets, misfit) if c.max() > -c.min() else None
        columns += [c] if pair is None else [pair[0] - pair[1], -pair[0] - pair[1]]
    return np.column_stack(columns)
