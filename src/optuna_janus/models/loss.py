"""How a value is made from a vector s, and what a Gauss-Newton step needs of that."""

from abc import ABC, abstractmethod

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
