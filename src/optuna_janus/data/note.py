"""What a sampler remembers about a trial beyond its parameters and results."""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from optuna_janus.data.arrays import Array, smallest

MOST_SOURCES = 8  # whose weights a note holds


class Origin:
    """The parts that propose trials. The words are stored, so they never change."""

    OTHER = "other"  # enqueued, added, or from another sampler
    X0 = "x0"
    STARTUP = "startup"
    CHECK = "check"
    RESTART = "restart"
    PROBE = "probe"
    STEP = "step"
    MEASURE = "measure"
    NEIGHBOUR = "neighbour"
    CMA = "host"
    CMIX = "cmix"
    ELITE = "elite"
    BAYES = "bayes"
    NSGA = "nsga2"
    INFILL = "infill"
    JUMP = "jump"
    OPENING = "opening"
    TRANSFER = "transfer"
    TPE = "tpe"


class Basis(str, Enum):
    """What the model behind a proposal was fitted to. These words are stored too."""

    NONE = ""
    VALUES = "values"
    RESIDUALS = "residuals"
    LOSSES = "losses"
    WEIGHTED = "weighted"  # either kind of vector, with learnt weights and perhaps a remainder

    @property
    def needs_curvature(self) -> bool:
        return self in (Basis.VALUES, Basis.WEIGHTED)


@dataclass(frozen=True)
class Note:
    """The origin of a trial, and the few numbers that replaying the search needs."""

    origin: str = Origin.OTHER
    basis: Basis = Basis.NONE
    turn: int = 0  # of the schedule; 0 for a trial that the proposers take as plain data
    view: int = 0  # checksum of the regime and the space that the turn belongs to
    anchor: int = 0  # the trial that a step starts from, or that a check repeats, counted from 1
    since: int = 0  # the first trial that a check suspects of another objective
    descent: int = 0  # the turn in which its descent began
    restart: int = 0  # counts the starts of CMA-ES
    generation: int = 0
    beside: int = 0  # how many running trials were already taking this step
    axis: int = 0  # the parameter that was moved alone, counted from 1; d + 1 for several
    radius: float = 0.0
    length: float = 0.0  # of a step, in the metric of its trust region
    expected: float = 0.0  # the predicted fall of the value ...
    remaining: float = 0.0  # ... and the fall if every residual vanished
    noise: float = 0.0  # the standard deviation of the value at one point
    smoothing: tuple[int, ...] = ()
    checksum: int = 0  # of x0, or of the list of sources
    sources: tuple[int, ...] = ()  # the sources that weighed most ...
    weights: tuple[int, ...] = ()  # ... and their weights, in thousandths

    def with_weights(self, keys: Array, weights: Array) -> "Note":
        """Of the sources that weigh most. A negative key stands for the study's own past."""
        shares = np.round(1000 * weights).astype(int)
        leading = [k for k in smallest(-shares, MOST_SOURCES) if shares[k] and keys[k] >= 0]
        return replace(
            self, sources=tuple(keys[leading].tolist()), weights=tuple(shares[leading].tolist())
        )

    def describe(self) -> str:
        filled = [(name, value) for name, value in vars(self).items() if value]
        return ", ".join(f"{name}={getattr(value, 'value', value)}" for name, value in filled)


NO_NOTE = Note()
