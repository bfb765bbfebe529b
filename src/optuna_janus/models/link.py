"""Learns how the objective is made from its components.

With s the residuals, or the roots of the component losses, the value is taken to be

- any increasing function of a norm of s: a sum, a mean, an RMSE, the worst case; or else
- Σ wᵢ sᵢ², or its root, or that sum plus a smooth remainder such as a penalty; or else
- unrelated to s.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from optuna_janus.models.arrays import TINY, Array, Cholesky
from optuna_janus.models.quadratic import Design, Smoothing

# Prior variances: of the common weight, of each weight around it, and of the remainder.
COMMON_VARIANCE = 100
WEIGHT_VARIANCES = (1.0, 1e-8)
NO_REMAINDER = 1e-12
REMAINDER_VARIANCES = (NO_REMAINDER, 1e-6, 1e-3, 1.0)
EVIDENCE_FOR_COMPONENTS = 4.0


def norm_loss(s: Array, order: float) -> Array:
    if order == 2:
        return np.einsum("...i,...i", s, s)
    return np.abs(s).sum(axis=-1) if order == 1 else (s * s).max(axis=-1)


def explaining_norm(s: Array, values: Array) -> float | None:
    """The order of the first norm that ranks the trials as their values do."""
    for order in (2, math.inf, 1):
        losses = norm_loss(s, order)
        ordered = losses[np.lexsort((losses, values))]
        if (ordered[1:] >= ordered[:-1] * (1 - 1e-6)).all():  # float32 sums agree to 1e-7
            return order
    return None


@dataclass(frozen=True)
class Weighting:
    weights: Array
    exact: bool  # no remainder is needed


def fit_weights(design: Design, s: Array, changes: Array, level: float) -> Weighting | None:
    """The most likely weights, or None if the values are as likely without the components.

    The values are ``level + changes``, the centre's first. Their changes are regressed on those
    of the sᵢ²; the remainder is a quadratic with the kernel of ``design``.
    """
    squares, target = s * s, changes[1:, None]
    features = design.slopes(squares[1:] - squares[0])
    scale = float(np.median(np.abs(features.sum(axis=1)))) + TINY
    features = np.clip(features, -1e60 * scale, 1e60 * scale) / scale
    total = features.sum(axis=1)
    common, scatter = COMMON_VARIANCE * np.outer(total, total), features @ features.T
    remainders = [design.kernel(Smoothing(bend, roughness=5)) for bend in (4, 6)]
    best = min(design.misfit(Cholesky(kernel), target) for kernel in remainders)
    best, weighting = best - EVIDENCE_FOR_COMPONENTS, None
    stretches = [np.ones_like(target)]
    if level > 0 and changes.min() > -level:  # for a root: (f² - f₀²) / 2f₀ = Δf (f + f₀) / 2f₀
        stretches.append(1 + np.minimum(target, 1e20 * level) / (2 * level))
    for remainder, variance in itertools.product(REMAINDER_VARIANCES, WEIGHT_VARIANCES):
        factor = Cholesky(common + variance * scatter + remainder * remainders[0])
        for stretch in stretches if remainder == NO_REMAINDER else stretches[:1]:
            misfit = design.misfit(factor, target * stretch) - 2 * np.log(stretch).sum()
            if misfit < best:
                dual = factor.solve(design.slopes(target * stretch))[:, 0]
                weights = (COMMON_VARIANCE * total @ dual + variance * dual @ features) / scale
                exact = remainder == NO_REMAINDER and weights.min() >= -1e-3 * weights.max()
                best, weighting = misfit, Weighting(np.maximum(weights, 0), exact)
    return weighting if weighting is not None and weighting.weights.any() else None
