"""The standing of trials, and the expected improvement on them, for any number of objectives.

Hypervolume is estimated along rays from the reference point (Zhang and Golovin, 2020): it is
proportional to the mean, over rays, of the front's reach to the power of the dimension.
"""

import math
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import TINY, Array, scaled, unit_rows

RAYS = 100  # per objective
MARGIN = 0.4  # of the span, by which the reference point lies beyond the worst value


@dataclass(frozen=True)
class Volume:
    worst: Array
    spans: Array
    rays: Array

    @classmethod
    def around(cls, best: Array, worst: Array, rng: np.random.Generator) -> "Volume":
        m = len(best)
        rays = unit_rows(np.abs(rng.standard_normal((min(RAYS * m, 4 * RAYS), m))))
        return cls(worst, np.where(worst > best, worst - best, 1.0), rays**-1.0)

    def reach(self, values: Array) -> Array:
        """Shape (..., rays)."""
        room = np.maximum(scaled(self.worst - values, self.spans) + MARGIN, 0)
        reaches = room[..., 0, None] * self.rays[:, 0]
        for objective in range(1, len(self.worst)):
            np.minimum(reaches, room[..., objective, None] * self.rays[:, objective], out=reaches)
        return reaches

    def gain(self, values: Array, reached: Array) -> Array:
        """The volume that each row would add to a front that has ``reached`` so far."""
        m, reaches = len(self.worst), np.maximum(self.reach(values), reached)
        return (np.minimum(reaches, 1e3) ** m - reached**m).mean(axis=-1)


def best_first(values: Array, violations: Array) -> Array:
    """An ordering of trials: feasible ones first, then by value or by nearness to the front."""
    if values.shape[1] == 1:
        return np.lexsort((values[:, 0], violations))
    volume = Volume.around(values.min(axis=0), values.max(axis=0), np.random.default_rng(0))
    reaches = volume.reach(values)
    leading = reaches[violations == violations.min()].max(axis=0) + TINY
    nearness = (reaches / leading).max(axis=1) + 1e-3 * reaches.mean(axis=1) / leading.mean()
    return np.lexsort((-nearness, violations))


def log_expected_improvement(means: Array, deviations: Array, best: float) -> Array:
    from scipy.special import erfcx

    t = np.clip((best - means) / deviations, -1e4, 25)
    ratio = (2 * math.pi) ** -0.5 + t / 2 * erfcx(-t / math.sqrt(2))  # EI / (σ exp(-t²/2))
    return np.log(np.maximum(ratio, 1e-12) * deviations) - t * t / 2
