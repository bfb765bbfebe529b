"""Validated settings of the searches. None stands for "auto"."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

SURROGATES = (
    "auto",
    "linear",
    "quadratic",
    "diag_quadratic",
    "pca_quadratic",
    "diag_pca_quadratic",
)
TARGETS = ("raw", "rank", "log")
CMIX_MODES = ("candidates", "portfolio", "reshape")
CMIX_CENTRES = ("mean", "best", "elite", "archive")
CMIX_COVARIANCES = ("metric", "host", "blend")


def shared_rng(seed: int, *keys: int) -> np.random.Generator:
    """A random stream that all workers with this seed share, apart from every trial's own."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(len(keys), *keys)))


@dataclass(frozen=True)
class FitOptions:
    window: int | None
    ridge: float
    surrogate: str
    target: str = "raw"
    pca_k: int | None = None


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
class JanusOptions:
    seed: int
    sigma0: float
    cma: Mapping[str, Any]
    n_hosts: int
    fuse_every: int | None
    fuse_start: int
    kappa: float
    damping: float
    fit: FitOptions
    cmix: CmixOptions
