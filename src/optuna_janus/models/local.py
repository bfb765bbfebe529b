"""A local model of the objective and the constraints, from vectors if they explain the value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, Cholesky, compressed, lengths, ranks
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
from optuna_janus.models.sparse_quadratic import SparseDesign, SparseQuadratic
from optuna_janus.models.stretch import Stretch
from optuna_janus.models.trend import Trend, VectorSource, WithTrend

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
MOST_OUTPUTS = 200  # an even sample of so many says as much about the smoothing
FAR_OFF = 10.0  # in ranges: a trial there says nothing of the slope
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
    trend: Trend | None = None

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


@dataclass(frozen=True)
class Prior:
    """What a fit is told besides its trials.

    Attributes:
        smoothings: The present one, and those to compare it with.
        signs: Of component losses, from the fit before.
        stretch: From the fit before; None keeps all directions alike.
        sources: Earlier studies of the same vector.
        masks: The prior size of each entry's slopes, 0 for no dependence; None for all alike.
        by_entry: Whether the outputs must stay the entries; a step needs only a rotation of them.
    """

    smoothings: Sequence[Smoothing] = (Smoothing(),)
    signs: Signs = NO_SIGNS
    stretch: Stretch | None = None
    sources: Sequence[VectorSource] = ()
    masks: Array | None = None
    by_entry: bool = False


NO_PRIOR = Prior()


def _terms(
    archive: Archive, window: Window, options: FitOptions, prior: Prior
) -> tuple[Terms, Curvature]:
    rows = window.all_rows
    values = archive.values[rows, 0]
    if window.has_vectors and (declared := archive.declaration(window.centre)):
        varying = any(source.has_sigmas for source in prior.sources)
        entries, sigmas = archive.entries(rows), archive.sigmas(rows)
        terms = declared_terms(window.offsets, values, entries, sigmas, declared, varying)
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


def _tuned(
    design: Design, factor: Cholesky, y: Array, prior: Prior
) -> tuple[Design, Smoothing, Cholesky]:
    """The scales and the smoothing, a step nearer to the most likely ones for the outputs y."""
    changes, smoothings = y[1:] - y[0], prior.smoothings
    telling = changes[:, :: 1 + changes.shape[1] // MOST_OUTPUTS]
    if len(changes) <= design.directions.shape[1]:  # the slopes alone fit these trials
        smoothings = smoothings[:1]
    elif prior.stretch is not None and prior.stretch.shape is None:
        design = design.rescaled(design.better_scales(smoothings[0], factor, telling), changes)
        factor = Cholesky(design.kernel(smoothings[0]))
    return design, *design.choose(smoothings, telling, factor)


def fit_local(
    archive: Archive, window: Window, options: FitOptions, prior: Prior = NO_PRIOR
) -> tuple[LocalModel, Signs]:
    """The model, and the signs for the next fit to start from. Nothing is changed."""
    terms, curvature = _terms(archive, window, options, prior)
    rows, s, loss, signs = window.all_rows, terms.s, terms.loss, prior.signs
    if not len(window.rows):  # only sources can lead from here: a trial far off, as they predict
        window = replace(window, offsets=np.full((1, len(window.axes)), FAR_OFF))
        rows, s = rows[[0, 0]], s[[0, 0]]
    vector, trend, sparse = archive.vectors[window.centre], None, None
    if s.size and prior.sources and vector is not None:
        trend = Trend(prior.sources, window, vector, terms.sizes * np.ones(s.shape[1]))
    remainder = np.empty((len(rows), 0)) if terms.remainder is None else terms.remainder[:, None]
    leading = s if s.size else remainder
    design = Design(
        window.offsets, curvature, options.ridge, leading[1:] - leading[0], prior.stretch
    )
    factor = Cholesky(design.kernel(prior.smoothings[0]))
    if s.size and prior.masks is not None:
        added = s.shape[1] - len(prior.masks)  # the terms of a likelihood's sigmas are dense
        sparse = SparseDesign(design, np.pad(prior.masks, ((0, added), (0, 0)), constant_values=1))
    if s.size and not archive.is_signed(window.centre):
        plain_sum = loss is SQUARES and not remainder.size and trend is None
        misfit = sparse.misfit_matrices(prior.smoothings[0]) if sparse else None
        expected = trend.at_trials() if trend else None
        s, signs = recover_signs(design, factor, s, rows, signs, plain_sum, misfit, expected)
        loss = ABSOLUTE if signs.absolute else loss
        del misfit  # it may be hundreds of megabytes
    if trend is not None and len(window.rows):
        trend.weigh(design, factor, s[1:] - s[0])
        s = s - trend.at_trials()
    if sparse is not None:
        smoothing, inverses = sparse.choose(prior.smoothings, s[1:] - s[0])
        factor = Cholesky(design.kernel(smoothing))
    else:
        design, smoothing, factor = _tuned(design, factor, s if s.size else remainder, prior)
        if loss is SQUARES and trend is None and not prior.by_entry and s.shape[1] > 2 * len(s):
            s = compressed(s)
    constraints = smooth_constraints(archive.constraints[rows], window.offsets)
    regression = Quadratic(design, np.hstack([s, remainder, constraints]), smoothing, factor)
    if sparse is not None:
        regression = SparseQuadratic(regression, sparse, inverses, s[1:] - s[0])
    if trend is not None:
        regression = WithTrend(regression, trend)
    model = LocalModel(
        window, regression, loss, terms.basis, terms.unit, s.shape[1], bool(remainder.size), trend
    )
    return model, signs
