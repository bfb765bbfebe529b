"""Recovers the signed errors behind component losses.

|r| has a kink wherever r crosses zero, which no quadratic can follow. So each component takes
the signs that make it smoothest: those that minimise yᵀQy, the regression's own misfit.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from optuna_janus.data.arrays import TINY, Array, Cholesky
from optuna_janus.models.quadratic import RESIDUAL_CURVATURE, Design, Smoothing

JOINT_ROWS = 4  # whose signs are tried in every combination
SWEEPS = 10  # at most, of the local search; the next fit goes on from there
MOST_ROWS = 1000  # whose signs are remembered beyond a window
_PATTERNS = np.array(list(itertools.product((0.0, 1.0), repeat=JOINT_ROWS)))


def with_centre(root: Array) -> Array:
    """Q, for outputs with the centre's row first, from a root of the misfit of their changes."""
    root = np.column_stack([-root.sum(axis=1), root])
    return root.T @ root


def misfit_matrix(design: Design, factor: Cholesky) -> Array:
    return with_centre(factor.inverse_root() / design.distances)


def plain_misfit_matrix(offsets: Array) -> Array:
    """With the usual priors of a residual."""
    design = Design(offsets, RESIDUAL_CURVATURE)
    return misfit_matrix(design, Cholesky(design.kernel(Smoothing())))


def smoothest_signs(
    outputs: Array, misfit: Array, newest: Array, trend: Array | None = None
) -> Array:
    """``outputs``, shape (trials, components), with signs flipped by local search.

    ``misfit`` is one Q for all components, or one for each; it applies to their excess over
    ``trend``. A wrong sign misleads the prediction for the following trials, so errors come in
    chains that no single flip mends. All patterns on the ``newest`` rows are tried together.
    """
    newest = newest[:JOINT_ROWS]
    patterns = _PATTERNS[: 2 ** len(newest), JOINT_ROWS - len(newest) :]
    factors = np.ones((len(patterns) + len(outputs), len(outputs)))  # one row per possible move
    factors[: len(patterns), newest] -= 2 * patterns
    np.fill_diagonal(factors[len(patterns) :], -1)
    signed, unsettled = outputs.T.copy(), np.arange(outputs.shape[1])
    for _ in range(SWEEPS):
        y, own_misfit = signed[unsettled], misfit if misfit.ndim == 2 else misfit[unsettled]
        excess = y if trend is None else y - trend.T[unsettled]
        pull = excess @ misfit if misfit.ndim == 2 else (own_misfit @ excess[..., None])[..., 0]
        # Flipping the rows F lowers the misfit by 4 (y_Fᵀ Q excess - y_Fᵀ Q_FF y_F).
        parts = patterns * y[:, None, newest]
        within = parts @ own_misfit[..., newest[:, None], newest]
        joint = (parts * (pull[:, None, newest] - within)).sum(axis=2)
        own = np.einsum("...ii->...i", own_misfit) * y * y
        gains = np.concatenate([joint, y * pull - own], axis=1)
        improving = gains.max(axis=1) > 1e-13 * own.sum(axis=1)
        unsettled = unsettled[improving]
        if not len(unsettled):
            break
        signed[unsettled] *= factors[gains.argmax(axis=1)[improving]]
    return signed.T


def are_absolute(design: Design, factor: Cholesky, roots: Array, losses: Array) -> bool:
    """Whether the signed losses themselves are smoother than their signed roots.

    The two likelihoods are made comparable by the derivative of the root, 1 / (2 √loss).
    """
    as_roots, as_losses = (design.misfit(factor, y[1:] - y[0]) for y in (roots, losses))
    sizes = np.abs(roots[1:])
    stretch = np.log(2 * sizes + 1e-3 * sizes.mean(axis=1, keepdims=True) + TINY).mean(axis=1)
    return as_losses < as_roots + 2 * float(stretch.sum())


@dataclass(frozen=True)
class Signs:
    """What the fits so far have found: each row's signs, and whether the losses are absolute."""

    by_row: Mapping[int, Array] = field(default_factory=dict)
    absolute: bool = False


def recover_signs(
    design: Design,
    factor: Cholesky,
    roots: Array,
    rows: Array,
    known: Signs,
    plain_sum: bool,
    misfit: Array | None = None,
    trend: Array | None = None,
) -> tuple[Array, Signs]:
    """The signed errors behind ``roots``, starting from the ``known`` signs.

    Only in a ``plain_sum`` of the losses can they be absolute errors instead of squared ones.
    """
    d, m = design.directions.shape[1], roots.shape[1]
    found = [known.by_row.get(row) for row in rows.tolist()]
    found = [signs if signs is not None and len(signs) == m else None for signs in found]
    nearest = next((signs for signs in found if signs is not None), np.ones(m, np.int8))
    start = np.array([nearest if signs is None else signs for signs in found])
    misfit, newest = misfit_matrix(design, factor) if misfit is None else misfit, np.argsort(-rows)
    absolute = plain_sum and known.absolute
    if plain_sum and d + 1 < len(rows) <= 2 * d + 4:  # the first long steps tell the power
        both = [smoothest_signs(y * start, misfit, newest) for y in (roots, roots * roots)]
        absolute = are_absolute(design, factor, *both)
        signed = both[absolute]
    else:
        signed = smoothest_signs(
            (roots * roots if absolute else roots) * start, misfit, newest, trend
        )
    signs = np.where(signed < 0, np.int8(-1), np.int8(1))
    by_row = {**known.by_row, **dict(zip(rows.tolist(), map(np.copy, signs), strict=True))}
    return signed, Signs(dict(list(by_row.items())[-MOST_ROWS - len(rows) :]), absolute)
