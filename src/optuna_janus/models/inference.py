"""Learns how the objective is made from its components.

With s the residuals, or the roots of the component losses, the value is taken to be

- any increasing function of a norm of s: a sum, a mean, an RMSE, the worst case; or else
- Σ wᵢ sᵢ², or its root, or that sum plus a smooth remainder such as a penalty; or else
- unrelated to s.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from optuna_janus.data.arrays import TINY, Array, Cholesky, scaled
from optuna_janus.data.note import Basis
from optuna_janus.data.outcome import Declaration
from optuna_janus.models.loss import ABSOLUTE, SQUARES, WORST_CASE, Likelihood, Loss, declared_loss
from optuna_janus.models.quadratic import VALUE_CURVATURE, Design, Smoothing

# Prior variances: of the common weight, of each weight around it, and of the remainder.
COMMON_VARIANCE = 100
WEIGHT_VARIANCES = (1.0, 1e-8)
NO_REMAINDER = 1e-12
REMAINDER_VARIANCES = (NO_REMAINDER, 1e-6, 1e-3, 1.0)
EVIDENCE_FOR_COMPONENTS = 4.0  # twice the log likelihood, for the extra hypotheses that they get
SINGLE_PRECISION = 1e-6  # objectives may sum in float32
# Against the values alone, with moderate and with strong curvature.
REMAINDER_SMOOTHINGS = (Smoothing(bend=4, roughness=5), Smoothing(bend=6, roughness=5))


def ranks_alike(losses: Array, values: Array) -> bool:
    ordered = losses[np.lexsort((losses, values))]
    return bool((np.diff(ordered) >= -SINGLE_PRECISION * np.abs(ordered[:-1])).all())


def explaining_norm(s: Array, values: Array) -> Loss | None:
    """The first norm that ranks the trials as their values do."""
    norms = (SQUARES, WORST_CASE, ABSOLUTE)
    return next((loss for loss in norms if ranks_alike(loss(s), values)), None)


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
    features = scaled(features, scale)
    total = features.sum(axis=1)
    common, scatter = COMMON_VARIANCE * np.outer(total, total), features @ features.T
    remainders = [design.kernel(smoothing) for smoothing in REMAINDER_SMOOTHINGS]
    best = min(design.misfit(Cholesky(kernel), target) for kernel in remainders)
    best, weighting = best - EVIDENCE_FOR_COMPONENTS, None
    stretches = [np.ones_like(target)]
    if level > 0 and changes.min() > -level:  # for a root: (f² - f₀²) / 2f₀ = Δf (f + f₀) / 2f₀
        stretches.append(1 + scaled(target, 2 * level))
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


@dataclass(frozen=True)
class Terms:
    """value = unit · (loss(s) + remainder) + a constant, one row per trial, the centre's first.

    Everything is divided by a size from the data, so that no result depends on units.
    """

    s: Array
    remainder: Array | None
    unit: float
    basis: Basis = Basis.VALUES
    loss: Loss = SQUARES
    sizes: Array | float = 1.0  # what a 1 in s stands for, in residuals or roots of losses


def value_terms(values: Array) -> Terms:
    changes = values - values[0]
    sizes = np.sort(np.abs(changes))
    unit = float(sizes[len(sizes) // 2] or sizes[-1] or 1.0)
    return Terms(np.empty((len(values), 0)), scaled(changes, unit), unit)


def _unit(losses: Array, values: Array) -> float | None:
    """The slope of the value by the loss, from the trial whose loss is nearest to the centre's."""
    differences, changes = losses - losses[0], values - values[0]
    telling = np.flatnonzero(np.sign(differences) * np.sign(changes) > 0)
    if not len(telling):
        return None
    nearest = telling[np.abs(differences[telling]).argmin()]
    return float(changes[nearest] / differences[nearest])


def declared_vectors(
    entries: Array, sigmas: Array, declared: Declaration, varying: bool = False
) -> tuple[Array, Loss]:
    """In units of the first row's σ; if σ varies, the logarithms of its ratios follow."""
    s = scaled(entries, np.repeat(sigmas[0], declared.counts))
    loss = declared_loss(declared.loss, declared.scale)
    if not varying and (sigmas == sigmas[0]).all():
        return s, loss
    return np.hstack([s, np.log(sigmas / sigmas[0])]), Likelihood(loss, declared.counts)


def declared_terms(
    offsets: Array,
    values: Array,
    entries: Array,
    sigmas: Array,
    declared: Declaration,
    varying: bool,
) -> Terms:
    """What the objective adds to its declared loss is a remainder."""
    s, loss = declared_vectors(entries, sigmas, declared, varying)
    sizes = np.ones(s.shape[1])
    sizes[: entries.shape[1]] = np.repeat(sigmas[0], declared.counts)
    if loss is SQUARES:
        terms = infer_terms(offsets, values, s, signed=True)
        return replace(terms, sizes=terms.sizes * sizes)
    losses = loss(s)
    if ranks_alike(losses, values):
        return Terms(s, None, _unit(losses, values) or 1.0, Basis.RESIDUALS, loss, sizes)
    remainder = scaled(values - values[0], 1.0) - (losses - losses[0])
    return Terms(s, remainder, 1.0, Basis.WEIGHTED, loss, sizes)


def infer_terms(offsets: Array, values: Array, entries: Array, signed: bool) -> Terms:
    """``entries`` are residuals if ``signed``, and else component losses."""
    alone, basis = value_terms(values), Basis.RESIDUALS if signed else Basis.LOSSES
    changes, unit = alone.remainder, alone.unit
    assert changes is not None
    size = float(np.abs(entries[0]).max() or np.abs(entries).max() or 1.0)
    s, size = (scaled(entries, size), size) if signed else (scaled(entries, size) ** 0.5, size**0.5)
    if len(values) == 1:  # a single trial can only suggest the plain sum
        return Terms(s, None, abs(values[0]) / (float(SQUARES(s[0])) or 1.0), basis, SQUARES, size)
    if (loss := explaining_norm(s, changes)) is not None and (slope := _unit(loss(s), changes)):
        return Terms(s, None, unit * slope, basis, loss, size)
    weighting = fit_weights(Design(offsets, VALUE_CURVATURE), s, changes, float(values[0]) / unit)
    if weighting is None:
        return alone
    s = s * (roots := np.sqrt(weighting.weights))
    remainder = None if weighting.exact else changes - (SQUARES(s) - SQUARES(s[0]))
    return Terms(s, remainder, unit, Basis.WEIGHTED, SQUARES, size / (roots + TINY**0.5))
