"""The CMIX metric: a covariance that is wide where the objective is flat."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import TINY, Array


@dataclass(frozen=True)
class Metric:
    """T = (AᵀA + λI)⁻¹, with AᵀA scaled to a mean eigenvalue of 1 and T to a trace of 1.

    It is kept as a multiple of the identity, narrowed along A's rows, so that a few components
    in many dimensions cost no d-by-d matrix.
    """

    directions: Array
    deviations: Array  # along ``directions``
    rest: float  # the deviation across them

    @classmethod
    def from_factor(cls, factor: Array, damping: float) -> "Metric":
        _, singular, directions = np.linalg.svd(factor, full_matrices=False)
        return cls.from_curvatures((singular / (singular[0] + TINY)) ** 2, directions, damping)

    @classmethod
    def from_curvatures(cls, curvatures: Array, directions: Array, damping: float) -> "Metric":
        dimension = directions.shape[1]
        curvatures = curvatures / (curvatures.sum() + TINY) * dimension
        variances = damping / (curvatures + damping)
        trace = variances.sum() + dimension - len(variances)
        return cls(directions, np.sqrt(variances / trace), float(trace**-0.5))

    def shape(self, normals: Array) -> Array:
        """Turn standard normal rows into draws from N(0, T)."""
        narrowing = (normals @ self.directions.T) * (self.deviations - self.rest)
        return self.rest * normals + narrowing @ self.directions

    def covariance(self) -> Array:
        return self.shape(self.shape(np.eye(self.directions.shape[1])))
