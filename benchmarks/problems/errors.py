"""Fits: a box, and a simulator that declares its loss as data."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

LOG = "log"
OVERFLOW = 1e100
# SciPy's losses, as functions of the squared residual.
LOSSES = {
    "linear": lambda z: z,
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(z) - 1),
    "cauchy": np.log1p,
}


class SolveError(Exception):
    """The simulation gave no usable result."""


def _flat(entries):
    groups = entries.values() if isinstance(entries, Mapping) else [entries]
    return np.concatenate([np.ravel(group) for group in groups])


@dataclass(frozen=True)
class Errors:
    """One simulation's raw residuals r, and how the value follows from them.

    The value is Σ scale² loss((r / σ / scale)²) + 2 log σ. ``residuals`` may be a mapping of named
    groups, and ``sigma`` is then one too. With ``score``, the value is the norm of ``score(r)``.
    """

    residuals: np.ndarray | Mapping
    sigma: float | np.ndarray | Mapping | None = None
    loss: str = "linear"
    scale: float = 1.0
    score: Callable | None = None
    least_sigma: float | None = None  # in the box, if σ depends on the parameters

    @cached_property
    def _sigmas(self):
        if isinstance(self.sigma, Mapping):
            groups = self.residuals.items()
            return _flat({k: np.broadcast_to(self.sigma[k], np.shape(r)) for k, r in groups})
        return np.ones_like(_flat(self.residuals)) * (1.0 if self.sigma is None else self.sigma)

    @cached_property
    def standardised(self):
        return _flat(self.residuals) / self._sigmas

    @cached_property
    def _terms(self):
        return self.scale**2 * LOSSES[self.loss]((self.standardised / self.scale) ** 2)

    @cached_property
    def value(self):
        if self.score:
            return float(np.linalg.norm(self.score(self.residuals)))
        return float(self._terms.sum() + 2 * np.log(self._sigmas).sum())

    def as_squares(self):
        """A vector whose sum of squares rises and falls with the value: an expert's rewrite."""
        if self.score:
            return self.score(self.residuals)
        roots = np.sign(self.standardised) * np.sqrt(self._terms)
        if self.least_sigma is None:
            return roots
        # The added 1 keeps the root smooth where σ is least.
        return np.append(roots, np.sqrt(1 + 2 * np.log(self._sigmas / self.least_sigma).sum()))

    def with_noise(self, level, rng):
        def disturb(r):
            return r * (1 + level * rng.standard_normal(np.shape(r)))

        if isinstance(self.residuals, Mapping):
            noisy = {name: disturb(r) for name, r in self.residuals.items()}
        else:
            noisy = disturb(self.residuals)
        return dataclasses.replace(self, residuals=noisy)


class Box:
    """Ranges by name, each ``(low, high)`` or ``(low, high, LOG)``, and their unit cube."""

    def __init__(self, ranges):
        self.names = list(ranges)
        self.low, self.high = np.array([bounds[:2] for bounds in ranges.values()], float).T
        self.log = np.array([LOG in bounds[2:] for bounds in ranges.values()])
        self._origin = self._straighten(self.low)
        self._width = self._straighten(self.high) - self._origin

    @classmethod
    def between(cls, low, high):
        return cls({f"x{i}": bounds for i, bounds in enumerate(zip(low, high, strict=True))})

    def __len__(self):
        return len(self.names)

    def _straighten(self, x):
        return np.log(x, where=self.log, out=np.array(x, float))

    def to_cube(self, x):
        return (self._straighten(x) - self._origin) / self._width

    def from_cube(self, u):
        straight = self._origin + u * self._width
        return np.clip(np.exp(straight, where=self.log, out=straight), self.low, self.high)

    def by_name(self, x):
        return dict(zip(self.names, x.tolist(), strict=True))

    def suggest(self, trial):
        axes = zip(self.names, self.low.tolist(), self.high.tolist(), self.log, strict=True)
        return np.array([trial.suggest_float(n, a, b, log=bool(log)) for n, a, b, log in axes])


@dataclass(frozen=True)
class Fit:
    """``simulate(x)`` gives ``Errors``. Its output is smooth down to ``resolution`` of a range."""

    box: Box
    simulate: Callable
    start: np.ndarray | None = None
    score: Callable = float  # from the true value to what the benchmark counts
    resolution: float = 1e-5

    def errors(self, x):
        """None if the simulation fails."""
        with np.errstate(all="ignore"):
            try:
                errors = self.simulate(x)
            except SolveError:
                return None
            return errors if errors.value < OVERFLOW else None
