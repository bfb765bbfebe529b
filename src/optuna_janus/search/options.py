"""Validated settings of the descents and of CMA-ES. None stands for "auto"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optuna_janus.models.local import FitOptions

CMIX_MODES = ("auto", "candidates", "portfolio", "reshape")
CMIX_CENTRES = ("mean", "best", "elite", "archive")
CMIX_COVARIANCES = ("metric", "host", "blend")

FIRST_RADIUS, CMA_SIGMA = 0.1, 0.2  # of each range; the latter is the published one
# Of the radius. In a wide box a simulator is linear over a few percent of it; a bare value needs
# its curvature too.
SHORT_PROBE, LONG_PROBE = 0.2, 2.0


def shared_rng(seed: int, *keys: int) -> np.random.Generator:
    """A random stream that all workers with this seed share, apart from every trial's own."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(len(keys), *keys)))


@dataclass(frozen=True)
class StepOptions:
    """``probe`` is the user's first step size. Without it, steps find their own."""

    probe: float | None = None
    damping: float = 0.0
    start: int = 0  # trials before the first step or elite
    fit: FitOptions = field(default_factory=FitOptions)

    @property
    def radius(self) -> float:
        """Of a descent's first step."""
        return self.probe or FIRST_RADIUS

    def probe_length(self, radius: float, has_vector: bool) -> float:
        """In a descent's opening, whose trust region has this radius by now."""
        if self.probe is not None:
            return min(self.probe, radius)
        return min(radius, FIRST_RADIUS) * (SHORT_PROBE if has_vector else LONG_PROBE)


@dataclass(frozen=True)
class CmixOptions:
    fit: FitOptions
    mode: str
    share: float
    centre: str
    covariance: str
    damping: float
    weight: float | None
    weight_base: float
    weight_min: float
    weight_max: float


@dataclass(frozen=True)
class CmaOptions:
    seed: int
    pycma: Mapping[str, Any]
    n_states: int
    fuse_every: int | None
    kappa: float
    steps: StepOptions
    cmix: CmixOptions
