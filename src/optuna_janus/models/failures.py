"""Where trials fail: a vote among neighbours, and a wall between failures and successes."""

import numpy as np

from optuna_janus.models.arrays import TINY, Array, lengths, squared_distances

VOTERS = 3
LEAST_FAILURES = 3

Wall = tuple[Array, float]


def likely_to_fail(points: Array, failed: Array, candidates: Array) -> Array:
    """Whether most of each candidate's nearest trials failed; one stray crash is outvoted."""
    if failed.sum() < 2 or len(points) < VOTERS:
        return np.zeros(len(candidates), bool)
    origin = np.nan_to_num(candidates[0], nan=0.5)
    distances = squared_distances(
        np.nan_to_num(candidates - origin), np.nan_to_num(points - origin)
    )
    nearest = np.argpartition(distances, VOTERS - 1, axis=1)[:, :VOTERS]
    return 2 * failed[nearest].sum(axis=1) > VOTERS


def separating_wall(offsets: Array, failed: Array) -> Wall | None:
    """``(normal, height)`` with ``normal @ v <= height`` for every success, or None.

    The offsets are from a successful trial. The normal is that of the widest margin, with the
    L1 norm: walls that depend on few parameters are the common ones, and take few trials to
    learn. Failures on the wrong side cost a slack, since some are mere crashes.
    """
    from scipy.optimize import linprog

    n_failed, d = int(failed.sum()), offsets.shape[1]
    if n_failed < LEAST_FAILURES or failed.all():
        return None
    scale = float(np.median(lengths(offsets[failed]))) + TINY
    side = np.where(failed, -1.0, 1.0)[:, None]
    signed = side * offsets / scale
    rows = np.hstack([signed, -signed, -side, -np.eye(len(offsets))[:, failed]])
    costs = np.concatenate([np.full(2 * d, 0.01), [0], np.ones(n_failed)])
    solution = linprog(costs, A_ub=rows, b_ub=-np.ones(len(rows))).x
    if solution is None:
        return None
    normal = solution[:d] - solution[d : 2 * d]
    heights = offsets @ normal
    safe = heights[~failed].max()
    beyond = heights[failed & (heights > safe)]
    if len(beyond) < 2:
        return None
    size = float(lengths(normal))
    return normal / size, float(safe + (beyond.min() - safe) / 3) / size
