"""Recording and reading the vector of errors behind a trial's value."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from optuna.trial import BaseTrial, FrozenTrial

from optuna_janus.data.arrays import Array
from optuna_janus.data.outcome import Vector

RESIDUALS = "residuals"
COMPONENT_LOSSES = "component_losses"
MAX_ENTRIES = 1_000_000

NOT_FINITE = "not finite"
NEGATIVE = "negative losses"
MALFORMED = "not a list of numbers"
_NEGATIVE_REMEDY = (
    "Record signed errors with set_residuals; turn scores into losses that are 0 at best, "
    "such as 1 - accuracy."
)
REMEDIES = {
    NEGATIVE: f"Component losses cannot be negative. {_NEGATIVE_REMEDY}",
    MALFORMED: f"Record 1 to {MAX_ENTRIES:,} real numbers with set_residuals or "
    "set_component_losses.",
}


class UnusableVectorError(ValueError):
    """The message is one of the reasons above."""


def _flatten(entries: Any, name: str) -> Array:
    try:
        array = np.asanyarray(entries)
        if array.dtype.kind not in "biufcO" or entries is None:
            raise TypeError(f"got {'None' if entries is None else f'dtype {array.dtype}'}")
        if array.dtype.kind == "c":
            array = np.ma.filled(array, np.nan)
            array = np.where(np.isnan(array), np.nan, [array.real, array.imag])
        flat = np.ma.filled(array.astype(float), np.nan)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of numbers: {error}") from error
    if not 0 < flat.size <= MAX_ENTRIES:
        raise ValueError(f"{name} must hold 1 to {MAX_ENTRIES:,} numbers, got {flat.size:,}.")
    return np.asarray(flat).ravel()


def set_residuals(trial: BaseTrial, r: ArrayLike) -> None:
    """Record a trial's signed errors; the objective grows with the sum of their squares.

    Args:
        trial: The running trial.
        r: Numbers of any shape, in the same order on every trial. Complex ones are stored as their
            real parts, then their imaginary parts. NaN and masked entries are missing data.
    """
    trial.set_user_attr(RESIDUALS, _flatten(r, "residuals").tolist())


def set_component_losses(trial: BaseTrial, losses: ArrayLike) -> None:
    """Record a trial's non-negative loss terms: one per scene, fold or data point.

    Args:
        trial: The running trial.
        losses: Real numbers of any shape, in the same order on every trial. If one is negative,
            the sampler warns and uses the trial's value alone.
    """
    trial.set_user_attr(COMPONENT_LOSSES, _flatten(losses, "component losses").tolist())


def read_vector(trial: FrozenTrial, losses_attr: str = COMPONENT_LOSSES) -> Vector | None:
    """The trial's residuals if it has them, else its component losses, else None."""
    signed = losses_attr != RESIDUALS and trial.user_attrs.get(RESIDUALS) is not None
    stored = trial.user_attrs.get(RESIDUALS if signed else losses_attr)
    if stored is None:
        return None
    try:
        entries = _flatten(stored, "vector")
    except (TypeError, ValueError) as error:
        raise UnusableVectorError(MALFORMED) from error
    missing = np.isnan(entries)
    entries = entries[~missing]
    if not len(entries) or not np.isfinite(entries).all():
        raise UnusableVectorError(NOT_FINITE)
    signed |= losses_attr == RESIDUALS
    if not signed and entries.min() < 0:
        raise UnusableVectorError(NEGATIVE)
    return Vector(entries, signed, np.flatnonzero(missing).tobytes())
