"""A local model of the objective and the constraints, from vectors if they explain the value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, Cholesky, lengths, ranks
from optuna_janus.data.note import Basis
from optuna_janus.models.constraints import smooth_constraints
from optuna_janus.models.inference import Terms, declared_terms, infer_terms, value_terms
from optuna_janus.models.loss import ABSOLUTE, SQUARES, Loss
from optuna_janus.models.neighbours import Window
from optuna_janus.models.quadratic import (
    RESIDUAL_CURVATURE,
    VALUE_CURVATURE,
    Curvature,
    Design,
    Quadratic,
    Smoothing,
)
from optuna_janus.models.signs import Signs, recover_signs

SURROGATES = (
    "auto",
    "linear",
    "quadratic",
    "diag_quadratic",
    "pca_quadratic",
    "diag_pca_quadratic",
)
TARGETS = ("raw", "rank", "log")
LOG_FLOOR = 0.01  # of the median gap, so that the best trial is no bottomless pit
NO_SIGNS = Signs()


@dataclass(frozen=True)
class FitOptions:
    """None stands for "auto"."""

    window: int | None = None
    ridge: float = 0.0
    surrogate: str = "auto"
    target: str = "raw"
    pca_k: int | None = None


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
    return typical * (ranks(gaps) if target == "rank" else np.log(gaps + LOG_FLOOR * typical))


@dataclass(frozen=True)
class LocalModel:
    """The objective as loss(s(v)) + remainder(v), where either term may be missing.

    The outputs of ``regression`` are the ``n_components`` of s, then the remainder if there is
    one, then the constraints. ``unit`` turns a change of loss into one of the value.
    """

    window: Window
    regression: Quadratic
    loss: Loss
    basis: Basis
    unit: float
    n_components: int
    has_remainder: bool

    @property
    def first_constraint(self) -> int:
        return self.n_components + self.has_remainder

    @property
    def constrained(self) -> bool:
        return self.first_constraint < len(self.regression.centre)

    def loss_of(self, outputs: Array) -> Array:
        if not self.n_components:
            return outputs[..., 0]
        loss = self.loss(outputs[..., : self.n_components])
        return loss + outputs[..., self.n_components] if self.has_remainder else loss

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The loss and the violation at points that have the window's axes only.

        In that order, ``np.lexsort`` of the two puts the best point first.
        """
        outputs = self.regression(self.window.offsets_of(points))
        return self.loss_of(outputs), np.maximum(outputs[:, self.first_constraint :], 0).sum(axis=1)

    def remaining(self) -> float:
        """How far the value would fall if every component vanished."""
        s = self.regression.centre[: self.n_components]
        return self.unit * self.loss.size(s) if len(s) else 0.0

    def noise(self) -> float:
        """The standard deviation of the value under repeated trials."""
        if not self.regression.smoothing.noise:
            return 0.0
        m, first = self.n_components, self.first_constraint
        deviations = self.regression.deviations(np.zeros(len(self.window.axes)))[:first]
        if m:
            r, effects = self.loss.as_squares(self.regression.centre[:m], deviations[:m, None])
            deviations = np.append(2 * r * effects[:, 0], deviations[m:])
        return self.unit * float(lengths(deviations))

    def curvature_factor(self) -> Array:
        """A with AᵀA as the objective's curvature: the Jacobian, or a root of the Hessian."""
        if self.n_components:
            m = self.n_components
            return self.loss.as_squares(self.regression.centre[:m], self.regression.slopes[:m])[1]
        curvatures, directions = np.linalg.eigh(self.regression.hessian(0))
        if not curvatures.any():
            return self.regression.slopes[:1]
        return np.sqrt(np.abs(curvatures))[:, None] * directions.T


def _terms(archive: Archive, window: Window, options: FitOptions) -> tuple[Terms, Curvature]:
    rows = window.all_rows
    values = archive.values[rows, 0]
    if window.has_vectors and (declared := archive.declaration(window.centre)):
        terms = declared_terms(
            window.offsets, values, archive.entries(rows), archive.sigmas(rows), declared
        )
    elif window.has_vectors:
        signed = archive.is_signed(window.centre)
        terms = infer_terms(window.offsets, values, archive.entries(rows), signed)
    else:
        terms = value_terms(values)
    if terms.remainder is None:
        return terms, RESIDUAL_CURVATURE
    if terms.s.size:
        return terms, VALUE_CURVATURE
    terms = replace(terms, remainder=warped(terms.remainder, options.target))
    return terms, value_curvature(options, window.offsets)


def fit_local(
    archive: Archive,
    window: Window,
    options: FitOptions,
    smoothings: Sequence[Smoothing] = (Smoothing(),),
    signs: Signs = NO_SIGNS,
) -> tuple[LocalModel, Signs]:
    """The model, and the signs for the next fit to start from.

    ``smoothings`` are the present one and those to compare it with.
    """
    terms, curvature = _terms(archive, window, options)
    rows, s, loss = window.all_rows, terms.s, terms.loss
    remainder = np.empty((len(rows), 0)) if terms.remainder is None else terms.remainder[:, None]
    leading = s if s.size else remainder
    design = Design(window.offsets, curvature, options.ridge, leading[1:] - leading[0])
    factor = Cholesky(design.kernel(smoothings[0]))
    if s.size and not archive.is_signed(window.centre):
        plain_sum = loss is SQUARES and not remainder.size
        s, signs = recover_signs(design, factor, s, rows, signs, plain_sum)
        leading, loss = s, ABSOLUTE if signs.absolute else loss
    if len(window.rows) <= len(window.axes):  # the slopes alone fit these trials
        smoothings = smoothings[:1]
    smoothing, factor = design.choose(smoothings, leading[1:] - leading[0], factor)
    if loss is SQUARES and s.shape[1] > 2 * len(rows):  # a rotation keeps the norm
        s = np.transpose(np.linalg.qr(s.T, mode="r"))
    constraints = smooth_constraints(archive.constraints[rows], window.offsets)
    regression = Quadratic(design, np.hstack([s, remainder, constraints]), smoothing, factor)
    model = LocalModel(
        window, regression, loss, terms.basis, terms.unit, s.shape[1], bool(remainder.size)
    )
    return model, signs
