"""The falling curve of a study with several objectives."""

import moocore
import numpy as np

EVERY_TRIAL_UNTIL = 120
GROWTH = 1.06


def _counts(budget):
    """Long runs are measured on a geometric grid: a volume of six objectives is slow."""
    grid = np.ceil(EVERY_TRIAL_UNTIL * GROWTH ** np.arange(100)).astype(int)
    counts = {*range(1, EVERY_TRIAL_UNTIL), *grid.tolist(), budget // 3, 2 * budget // 3, budget}
    return sorted(count for count in counts if 0 < count <= budget)


def undominated_share(rows, box):
    """After each row, the share of the box between its two corners that no row dominates."""
    ideal, reference = np.array(box)
    rows = (np.array(rows) - ideal) / (reference - ideal)
    shares, front, seen = np.ones(len(rows)), rows[:0], 0
    for count in _counts(len(rows)):
        batch, seen = rows[seen:count], count
        if len(inside := batch[(batch < 1).all(axis=1)]):
            front = moocore.filter_dominated(np.vstack([front, inside]))
            shares[count - 1 :] = 1 - moocore.hypervolume(front, ref=1.0)
    return shares
