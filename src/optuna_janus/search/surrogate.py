"""A local model of the objective and the constraints, from vectors if they explain the value."""

import math

import numpy as np

from optuna_janus.models.archive import Archive
from optuna_janus.models.arrays import TINY, Array, Cholesky, lengths, ranks
from optuna_janus.models.link import norm_loss
from optuna_janus.models.quadratic import (
    RESIDUAL_CURVATURE,
    VALUE_CURVATURE,
    Curvature,
    Design,
    Quadratic,
    Smoothing,
)
from optuna_janus.search.options import FitOptions
from optuna_janus.search.terms import Unsquaring, recorded_constraints, terms_of
from optuna_janus.search.window import Window


def value_curvature(options: FitOptions, offsets: Array) -> Curvature:
    mode, (n, d) = options.surrogate, offsets.shape
    if mode == "auto":
        return VALUE_CURVATURE
    if "pca" not in mode:
        return Curvature(full=float(mode == "quadratic"), diagonal=float(mode == "diag_quadratic"))
    determined = int(math.sqrt(2 * max(n - d, 1)))  # k directions add k²/2 coefficients
    k = options.pca_k or min(round(math.sqrt(d)), determined)
    leading = np.linalg.svd(offsets - offsets.mean(axis=0), full_matrices=False)[2][:k]
    return Curvature(full=1.0, diagonal=float(mode == "diag_pca_quadratic"), subspace=leading.T)


def warped(values: Array, target: str) -> Array:
    """``values`` under a ``pseudo_target``, on about their own scale."""
    if target == "raw":
        return values
    gaps = values - values.min()
    typical = float(np.median(gaps)) + TINY
    return typical * (ranks(gaps) if target == "rank" else np.log(gaps + 1e-2 * typical))


class Surrogate:
    """loss(v) = norm(s(v)) + remainder(v), where either term may be missing.

    The model's outputs are the ``n_components`` of s, then the remainder if there is one, then
    the constraints. ``unit`` turns a change of loss into one of the value.
    """

    def __init__(
        self,
        archive: Archive,
        window: Window,
        options: FitOptions,
        smoothings: list[Smoothing],
        unsquaring: Unsquaring,
    ) -> None:
        """``smoothings`` are the present one and those to compare it with."""
        rows = np.concatenate([[window.centre], window.rows])
        terms = terms_of(archive, window, rows)
        if terms.s.size:
            curvature = RESIDUAL_CURVATURE if terms.remainder is None else VALUE_CURVATURE
            leading = terms.s
        else:
            assert terms.remainder is not None
            terms.remainder = warped(terms.remainder, options.target)
            curvature, leading = value_curvature(options, window.offsets), terms.remainder[:, None]
        design = Design(window.offsets, curvature, options.ridge)
        design.distrust_outliers(leading[1:] - leading[0])
        factor = Cholesky(design.kernel(smoothings[0]))
        if terms.s.size and not archive.is_signed(window.centre):
            unsquaring.restore(terms, rows, design, factor)
            leading = terms.s
        if len(window.rows) <= len(window.axes):  # the slopes alone fit these trials
            smoothings = smoothings[:1]
        self.smoothing, factor = design.choose(smoothings, leading[1:] - leading[0], factor)
        s = terms.s
        if terms.order == 2 and s.shape[1] > 2 * len(rows):  # a rotation keeps the norm
            s = np.transpose(np.linalg.qr(s.T, mode="r"))
        columns = [s] if terms.remainder is None else [s, terms.remainder]
        outputs = np.column_stack([*columns, recorded_constraints(archive, rows)])
        self.model = Quadratic(design, outputs, self.smoothing, factor)
        self.window, self.basis, self.order, self.unit = (
            window,
            terms.basis,
            terms.order,
            terms.unit,
        )
        self.n_components, self.has_remainder = s.shape[1], terms.remainder is not None
        self.first_constraint = self.n_components + self.has_remainder
        self.constrained = self.first_constraint < outputs.shape[1]

    def loss_of(self, outputs: Array) -> Array:
        if not self.n_components:
            return outputs[..., 0]
        loss = norm_loss(outputs[..., : self.n_components], self.order)
        return loss + outputs[..., self.n_components] if self.has_remainder else loss

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The loss and the violation at points that have the window's axes only.

        In that order, ``np.lexsort`` of the two puts the best point first.
        """
        outputs = self.model(self.window.offsets_of(points))
        return self.loss_of(outputs), np.maximum(outputs[:, self.first_constraint :], 0).sum(axis=1)

    def remaining(self) -> float:
        """How far the value would fall if every component vanished."""
        s = self.model.centre[: self.n_components]
        return self.unit * float(norm_loss(s, self.order)) if len(s) else 0.0

    def noise(self) -> float:
        """The standard deviation of the value under repeated trials."""
        if not self.smoothing.noise:
            return 0.0
        deviations = self.model.deviations(np.zeros(len(self.window.axes)))
        pull = np.ones(self.first_constraint)
        pull[: self.n_components] = 2 * self.model.centre[: self.n_components]
        return self.unit * float(lengths(pull * deviations[: self.first_constraint]))

    def curvature_factor(self) -> Array:
        """A with AᵀA as the objective's curvature: the Jacobian, or a root of the Hessian."""
        if self.n_components:
            return self.model.slopes[: self.n_components]
        curvatures, directions = np.linalg.eigh(self.model.hessian(0))
        if not curvatures.any():
            return self.model.slopes[:1]
        return np.sqrt(np.abs(curvatures))[:, None] * directions.T
