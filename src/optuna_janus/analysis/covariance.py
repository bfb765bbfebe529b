"""From a Jacobian and the residuals to the covariance of the parameters."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import TINY, Array, compressed, lengths
from optuna_janus.data.outcome import Vector
from optuna_janus.models.jacobian import SIGNIFICANT, Linearisation
from optuna_janus.models.scatter import scatter_of

PRIOR_NAMES = ("prior", "penalty", "regulari")  # how the names of such groups begin
NEGLIGIBLE_SLOPE = 1e-3  # of a row's largest
IMPLAUSIBLE = 1e-3  # the chance of so large a χ², below which the declared σ is too small


@dataclass(frozen=True)
class Covariance:
    """Each matrix is a root: the covariance in the unit cube is ``root @ root.T``."""

    root: Array
    classical: Array
    sigma: float  # of one row of the linearisation
    remarks: list[str]


def prior_rows(fit: Linearisation, vector: Vector) -> Array:
    """The entries that pull on the parameters, and say nothing of the data's scatter.

    They are a group with such a name, or else the last entries, if each has one or two
    parameters of its own and together they stand out from the rest.
    """
    m, d = len(fit.units), fit.jacobian.shape[1]
    named = np.zeros(m, bool)
    for name, group in vector.group_slices().items():
        named[group] = name.lower().startswith(PRIOR_NAMES)
    if named.any():
        return named & ~named.all()
    slopes, supports = np.abs(fit.jacobian[:m]), set()
    for row in slopes[::-1][: min(2 * d, m // 3)]:
        support = tuple(np.flatnonzero(row > NEGLIGIBLE_SLOPE * row.max()))
        if support in supports or not 0 < len(support) <= 1 + (d > 2):
            break
        supports.add(support)
    last, squares = np.arange(m) >= m - len(supports), fit.residuals[:m] ** 2
    return last & (squares[last].sum() > SIGNIFICANT**2 * len(supports) * squares[~last].mean())


def _data_groups(vector: Vector, is_data: Array) -> list[slice]:
    before = np.cumsum(np.append(0, is_data)).tolist()
    groups = vector.group_slices().values() or [slice(0, len(is_data))]
    return [slice(before[group.start], before[group.stop]) for group in groups]


def covariance_of(fit: Linearisation, inverse_root: Array, vector: Vector) -> Covariance | None:
    """(JᵀJ)⁻¹ is ``inverse_root @ inverse_root.T``. None if no residual is left to show scatter."""
    from scipy.special import chdtrc

    basis, priors = fit.jacobian @ inverse_root, prior_rows(fit, vector)
    is_data = np.append(~priors, np.zeros(len(basis) - len(priors), bool))
    e = (fit.residuals - basis @ (fit.residuals @ basis))[is_data]  # as at the exact optimum
    spare = float(is_data.sum() - (basis[is_data] ** 2).sum())
    declared = vector.declared
    known = declared is not None and declared.has_sigma and declared.loss == "linear"
    if spare < 1 / 2:
        return Covariance(inverse_root, inverse_root * np.inf, 1.0, []) if known else None
    observed = float(lengths(e)) / spare**0.5
    remarks = (
        [f"{priors.sum()} residuals count as a prior, not as scatter."] if priors.any() else []
    )
    sigma = 1.0 if known else observed
    if known and chdtrc(spare, e @ e) < IMPLAUSIBLE:
        sigma = observed
        remarks.append(
            f"The residuals are {observed:.2g} times their sigma, and so are the errors."
        )
    influence = inverse_root @ basis.T
    scatter = scatter_of(e, basis[is_data], influence[:, is_data], _data_groups(vector, ~priors))
    if scatter.autocorrelation:
        remarks.append(
            f"The residuals are autocorrelated ({scatter.autocorrelation:.2f}), and the errors "
            "allow for that."
        )
    if scatter.unequal:
        remarks.append("The residuals have unequal variances, and the errors allow for that.")
    of_data = (
        scatter.root
        if scatter.autocorrelation or scatter.unequal
        else sigma * influence[:, is_data]
    )
    others = np.where(np.arange(len(basis)) < len(priors), sigma, 1.0)[~is_data]
    root = np.hstack([of_data, influence[:, ~is_data] * others])
    return Covariance(compressed(root), inverse_root * (observed + TINY), sigma, remarks)
