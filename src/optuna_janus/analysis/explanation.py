"""How the objective is made from the best trial's vector, as far as the trials prove it."""

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, lengths, scaled
from optuna_janus.models.inference import declared_vectors, fit_weights, ranks_alike
from optuna_janus.models.jacobian import Linearisation, Neighbourhood
from optuna_janus.models.loss import SQUARES, Likelihood
from optuna_janus.models.quadratic import VALUE_CURVATURE, Design

LEAST_DISTANCE = 1e-4  # closer trials differ by little more than their rounding
EXACT, SAME_LEVEL = 1e-5, 1e-2
TELLING = 1e-4  # of the loss: a smaller rise shows no curvature
MORE_CURVED = 1.4  # than single squared errors could make the value


def _trials_around(near: Neighbourhood) -> tuple[Array, Array]:
    apart = np.flatnonzero(lengths(near.offsets) > LEAST_DISTANCE)[: 4 * len(near.axes) + 50]
    return np.r_[near.centre, near.rows[apart]], near.offsets[apart]


def _is_affine(values: Array, losses: Array) -> bool:
    changes, differences = values[1:] - values[0], losses[1:] - losses[0]
    slope = np.median(changes / np.where(differences == 0, np.inf, differences))
    errors = np.abs(changes - slope * differences)
    return bool(slope > 0 and (errors <= EXACT * (np.abs(changes) + np.abs(values[0]))).all())


def weights_of(archive: Archive, near: Neighbourhood) -> Array | float | None:
    """Those under which the objective rises with the declared loss or a sum of squares, if any."""
    rows, offsets = _trials_around(near)
    values = archive.values[rows, 0]
    if (declared := archive.declaration(near.centre)) is not None:
        s, loss = declared_vectors(archive.entries(rows), archive.sigmas(rows), declared)
        if loss is not SQUARES or declared.has_sigma:
            return 1.0 if ranks_alike(loss(s), values) else None
    s = archive.components(rows)
    losses = SQUARES(s := scaled(s, np.abs(s[0]).max() or np.abs(s).max() or 1.0))
    ordered = ranks_alike(losses, values)
    # Along one parameter, many losses rank the trials alike, so the order alone proves nothing.
    if len(rows) < 3 or (ordered and len(near.axes) > 1):
        return 1.0 if ordered else None
    if any(_is_affine(values, link) for link in (losses, losses**0.5, np.log(losses + TINY))):
        return 1.0
    scale = np.median(np.abs(values - values[0])) + TINY
    design = Design(offsets, VALUE_CURVATURE)
    weighting = fit_weights(design, s, scaled(values - values[0], scale), values[0] / scale)
    return weighting.weights if weighting is not None and weighting.exact else None


def _are_determined(weights: Array | float, archive: Archive, near: Neighbourhood) -> bool:
    """Many weights may fit the changes. The value's level must then agree with these too."""
    rows = _trials_around(near)[0]
    s = archive.components(rows)
    squares = scaled(s, np.abs(s[0]).max() + TINY) ** 2
    if np.linalg.matrix_rank(squares[1:] - squares[0]) == s.shape[1]:
        return True
    logs = np.log([(weights * squares).sum(axis=1) + TINY, np.abs(archive.values[rows, 0]) + TINY])
    return any(np.ptp(logs[0] - power * logs[1]) < SAME_LEVEL for power in (1, 2))


def loss_terms(archive: Archive, near: Neighbourhood) -> Array | None:
    """Each entry's part of the best trial's loss, apart from any log σ."""
    weights, rows = weights_of(archive, near), np.array([near.centre])
    if weights is None or (np.ndim(weights) and not _are_determined(weights, archive, near)):
        return None
    if (declared := archive.declaration(near.centre)) is None:
        s = archive.components(rows)[0]
        return weights * scaled(s, np.abs(s).max() + TINY) ** 2
    s, loss = declared_vectors(archive.entries(rows), archive.sigmas(rows), declared)
    assert not isinstance(loss, Likelihood)
    return weights * loss.terms(s[0])


def are_sums(archive: Archive, near: Neighbourhood, fit: Linearisation) -> bool:
    """Whether the losses each add up several errors, so that their roots are no residuals.

    Such a root is flat at its own minimum, and the Jacobian then misses most of the curvature.
    """
    level, values = archive.values[near.centre, 0], archive.values[near.rows, 0]
    apart = np.flatnonzero(values - level > TELLING * abs(level))[: 10 * (len(near.axes) + 1)]
    rows, moves = near.rows[apart], near.offsets[apart] @ fit.jacobian.T
    sizes = SQUARES(archive.components(np.r_[near.centre, rows]) / fit.units)
    curved = sizes[1:] - sizes[0] - 2 * moves @ fit.residuals
    telling = np.flatnonzero(curved > TELLING * sizes[0])[: 2 * len(near.axes) + 3]
    ratios = curved[telling] / (SQUARES(moves[telling]) + TINY)
    return not len(telling) or bool(np.median(ratios) > MORE_CURVED)
