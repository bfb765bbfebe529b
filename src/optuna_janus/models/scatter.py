"""The covariance of least-squares estimates whose errors may be autocorrelated or unequal.

The estimate moves by G e for errors e, with G = (JᵀJ)⁻¹Jᵀ. Within each group the errors are taken
to be an autoregression, A e = u, so the covariance is Σ_t var(u_t) g_t g_tᵀ over the columns g_t
of G A⁻¹. Each departure from equal, independent errors is used only if the residuals show it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import TINY, Array, lengths, ranks

SHORTEST_SERIES, HIGHEST_ORDER = 16, 8  # for an autoregression; lags need eight errors each
FIRST_LAG, LATER_LAGS = 2.6, 3.3  # standard deviations of a partial autocorrelation that count
STRONGEST = 0.98  # partial autocorrelation: beyond it the errors could drift without limit
FALSE_ALARM = 0.01  # of the test for unequal variance


@dataclass(frozen=True)
class Scatter:
    """The covariance is ``root @ root.T``."""

    root: Array
    autocorrelation: float  # the strongest partial one; 0 if none shows
    unequal: bool


def _filter(partials: Array, n: int) -> Array:
    """A in banded form, by Durbin and Levinson's recursion: row k holds the k-th subdiagonal."""
    bands, coefficients = np.zeros((len(partials) + 1, n)), np.zeros(0)
    for order in range(len(partials) + 1):
        weights = np.append(1, -coefficients) * np.prod(1 - partials[order:] ** 2) ** 0.5
        for lag, weight in enumerate(weights):  # earlier errors have fewer predecessors
            bands[lag, order - lag : n - lag] = weight
        if order < len(partials):
            partial = partials[order]
            coefficients = np.append(coefficients - partial * coefficients[::-1], partial)
    return bands


def _filtered(bands: Array, columns: Array) -> Array:
    result = bands[0, :, None] * columns
    for lag in range(1, len(bands)):
        result[lag:] += bands[lag, :-lag, None] * columns[:-lag]
    return result


def _order(e: Array, n_parameters: int) -> int:
    """The last lag with a significant partial autocorrelation."""
    order, n, forward, backward = 0, len(e), e, e
    for lag in range(1, min(HIGHEST_ORDER, n // (SHORTEST_SERIES // 2)) + 1):
        forward, backward = forward[1:], backward[:-1]
        products = forward * backward
        # Fitting a smooth model takes some positive correlation out of the residuals.
        z = (products.sum() + n_parameters * (e @ e) / n) / (lengths(products) + TINY)
        order = lag if (z > FIRST_LAG if lag == 1 else z > LATER_LAGS) or z < -LATER_LAGS else order
        partial = 2 * products.sum() / (forward @ forward + backward @ backward + TINY)  # Burg's
        forward, backward = forward - partial * backward, backward - partial * forward
    return order


def _partials(e: Array, basis: Array) -> Array:
    """By restricted maximum likelihood, which allows for what the fit has absorbed."""
    from scipy.optimize import minimize

    left, singular, _ = np.linalg.svd(basis, full_matrices=False)
    columns = np.column_stack([left[:, singular > 1 / 2], e / (lengths(e) + TINY)])
    n, spare = len(e), len(e) - columns.shape[1] + 1
    order = _order(e, columns.shape[1] - 1) if spare >= SHORTEST_SERIES else 0

    def misfit(partials: Array) -> float:
        bands = _filter(partials, n)
        diagonal = np.diagonal(np.linalg.qr(_filtered(bands, columns), mode="r"))
        *sizes, left_over = np.log(np.abs(diagonal) + TINY)
        return float(sum(sizes) + spare * left_over - np.log(bands[0]).sum())

    bounds = [(-STRONGEST, STRONGEST)] * order
    return minimize(misfit, np.zeros(order), bounds=bounds, tol=1e-6).x if order else np.zeros(0)


def _are_unequal(innovations: Array, influence: Array) -> bool:
    """Whether the large errors fall, by rank, where an estimate is more or less sensitive."""
    from scipy.special import ndtri

    n, traits = len(innovations), np.vstack([influence, np.arange(len(innovations))])
    scores = np.array([ranks(np.abs(trait)) - 0.5 for trait in traits])
    sizes = ndtri(0.5 + ranks(np.abs(innovations)) / 2) ** 2
    z = scores @ (sizes - sizes.mean()) / (lengths(scores) * sizes.std() + TINY)
    return bool(n >= SHORTEST_SERIES and np.abs(z).max() > -ndtri(FALSE_ALARM / 2 / len(traits)))


def scatter_of(e: Array, basis: Array, influence: Array, groups: Sequence[slice]) -> Scatter:
    """``influence`` is G, and ``basis`` has orthonormal columns that span J; both for these e."""
    from scipy.linalg import solve_banded
    from scipy.special import stdtrit

    u, basis, influence, strongest = e.copy(), basis.copy(), influence.copy(), 0.0
    leverages, groups = lengths(basis) ** 2, [g for g in groups if g.stop > g.start]
    for group in groups:
        if len(partials := _partials(e[group], basis[group])):
            bands = _filter(partials, group.stop - group.start)
            upper = np.array([np.roll(band, lag) for lag, band in enumerate(bands)])[::-1]
            influence[:, group] = solve_banded((0, len(partials)), upper, influence[:, group].T).T
            u[group] = _filtered(bands, e[group, None])[:, 0]
            strongest = max(strongest, *partials.tolist(), key=abs)
    spare = np.maximum(1 - leverages, 1 / len(e))
    if not _are_unequal(u / np.sqrt(spare), influence):
        return Scatter(influence * np.sqrt(u @ u / spare.sum()), strongest, False)
    # MacKinnon and White's HC3. Few errors may carry an estimate, so their own scatter is
    # uncertain: Student's quantile for Satterthwaite's degrees of freedom allows for that.
    root = influence * np.abs(u) / spare
    shares = root**2 / (lengths(root)[:, None] ** 2 + TINY)
    freedom = np.maximum(3 / (lengths(shares) ** 2 + TINY), 3)
    return Scatter(root * (stdtrit(freedom, 0.975) / 1.96)[:, None], strongest, True)
