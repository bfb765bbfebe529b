"""How a value is made from a vector s, and what a Gauss-Newton step needs of that."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import TINY, Array

WORST_COMPONENTS = 100  # of the worst case, that a step takes into account
ROUNDED_KINK = 1e-3  # of the mean magnitude: below it, an absolute error counts as a square


class Loss(ABC):
    """Vectors run along the last axis. A Jacobian has one row per entry."""

    @abstractmethod
    def terms(self, s: Array) -> Array:
        """Each entry's part of the loss."""

    def __call__(self, s: Array) -> Array:
        return self.terms(s).sum(axis=-1)

    @abstractmethod
    def as_squares(self, s: Array, jacobian: Array) -> tuple[Array, Array]:
        """r and J such that |r + J u|² has the loss's gradient, and about its curvature."""

    def information(self, s: Array) -> tuple[Array, Array]:
        """r and w such that |r + w J u|² has the loss's gradient and its expected curvature."""
        return s, np.ones(len(s))

    def size(self, s: Array) -> float:
        """What a gain is measured against: how far the loss would fall if every error vanished."""
        return float(self(s))

    def pieces(self, s: Array, jacobian: Array, at_centre: Array) -> tuple[Array, Array]:
        """The values and gradients of smooth functions whose largest is the loss."""
        r, slopes = self.as_squares(s, jacobian)
        return self(s)[None], 2 * (r @ slopes)[None]


class Squares(Loss):
    """Σ sᵢ². A rotation of s leaves it the same."""

    def terms(self, s: Array) -> Array:
        return s * s

    def as_squares(self, s: Array, jacobian: Array) -> tuple[Array, Array]:
        return s, jacobian


class Absolute(Loss):
    """Σ |sᵢ|, by iteratively reweighted least squares."""

    def terms(self, s: Array) -> Array:
        return np.abs(s)

    def as_squares(self, s: Array, jacobian: Array) -> tuple[Array, Array]:
        roots = (2 * (np.abs(s) + ROUNDED_KINK * np.abs(s).mean()) + TINY) ** -0.5
        return s * roots, jacobian * roots[:, None]


class WorstCase(Squares):
    """max sᵢ². Least squares give only a first guess of its minimum."""

    def __call__(self, s: Array) -> Array:
        return (s * s).max(axis=-1)

    def pieces(self, s: Array, jacobian: Array, at_centre: Array) -> tuple[Array, Array]:
        worst = np.argsort(-np.abs(at_centre))[:WORST_COMPONENTS]
        return s[worst] ** 2, 2 * s[worst, None] * jacobian[worst]


SQUARES, ABSOLUTE, WORST_CASE = Squares(), Absolute(), WorstCase()

# SciPy's losses ρ(q) of a squared residual q, each with its derivative.
RHO: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "linear": (lambda q: q, np.ones_like),
    "soft_l1": (lambda q: 2 * q / (np.sqrt(1 + q) + 1), lambda q: (1 + q) ** -0.5),
    "huber": (
        lambda q: np.where(q <= 1, q, 2 * np.sqrt(q) - 1),
        lambda q: np.maximum(q, 1) ** -0.5,
    ),
    "cauchy": (np.log1p, lambda q: 1 / (1 + q)),
}
LARGEST_LOG_RATIO = 80.0  # of two σ in one fit


@dataclass(frozen=True)
class Robust(Loss):
    """Σ c² ρ((sᵢ / c)²) for the scale c, by iteratively reweighted least squares."""

    name: str
    scale: float

    def terms(self, s: Array) -> Array:
        return self.scale**2 * RHO[self.name][0]((s / self.scale) ** 2)

    def as_squares(self, s: Array, jacobian: Array) -> tuple[Array, Array]:
        roots = np.sqrt(RHO[self.name][1]((s / self.scale) ** 2))
        return s * roots, jacobian * roots[:, None]

    def information(self, s: Array) -> tuple[Array, Array]:
        """With ψ as half the loss's derivative, each entry has the mean of ψ' (Huber, 1981)."""
        near = s + np.array([[-1e-4], [0], [1e-4]]) * self.scale
        below, pull, above = near * RHO[self.name][1]((near / self.scale) ** 2)
        root = np.sqrt(max(float(np.mean(above - below)) / (2e-4 * self.scale), 1e-12))
        return pull / root, np.full(len(s), root)


def declared_loss(name: str, scale: float) -> Loss:
    return SQUARES if name == "linear" else Robust(name, scale)


@dataclass(frozen=True, eq=False)
class Likelihood(Loss):
    """Σ base(rᵢ / σᵢ) + 2 log σᵢ. The vector holds r, then log σ per run of ``counts`` entries.

    r and log σ are modelled apart, since each is far smoother than their quotient.
    """

    base: Loss
    counts: Array

    def split(self, s: Array) -> tuple[Array, Array]:
        """r / σ and log σ, both by entry."""
        k = len(self.counts)
        logs = np.repeat(s[..., -k:].clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO), self.counts, -1)
        return s[..., :-k] * np.exp(-logs), logs

    def terms(self, s: Array) -> Array:
        z, logs = self.split(s)
        return self.base.terms(z) + 2 * logs

    def information(self, s: Array) -> tuple[Array, Array]:
        (z, logs), roots = self.split(s), np.sqrt(2 * self.counts)
        r, weights = self.base.information(z)
        pulls = np.add.reduceat(1 - z * r * weights, np.cumsum(self.counts) - self.counts)
        return np.append(r, pulls / roots), np.append(weights * np.exp(-logs), roots)

    def size(self, s: Array) -> float:
        """With the best σ, each entry's error adds about 1."""
        return float(self.counts.sum())

    def as_squares(self, s: Array, jacobian: Array) -> tuple[Array, Array]:
        """Fisher scoring. For a run whose errors have the mean square q, the curvature of log σ is
        raised by (q - 1) / log q, so that one step takes σ to its optimum."""
        (z, logs), k = self.split(s), len(self.counts)
        z, slopes = self.base.as_squares(z, jacobian[:-k] * np.exp(-logs)[:, None])
        q = np.add.reduceat(z * z, np.cumsum(self.counts) - self.counts) / self.counts + TINY
        near_one = np.abs(q - 1) < 1e-6
        roots = np.sqrt(2 * self.counts * np.where(near_one, 1, (q - 1) / np.log(q + near_one)))
        r = np.append(z, self.counts * (1 - q) / roots)
        return r, np.vstack([slopes, roots[:, None] * jacobian[-k:]])
