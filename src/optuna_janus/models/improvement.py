"""The standing of trials, and the expected improvement on them, for any number of objectives.

Hypervolume is estimated along rays from the reference point (Zhang and Golovin, 2020): it is
proportional to the mean, over rays, of the front's reach to the power of the dimension.
"""

import functools
import math

import numpy as np

from optuna_janus.data.arrays import TINY, Array, unit_rows

RAYS = 32


@functools.cache
def _rays(n_objectives: int) -> Array:
    if n_objectives == 2:
        angles = (np.arange(RAYS) + 0.5) * math.pi / 2 / RAYS
        return np.column_stack([np.cos(angles), np.sin(angles)])
    return unit_rows(np.abs(np.random.default_rng(0).standard_normal((2 * RAYS, n_objectives))))


def reach(values: Array, known: Array) -> Array:
    """Shape (..., rays); the reference point lies a tenth beyond the range of ``known``."""
    best = known.min(axis=0)
    spans = known.max(axis=0) - best
    gains = np.maximum(1.1 - (values - best) / np.where(spans > 0, spans, 1), 0) ** len(best)
    rays = _rays(len(best)) ** -float(len(best))
    reaches = gains[..., 0, None] * rays[:, 0]
    for objective in range(1, len(best)):
        np.minimum(reaches, gains[..., objective, None] * rays[:, objective], out=reaches)
    return reaches


def best_first(values: Array, violations: Array) -> Array:
    """An ordering of trials: feasible ones first, then by value or by nearness to the front."""
    if values.shape[1] == 1:
        return np.lexsort((values[:, 0], violations))
    reaches = reach(values, values)
    leading = reaches[violations == violations.min()].max(axis=0) + TINY
    nearness = (reaches / leading).max(axis=1) + 1e-3 * reaches.mean(axis=1) / leading.mean()
    return np.lexsort((-nearness, violations))


def log_expected_improvement(means: Array, deviations: Array, best: float) -> Array:
    from scipy.special import erfcx

    t = np.clip((best - means) / deviations, -1e4, 25)
    scaled = (2 * math.pi) ** -0.5 + t / 2 * erfcx(-t / math.sqrt(2))  # EI / (σ exp(-t²/2))
    return np.log(np.maximum(scaled, 1e-12) * deviations) - t * t / 2


def log_volume_improvement(samples: Array, known: Array, front_reach: Array) -> Array:
    """``samples`` has the shape (draws, candidates, objectives)."""
    gains = np.maximum(reach(samples, known) - front_reach, 0).mean(axis=(0, 2))
    return np.log(gains + 1e-30)
