"""``estimate_uncertainty``: how well the trials determine each parameter."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna import Study

from optuna_janus.analysis.covariance import Covariance, covariance_of
from optuna_janus.analysis.diagnosis import describe_regime
from optuna_janus.analysis.explanation import are_sums, weights_of
from optuna_janus.analysis.text import Printable, aligned, show
from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array, lengths
from optuna_janus.data.outcome import Vector
from optuna_janus.models.change import is_noise_credible, repeats_differ
from optuna_janus.models.jacobian import SIGNIFICANT, Linearisation, Neighbourhood, linearise
from optuna_janus.study.history import History

NO_EFFECT = "no effect"
CONFOUNDED = "confounded"
ON_BOUND = "on a bound"
DISCRETE = "discrete"
TOO_FEW_TRIALS = "too few trials"
NOT_CONVERGED = "not converged"
NO_ESTIMATE = "no estimate"

SENTENCES = {
    NO_EFFECT: "No measurable effect on the residuals: {}.",
    CONFOUNDED: "Only a combination of these is determined: {}. Fix one of them.",
    ON_BOUND: "On a bound, so held fixed: {}. Widen the range unless the bound is physical.",
    DISCRETE: "Discrete, so held fixed: {}.",
    TOO_FEW_TRIALS: "The trials near the best one do not vary {} enough. Run more.",
}

NO_SUM_OF_SQUARES = (
    "The objective is not the declared loss or a weighted sum of the squared residuals, nor a "
    "function of one that rises with it. Check the direction; record a penalty as a group of "
    'residuals named "prior".'
)
SUMS_OF_ERRORS = (
    "The component losses do not behave like single squared errors. Record the errors that each "
    "adds up, with set_residuals."
)

FLAT = 1e-3  # of the steepest direction
LARGEST_RELATIVE_ERROR = 0.25  # of the Jacobian, in the direction that decides an error
NEGLIGIBLE_STEP, LARGEST_STEP = 0.1, 0.5  # to the predicted optimum, in standard errors


@dataclass(repr=False)
class Uncertainty(Printable):
    """How well the trials determine each parameter.

    Attributes:
        params: The best trial's parameters; under noise or rounding, the fit's optimum.
        stderr: Standard errors in the parameters' own units; ``inf`` where there is none. They
            allow for autocorrelated and unequal errors where the residuals show those.
        classical_stderr: The same from σ² (JᵀJ)⁻¹, as ``scipy.optimize.curve_fit`` gives them.
        fitted_stderr: The standard error of the model at each observation, in the flat order of
            the residuals, or by group; None without an estimate.
        correlation: ``correlation[a][b]``, for the parameters with a finite error.
        flags: For each parameter without an error, the reason.
        messages: The reasons in sentences, with what to do.
        converged: Whether the best trial is the predicted optimum, to half a standard error.
    """

    params: dict[str, Any] = field(default_factory=dict)
    stderr: dict[str, float] = field(default_factory=dict)
    correlation: dict[str, dict[str, float]] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    converged: bool = False
    classical_stderr: dict[str, float] = field(default_factory=dict)
    fitted_stderr: Array | dict[str, Array] | None = None

    def __str__(self) -> str:
        rows = [
            [show(name), show(value), self.flags.get(name) or f"± {self.stderr[name]:.2g}"]
            for name, value in self.params.items()
        ]
        pairs = [(r, a, b) for a, row in self.correlation.items() for b, r in row.items() if a < b]
        pairs = sorted((p for p in pairs if abs(p[0]) >= 0.9), key=lambda p: -abs(p[0]))[:5]
        lines = aligned(["parameter", "value", "standard error"], rows) if rows else []
        lines += [f"{show(a)} and {show(b)} correlate at {r:.3f}." for r, a, b in pairs]
        return "\n".join(lines + self.messages)


def _flag(result: Uncertainty, names: Iterable[str], flag: str) -> None:
    """A parameter keeps its first flag."""
    if fresh := [name for name in names if name not in result.flags]:
        result.flags.update(dict.fromkeys(fresh, flag))
        result.messages.append(SENTENCES[flag].format(", ".join(map(show, fresh))))


def _give_up(result: Uncertainty, flag: str, message: str) -> Uncertainty:
    result.flags = dict.fromkeys(result.stderr, flag) | result.flags
    result.messages.append(message)
    return result


def _empty(params: dict[str, Any], names: Iterable[str]) -> Uncertainty:
    none = dict.fromkeys(names, math.inf)
    return Uncertainty(params, none, classical_stderr=dict(none))


def estimate_uncertainty(study: Study) -> Uncertainty:
    """Standard errors and correlations at the best trial, with no further evaluation.

    The trials must carry residuals, or component losses that are single squared errors.
    """
    if len(study.directions) != 1:
        raise ValueError(f"study must have one objective, got {len(study.directions)}.")
    history = History.of(study)
    archive, names = history.archive, history.space.names
    near, best = Neighbourhood.of_best(archive), archive.leader()
    if best is None:
        message = "No trial has a finite value: all failed, or none ran."
        return _give_up(_empty({}, names), NO_ESTIMATE, message)
    trial = history.regime.records[best if near is None else near.centre].trial
    params = {name: value for name, value in trial.params.items() if name in names}
    result = _empty(params, params)
    result.messages += describe_regime(history)
    if near is not None and near.centre != best:
        result.messages.append(
            f"The best trial lacks the usual vector; this is trial {trial.number}."
        )
    if archive.violation[best] > 0:
        return _give_up(result, NO_ESTIMATE, "No trial is feasible.")
    if near is None:
        return _give_up(result, NO_ESTIMATE, "No trial has residuals: use set_residuals.")
    free = [names[axis] for axis in near.axes]
    _flag(result, [name for name in params if name not in free], DISCRETE)
    if not free:
        return result
    if (weights := weights_of(archive, near)) is None:
        return _give_up(result, NO_ESTIMATE, NO_SUM_OF_SQUARES)
    if (fit := linearise(archive, near, weights)) is None:
        needed = f"At least {len(free) + 3} trials with residuals are needed near the best one."
        return _give_up(result, TOO_FEW_TRIALS, needed)
    if not archive.is_signed(near.centre) and are_sums(archive, near, fit):
        return _give_up(result, NO_ESTIMATE, SUMS_OF_ERRORS)
    held = fit.pushes_outwards(near.place(archive))
    _flag(result, np.array(free, object)[held], ON_BOUND)
    if not held.all():
        _estimate(result, history, near, fit.along(~held), near.axes[~held])
    return result


def _estimate(
    result: Uncertainty, history: History, near: Neighbourhood, fit: Linearisation, axes: Array
) -> Uncertainty:
    """Invert JᵀJ on the directions that stand out from J's own error."""
    cube, point = history.archive.cube, history.archive.points[near.centre]
    names = np.array(history.space.names, object)[axes]
    vector = history.archive.vectors[near.centre]
    assert vector is not None
    singular, errors, directions = fit.spectrum()
    resolved = singular > np.maximum(SIGNIFICANT * errors, 1e-12 * singular[0])
    inverse_root = directions[resolved].T / singular[resolved]
    if (covariance := covariance_of(fit, inverse_root, vector)) is None:
        message = "There are no more residuals than parameters, so the data's scatter is unknown."
        return _give_up(result, NO_ESTIMATE, message)
    pull = (fit.residuals @ fit.jacobian) @ inverse_root  # the Gauss-Newton step, whitened
    # No search comes closer than its grid, or than the noise of the value lets it see.
    noise = fit.noise * (fit.is_rounded or _believes_in_noise(history.archive, near))
    unseen = (2 * SIGNIFICANT * 2 * noise * lengths(fit.residuals)) ** 0.5
    leeway = unseen + lengths(fit.jacobian.T) @ cube.spacing(point)[axes] / 2
    scale = max(covariance.sigma, _scale(covariance, inverse_root))
    close = lengths(pull) <= LARGEST_STEP * scale + leeway
    result.converged = bool(resolved.any() and (close or lengths(inverse_root @ pull) < 1e-10))
    if not result.converged and resolved.any():
        message = "The fit has not converged: run more trials, unless a constraint holds it back."
        return _give_up(result, NOT_CONVERGED, message)
    _flag_undetermined(result, fit, names, resolved, covariance.sigma)
    if result.converged and (not close or covariance.sigma == 0):
        result.messages.append("The fit is exact, so the errors show rounding, not scatter.")
    elif any(name not in result.flags for name in names):
        result.messages += covariance.remarks
    if noise and lengths(pull) > NEGLIGIBLE_STEP * covariance.sigma:  # the best trial is lucky
        optimum = point.copy()
        optimum[axes] -= inverse_root @ pull
        result.params = result.params | history.space.params(optimum)
        result.messages.append("The residuals are noisy or rounded, so the values are the fit's.")
    units = (cube.span * np.where(cube.log, cube.decode(point), 1))[axes]  # per unit of the cube
    _fill_in(result, names, covariance, units)
    result.converged &= bool(result.correlation) or TOO_FEW_TRIALS not in result.flags.values()
    result.fitted_stderr = _by_observation(fit, covariance, vector) if result.correlation else None
    return result


def _believes_in_noise(archive: Archive, near: Neighbourhood) -> bool:
    since_gain = len(archive) - 1 - near.centre
    return is_noise_credible(bool(repeats_differ(archive)), since_gain, archive.cube.dimension)


def _scale(covariance: Covariance, inverse_root: Array) -> float:
    """The σ that equal, independent errors would need to give these standard errors."""
    return float(np.median(lengths(covariance.root) / (lengths(inverse_root) + 1e-300)))


def _flag_undetermined(
    result: Uncertainty, fit: Linearisation, names: Array, resolved: Array, sigma: float
) -> None:
    singular, errors, directions = fit.spectrum()
    root = directions[resolved] / singular[resolved, None]
    spreads = lengths(root.T)
    for k in np.flatnonzero(~resolved):
        # An error in J tilts a flat direction towards parameter i by up to error · spreadᵢ.
        flat = singular[k] + SIGNIFICANT * errors[k] <= max(sigma, FLAT * singular[0])
        tilt = (
            SIGNIFICANT * (singular[k] + errors[k]) * spreads + 1e-6
            if flat
            else 0.1 * errors[k] * spreads
        )
        involved = np.abs(directions[k]) >= np.minimum(tilt, np.abs(directions[k]).max())
        if flat:
            idle = lengths(fit.jacobian.T) <= 10 * (singular + errors)[~resolved].max()
            _flag(result, names[involved & (idle | (involved.sum() == 1))], NO_EFFECT)
        _flag(result, names[involved], CONFOUNDED if flat else TOO_FEW_TRIALS)
    doubtful = lengths(root.T @ root @ fit.error.T) >= LARGEST_RELATIVE_ERROR * spreads
    _flag(result, names[doubtful], TOO_FEW_TRIALS)


def _fill_in(result: Uncertainty, names: Array, covariance: Covariance, units: Array) -> None:
    root, classical = covariance.root * units[:, None], covariance.classical * units[:, None]
    known = np.flatnonzero([name not in result.flags for name in names])
    errors, plain = (np.maximum(lengths(r), 1e-16 * units)[known] for r in (root, classical))
    normalised = root[known] / errors[:, None]
    result.stderr.update(zip(names[known], errors.tolist(), strict=True))
    result.classical_stderr.update(zip(names[known], plain.tolist(), strict=True))
    for name, row in zip(names[known], (normalised @ normalised.T).tolist(), strict=True):
        result.correlation[name] = dict(zip(names[known], row, strict=True))


def _by_observation(
    fit: Linearisation, covariance: Covariance, vector: Vector
) -> Array | dict[str, Array]:
    errors = lengths(fit.jacobian[: len(fit.units)] @ covariance.root) * fit.units
    return vector.as_recorded(errors)
