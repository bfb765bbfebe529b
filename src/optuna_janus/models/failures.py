"""Where trials fail: a vote among neighbours, and a wall between failures and successes."""

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, lengths, smallest, squared_distances

VOTERS = 3  # the fewest that outvote one crash
TOO_RISKY = 1 / 2  # most of them failed
LEAST_FAILURES = 3  # for a wall; two may be crashes
PRICE_OF_MARGIN = 0.01  # against a failure on the wrong side
INTO_THE_GAP = 1 / 3  # from the last success: a failure teaches less than a success
RECENT_TRIALS = 500  # so that the CPU per trial does not grow

Wall = tuple[Array, float]


def failure_risk(points: Array, failed: Array, candidates: Array) -> Array:
    """The share of failures among each candidate's nearest trials; a stray crash is outvoted.

    Where all of them failed, the risk falls with the distance, but stays above a half.
    """
    if failed.sum() < 2:
        return np.zeros(len(candidates))
    origin = np.nan_to_num(candidates[0], nan=0.5)
    distances = squared_distances(
        np.nan_to_num(candidates - origin), np.nan_to_num(points - origin)
    )
    nearest = np.argpartition(distances, min(VOTERS, len(points)) - 1, axis=1)[:, :VOTERS]
    votes = failed[nearest].mean(axis=1)
    return np.where(votes < 1, votes, (1 + np.exp(-distances.min(axis=1))) / 2)


def recent_risk(archive: Archive, candidates: Array) -> Array:
    if not archive.n_failed:
        return np.zeros(len(candidates))
    recent = slice(max(len(archive) - RECENT_TRIALS, 0), len(archive))
    return failure_risk(archive.points[recent], archive.failed[recent], candidates)


def among_failures(archive: Archive, candidates: Array, wary: bool = False) -> Array:
    """Whether most of their nearest trials failed; if ``wary``, whether any did."""
    risks = recent_risk(archive, candidates)
    return risks > 0 if wary else risks >= TOO_RISKY


def nearby_wall(offsets: Array, failed: Array, per_parameter: int) -> Wall | None:
    """The separating wall of the nearest trials."""
    near = smallest(lengths(offsets), per_parameter * (offsets.shape[1] + 1))
    return separating_wall(offsets[near], failed[near])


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
    costs = np.concatenate([np.full(2 * d, PRICE_OF_MARGIN), [0], np.ones(n_failed)])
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
    return normal / size, float(safe + (beyond.min() - safe) * INTO_THE_GAP) / size
