"""Recovers the signed errors behind component losses.

|r| has a kink wherever r crosses zero, which no quadratic can follow. So each component takes
the signs that make it smoothest: those that minimise yᵀQy, the regression's own misfit.
"""

import itertools

import numpy as np

from optuna_janus.models.arrays import TINY, Array, Cholesky
from optuna_janus.models.quadratic import Design

JOINT_ROWS = 4
SWEEPS = 10
EVIDENCE_FOR_ABSOLUTE = 5.0
_PATTERNS = np.array(list(itertools.product((0.0, 1.0), repeat=JOINT_ROWS)))


def misfit_matrix(design: Design, factor: Cholesky) -> Array:
    """Q, for outputs with the centre's row first."""
    root = factor.inverse_root() / design.distances
    root = np.column_stack([-root.sum(axis=1), root])
    return root.T @ root


def smoothest_signs(outputs: Array, misfit: Array, newest: Array) -> Array:
    """``outputs``, shape (trials, components), with signs flipped by local search.

    A wrong sign misleads the prediction for the following trials, so errors come in chains that
    no single flip mends. All patterns on the ``newest`` rows are therefore tried together.
    """
    newest = newest[:JOINT_ROWS]
    patterns = _PATTERNS[: 2 ** len(newest), JOINT_ROWS - len(newest) :]
    block, diagonal = misfit[newest][:, newest], misfit.diagonal()[:, None]
    factors = np.ones((len(patterns) + len(outputs), len(outputs)))  # one row per possible move
    factors[: len(patterns), newest] -= 2 * patterns
    np.fill_diagonal(factors[len(patterns) :], -1)
    signed, unsettled = outputs.copy(), np.arange(outputs.shape[1])
    for _ in range(SWEEPS):
        y = signed[:, unsettled]
        pull = misfit @ y
        # Flipping the rows F lowers the misfit by 4 (y_Fᵀ Q y - y_Fᵀ Q_FF y_F).
        parts = patterns[:, :, None] * y[newest]
        joint = (parts * (pull[newest] - block @ parts)).sum(axis=1)
        own = diagonal * y * y
        gains = np.concatenate([joint, y * pull - own])
        improving = gains.max(axis=0) > 1e-13 * own.sum(axis=0)
        unsettled = unsettled[improving]
        if not len(unsettled):
            break
        signed[:, unsettled] *= factors[gains.argmax(axis=0)[improving]].T
    return signed


def are_absolute(design: Design, factor: Cholesky, roots: Array, losses: Array) -> bool:
    """Whether the signed losses themselves are smoother than their signed roots.

    The two likelihoods are made comparable by the derivative of the root, 1 / (2 √loss).
    """
    as_roots, as_losses = (design.misfit(factor, y[1:] - y[0]) for y in (roots, losses))
    sizes = np.abs(roots[1:])
    stretch = np.log(2 * sizes + 1e-3 * sizes.mean(axis=1, keepdims=True) + TINY).mean(axis=1)
    return as_losses + EVIDENCE_FOR_ABSOLUTE < as_roots + 2 * float(stretch.sum())
