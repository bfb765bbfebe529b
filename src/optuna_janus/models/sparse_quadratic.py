"""The regression of ``quadratic``, with each output on its own few parameters.

Outputs that depend on the same parameters share a kernel. Every trial that moves all parameters
is then a fresh equation for all outputs, and a few such trials renew the whole Jacobian.
"""

from collections.abc import Sequence

import numpy as np

from optuna_janus.data.arrays import Array, Cholesky, lengths
from optuna_janus.models.quadratic import (
    EVIDENCE_FOR_NOISE,
    Design,
    Quadratic,
    Smoothing,
    log_energy,
)
from optuna_janus.models.signs import with_centre

RIDGE = 1e-10  # relative; a few parameters make many trials alike
SMALL = 1e6  # entries of all kernels: a copy for each output is then faster than a loop


class SparseDesign:
    """``masks`` has the prior size of each output's (row) slope along each parameter."""

    def __init__(self, design: Design, masks: Array) -> None:
        self.design, self.masks = design, masks
        patterns, self.pattern = np.unique(masks, axis=0, return_inverse=True)
        self.offsets = design.directions * design.relative[:, None]  # in units of the reach
        n, prior = len(self.offsets), design.curvature
        self._linear = np.empty((len(patterns), n, n))
        self._second_order = np.empty_like(self._linear)
        for linear, second, own in zip(self._linear, self._second_order, patterns, strict=True):
            np.matmul(v := self.offsets[:, own > 0] * own[own > 0], v.T, out=linear)
            np.matmul(v := v * v, v.T, out=second)
            second *= prior.diagonal
            second += prior.full * linear**2
        self._sizes = np.einsum("pii->pi", self._linear).copy()

    def inverses(self, smoothing: Smoothing) -> tuple[Array, Array]:
        """Each pattern's L⁻¹, for its kernel L Lᵀ, and that kernel's log determinant."""
        bend, cubic, noise = self.design.variances(smoothing)
        kernels = bend * self._second_order
        kernels += self._linear
        kernels += noise
        diagonals = np.einsum("pii->pi", kernels)
        diagonals += cubic * self._sizes**3 + noise + RIDGE * diagonals + (self._sizes == 0)
        diagonals *= self.design.inflation
        for kernel in kernels:  # in place, since these are the largest arrays of a fit
            kernel[:] = Cholesky(kernel).inverse_root()
        return kernels, -2 * np.log(diagonals).sum(axis=1)

    def whiten(self, inverses: Array, changes: Array) -> Array:
        """Shape (outputs, trials)."""
        if len(self.masks) < 4 * len(inverses) and inverses.size < SMALL:
            return (inverses[self.pattern] @ changes.T[..., None])[..., 0]
        whitened = np.empty(changes.T.shape)
        for index, inverse in enumerate(inverses):
            whitened[self.pattern == index] = changes.T[self.pattern == index] @ inverse.T
        return whitened

    def choose(self, options: Sequence[Smoothing], changes: Array) -> tuple[Smoothing, Array]:
        def misfit(fit: tuple[Smoothing, Array, Array]) -> float:
            smoothing, inverses, determinants = fit
            own = log_energy(lengths(self.whiten(inverses, changes)) ** 2)
            both = len(changes) * own + float(determinants[self.pattern].mean())
            return both + EVIDENCE_FOR_NOISE * (smoothing.noise > 0)

        return min(((option, *self.inverses(option)) for option in options), key=misfit)[:2]

    def misfit_matrices(self, smoothing: Smoothing) -> Array:
        """Each output's Q, as in ``signs.misfit_matrix``."""
        inverses = self.inverses(smoothing)[0]
        misfits = np.empty((len(self.masks), *np.add(inverses.shape[1:], 1)))
        for index, inverse in enumerate(inverses):
            misfits[self.pattern == index] = with_centre(inverse)
        return misfits


class SparseQuadratic(Quadratic):
    """Replaces the first outputs of a ``dense`` regression, which still gives their errors."""

    def __init__(
        self, dense: Quadratic, sparse: SparseDesign, inverses: Array, changes: Array
    ) -> None:
        vars(self).update(vars(dense))
        design, m = sparse.design, len(sparse.masks)
        bend, _, noise = design.variances(dense.smoothing)
        whitened = sparse.whiten(inverses, changes)
        duals = sparse.whiten(inverses.transpose(0, 2, 1), whitened.T)
        self._dense, self._masks, self._trials = dense, sparse.masks**2, sparse.offsets
        self._unit = design.stretch.scales / design.reach
        self._duals = bend * design.curvature.full * duals
        self._bends = bend * design.curvature.diagonal * duals @ sparse.offsets**2 * self._masks**2
        self._own_slopes = duals @ sparse.offsets * self._masks
        self.centre = dense.centre.copy()
        self.centre[:m] = dense.recorded[:m] + noise * duals.sum(axis=1)
        self.slopes = self.jacobian(np.zeros(self.slopes.shape[1]))

    def __call__(self, offsets: Array) -> Array:
        outputs, u, m = self._dense(offsets), offsets * self._unit, len(self._masks)
        along = (u[..., None, :] * self._masks) @ self._trials.T
        curved = (along * along * self._duals).sum(axis=-1) + u * u @ self._bends.T
        outputs[..., :m] = self.centre[:m] + u @ self._own_slopes.T + curved
        return outputs

    def jacobian(self, offset: Array) -> Array:
        slopes, u = self._dense.jacobian(offset).copy(), offset * self._unit
        along = (u * self._masks) @ self._trials.T
        curved = (along * self._duals) @ self._trials * self._masks + self._bends * u
        slopes[: len(curved)] = (self._own_slopes + 2 * curved) * self._unit
        return slopes
