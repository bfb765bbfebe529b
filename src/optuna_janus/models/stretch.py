"""The coordinates in which a local model takes all directions to be alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optuna_janus.data.arrays import TINY, Array, lengths, unit_rows

RATE = 0.33  # of a logarithm per fit, over √d
WIDEST_RATIO = 1e6  # between two directions; its square must not drown in rounding


@dataclass(frozen=True)
class Stretch:
    """An offset v becomes ``(v * scales) @ shape``, as in diagonally decoded CMA-ES.

    ``shape`` is the symmetric root of a correlation matrix; None stands for the identity.
    """

    scales: Array
    shape: Array | None = None

    def __call__(self, offsets: Array) -> Array:
        scaled = offsets * self.scales
        return scaled if self.shape is None else scaled @ self.shape

    def undo(self, stretched: Array) -> Array:
        return (stretched if self.shape is None else stretched @ self._inverse) / self.scales

    def pull_back(self, slopes: Array) -> Array:
        """From slopes along the stretched axes to slopes along the parameters."""
        return (slopes if self.shape is None else slopes @ self.shape) * self.scales

    @cached_property
    def _inverse(self) -> Array:
        assert self.shape is not None
        return np.linalg.inv(self.shape)

    def rounder(self, slope: Array, hessian: Array, reach: float) -> "Stretch":
        """A step towards coordinates in which this quadratic is a round bowl.

        ``slope`` and ``hessian`` are in the present coordinates. Over the distance ``reach``, the
        slope counts as a curvature. Directions are narrowed by log(1 + curvature / mean): a
        flat one is poorly known, so it hardly moves the rest.
        """
        d, matrix = len(slope), self(np.eye(len(slope)))
        curvatures, directions = np.linalg.eigh(hessian)
        bowl = (directions * np.abs(curvatures)) @ directions.T
        bowl += np.outer(unit_rows(slope), slope) / reach
        bowl /= bowl.trace() / d + TINY
        curvatures, directions = np.linalg.eigh(np.eye(d) + bowl)
        matrix = matrix @ directions * curvatures ** (RATE / d**0.5)
        left, sizes, _ = np.linalg.svd(matrix)
        sizes = np.maximum(sizes, sizes[0] / WIDEST_RATIO)
        matrix = left * sizes / np.exp(np.log(sizes).mean())
        left, sizes, _ = np.linalg.svd(unit_rows(matrix))
        return Stretch(lengths(matrix), (left * sizes) @ left.T)
