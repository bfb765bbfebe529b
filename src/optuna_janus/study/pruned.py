"""Estimates where a pruned trial would have ended, from the complete trials' curves."""

from collections.abc import Mapping, Sequence

import numpy as np

Curve = Mapping[int, float]


def _reports_cases(curve: Curve, value: float) -> bool:
    """Whether the value is the mean of the steps, as under ``WilcoxonPruner``, not their end."""
    mean, last = float(np.mean(list(curve.values()))), curve[max(curve)]
    return abs(value - mean) < 1e-3 * abs(value - last)


def estimate_value(curve: Curve, complete: Sequence[tuple[Curve, float]]) -> float | None:
    """All numbers are minimised. None if no complete trial reported at the same steps.

    The trial is compared with the complete one that was most like it, and its lag is scaled by
    how much the complete trials differ at the end against how much they did then. It was pruned,
    so it is never taken to beat the best of them.
    """
    by_cases = bool(complete) and bool(complete[-1][0]) and _reports_cases(*complete[-1])
    steps = list(curve) if by_cases else [max(curve)]
    pairs = [
        (np.mean([other[step] for step in steps]), value)
        for other, value in complete
        if all(step in other for step in steps)
    ]
    known = np.array(pairs, float).reshape(-1, 2)
    then, values = known[np.isfinite(known).all(axis=1)].T
    own = float(np.mean([curve[step] for step in steps]))
    if not len(then) or not np.isfinite(own):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        slope = values.std() / then.std() if then.std() > 0 else 1.0
        nearest = np.abs(then - own).argmin()
        estimate = float(values[nearest] + slope * (own - then[nearest]))
    return max(estimate, float(values.min())) if np.isfinite(estimate) else None
