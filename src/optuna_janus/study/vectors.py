"""Recording and reading the vector of errors behind a trial's value."""

import itertools
import math
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from optuna.trial import BaseTrial, FrozenTrial, Trial, TrialState

from optuna_janus.data.arrays import Array
from optuna_janus.data.outcome import Declaration, Vector
from optuna_janus.models.loss import RHO, declared_loss
from optuna_janus.study import private
from optuna_janus.study.notes import is_check

RESIDUALS = "residuals"
COMPONENT_LOSSES = "component_losses"
DECLARED = "residuals:loss"
MAX_ENTRIES = 1_000_000
SAME_GAPS, RECENT_TRIALS = 3, 16  # failures in a row before a check; more than run at once

GAVE_UP = (
    "The residuals {}, so the trial fails. If these are gaps in the data, mask them: "
    "numpy.ma.masked_invalid(measured)."
)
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


def _by_group(r: Any, sigma: Any) -> list[tuple[Array, Array]]:
    """Each group's flat residuals, and its σ: one number, or one for each residual."""
    groups = r if isinstance(r, Mapping) else {None: r}
    if not groups or not all(isinstance(name, str) for name in groups if groups is r):
        raise ValueError(
            f"residuals must have one or more groups named by strings, got {[*groups]}."
        )
    sigmas = sigma if isinstance(sigma, Mapping) else dict.fromkeys(groups, sigma)
    if sigmas.keys() != groups.keys():
        raise ValueError(
            f"sigma must name the groups of the residuals, {[*groups]}, got {[*sigmas]}."
        )
    pairs = []
    for name, residuals in groups.items():
        flat = _flatten(residuals, "residuals" if name is None else f"group {name!r} of residuals")
        own = 1.0 if sigmas[name] is None else sigmas[name]
        spread = _flatten(own, "sigma")
        if len(spread) > 1:
            try:
                spread = np.broadcast_to(spread.reshape(np.shape(own)), np.shape(residuals)).ravel()
            except ValueError as error:
                shapes = f"{np.shape(own)} against {np.shape(residuals)}"
                raise ValueError(f"sigma must be real, and fit the residuals: {shapes}.") from error
            spread = np.resize(spread, len(flat))  # complex residuals have two parts
        if (wrong := (spread <= 0) & ~np.isnan(flat)).any():
            raise ValueError(
                f"sigma must be positive, got {np.resize(spread, len(flat))[wrong][0]}."
            )
        pairs.append((flat, spread))
    return pairs


def _gaps_of(trial: FrozenTrial, length: int) -> Array | None:
    stored = trial.user_attrs.get(RESIDUALS)
    if not isinstance(stored, list) or len(stored) != length:
        return None
    entries = np.array(stored)
    return entries != entries


def _has_lost_observations(trial: BaseTrial, missing: Array) -> bool:
    """Against the recent complete trials, back to the last check.

    A check repeats an old trial. If it has the gaps of the trials before it, they are the data's.
    """
    if not isinstance(trial, Trial):
        return False
    trials = private.all_trials(trial.study)
    earlier = (t for t in reversed(trials) if t.state.is_finished())
    recent = (_gaps_of(t, len(missing)) for t in itertools.islice(earlier, SAME_GAPS))
    alike = (gaps is not None and (gaps == missing).all() for gaps in recent)
    if is_check(trials[trial.number]) and all(alike):
        return False
    complete = (t for t in reversed(trials) if t.state == TrialState.COMPLETE)
    for other in itertools.islice(complete, RECENT_TRIALS):
        if (gaps := _gaps_of(other, len(missing))) is not None and (missing & ~gaps).any():
            return True
        if is_check(other):
            break
    return False


def _sign_of_failure(trial: BaseTrial, r: Any, entries: Array) -> str | None:
    """A loss over fewer observations is smaller, so skipping these NaN would reward the failure."""
    if not (missing := np.isnan(entries)).any():
        return None
    groups = map(np.asanyarray, r.values() if isinstance(r, Mapping) else [r])
    unmasked = [np.isnan(np.ma.filled(group.astype(complex), 0)).ravel() for group in groups]
    if any(lost[-2:].all() or lost.mean() > 1 / 2 for lost in unmasked):
        return "end in NaN or are mostly NaN"
    if any(map(np.any, unmasked)) and _has_lost_observations(trial, missing):
        return "are NaN where earlier trials had numbers"
    return None


def set_residuals(
    trial: BaseTrial,
    r: ArrayLike | Mapping[str, ArrayLike],
    *,
    sigma: ArrayLike | Mapping[str, ArrayLike] | None = None,
    loss: str = "linear",
    scale: float = 1.0,
) -> float:
    """Record a trial's signed errors, and return their loss for the objective to minimise.

    Args:
        trial: The running trial.
        r: Numbers of any shape, or named groups of them, in the same order on every trial.
            Complex ones count as their real and imaginary parts. NaN and masked entries are
            missing observations. But NaN come from a solver that gave up if they fill most of a
            group, end it, or were numbers in earlier trials. The loss is then NaN.
        sigma: The errors' standard deviations, known or computed from parameters: a number, an
            array that fits ``r``, or either for each group.
        loss: "linear", "soft_l1", "huber" or "cauchy", as in ``scipy.optimize.least_squares``.
        scale: Where a robust loss begins to level off, in units of ``sigma``; SciPy's ``f_scale``.

    Returns:
        Σ scale² loss((r / σ / scale)²) + 2 log σ. That is the sum of squares by default, and with
        ``sigma`` twice the negative log likelihood, less its constant.
    """
    if not isinstance(loss, str) or loss not in RHO:
        raise ValueError(f"loss must be one of {', '.join(map(repr, RHO))}, got {loss!r}.")
    if not isinstance(scale, Real) or not 0 < float(scale) < math.inf:
        raise ValueError(f"scale must be a positive number, got {scale!r}.")
    pairs = _by_group(r, sigma)
    entries = _flatten(np.concatenate([flat for flat, _ in pairs]), "residuals")
    declared: dict[str, Any] = {} if loss == "linear" else {"loss": loss, "scale": float(scale)}
    if isinstance(r, Mapping):
        declared["groups"] = [[name, len(flat)] for name, (flat, _) in zip(r, pairs, strict=True)]
    if sigma is not None:
        declared["sigma"] = [spread.tolist() for _, spread in pairs]
    trial.set_user_attr(RESIDUALS, entries.tolist())
    if declared or DECLARED in trial.user_attrs:
        trial.set_user_attr(DECLARED, declared)
    sigmas = np.concatenate([np.broadcast_to(spread, len(flat)) for flat, spread in pairs])
    if sign := _sign_of_failure(trial, r, entries):
        warnings.warn(GAVE_UP.format(sign), stacklevel=2)
        return math.nan
    present = ~np.isnan(entries)
    with np.errstate(over="ignore", invalid="ignore"):  # Optuna deals with such a value
        terms = declared_loss(loss, float(scale)).terms(entries[present] / sigmas[present])
        return float(terms.sum() + 2 * np.log(sigmas[present]).sum()) if len(terms) else math.nan


def set_component_losses(trial: BaseTrial, losses: ArrayLike) -> None:
    """Record a trial's non-negative loss terms: one per scene, fold or data point.

    Args:
        trial: The running trial.
        losses: Real numbers of any shape, in the same order on every trial. If one is negative,
            the sampler warns and uses the trial's value alone.
    """
    trial.set_user_attr(COMPONENT_LOSSES, _flatten(losses, "component losses").tolist())


def _declaration(stored: Any, missing: Array) -> Declaration:
    try:
        groups = tuple((str(name), int(length)) for name, length in stored.get("groups", ()))
        lengths = [length for _, length in groups] or [len(missing)]
        spreads = stored.get("sigma", [[1.0]] * len(lengths))
        runs = [[n] if len(own) == 1 else [1] * n for n, own in zip(lengths, spreads, strict=True)]
        sigmas, counts = np.concatenate(spreads, dtype=float), np.concatenate(runs)
        counts = np.bincount(np.repeat(np.arange(len(sigmas)), counts)[~missing], None, len(sigmas))
        loss, scale = str(stored.get("loss", "linear")), float(stored.get("scale", 1))
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise UnusableVectorError(MALFORMED) from error
    sigmas, counts = sigmas[counts > 0], counts[counts > 0]
    if loss not in RHO or not scale > 0:
        raise UnusableVectorError(MALFORMED)
    if not (np.isfinite(sigmas) & (sigmas > 0)).all():
        raise UnusableVectorError(NOT_FINITE)
    return Declaration(loss, scale, sigmas, counts, groups, "sigma" in stored)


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
    declared = trial.user_attrs.get(DECLARED) if signed else None
    gaps = np.flatnonzero(missing).tobytes()
    return Vector(entries, signed, gaps, _declaration(declared, missing) if declared else None)
