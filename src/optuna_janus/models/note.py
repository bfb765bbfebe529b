"""What a sampler remembers about a trial beyond its parameters and results."""

from dataclasses import dataclass
from enum import Enum

from optuna_janus.models.arrays import Array


class Origin(str, Enum):
    """The part of a sampler that proposed a trial. The values are stored, so they never change."""

    OTHER = "other"  # enqueued, added, or from another sampler
    X0 = "x0"
    STARTUP = "startup"
    RESTART = "restart"
    PROBE = "probe"
    STEP = "step"
    NEIGHBOUR = "neighbour"
    HOST = "host"
    CMIX = "cmix"
    ELITE = "elite"
    NSGA = "nsga2"
    INFILL = "infill"
    JUMP = "jump"
    OPENING = "opening"
    TRANSFER = "transfer"
    TPE = "tpe"


class Basis(str, Enum):
    """What the model behind a proposal was fitted to. These values are stored too."""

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

    origin: Origin = Origin.OTHER
    basis: Basis = Basis.NONE
    turn: int = 0  # counts the turns of sweeps, descents and the host
    era: int = 0  # counts the host's starts
    generation: int = 0
    axis: int = 0  # the parameter that was moved alone, counted from 1
    radius: float = 0.0
    expected: float = 0.0  # the predicted fall of the value ...
    remaining: float = 0.0  # ... and the fall if every residual vanished
    noise: float = 0.0  # the standard deviation of the value at one point
    smoothing: tuple[int, ...] = ()
    checksum: int = 0  # of x0, or of the list of sources
    sources: tuple[int, ...] = ()  # the sources that weighed most ...
    weights: tuple[int, ...] = ()  # ... and their weights, in thousandths

    def describe(self) -> str:
        filled = [(name, value) for name, value in vars(self).items() if value]
        return ", ".join(f"{name}={getattr(value, 'value', value)}" for name, value in filled)


@dataclass(frozen=True)
class Proposal:
    """A point of the cube; its NaN coordinates are left to the fallback sampler."""

    point: Array
    note: Note
    raw: Array | None = None  # the exact values, where decoding the point would round them
