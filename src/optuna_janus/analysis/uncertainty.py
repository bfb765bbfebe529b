"""Standard errors of fitted parameters: σ² (JᵀJ)⁻¹ with σ² = |r|² / (m - rank J)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna import Study

from optuna_janus.analysis.diagnosis import describe_regime
from optuna_janus.analysis.jacobian import Linearisation, Neighbourhood, linearise
from optuna_janus.analysis.text import Printable, aligned, show
from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, lengths, smallest
from optuna_janus.models.inference import explaining_norm, fit_weights
from optuna_janus.models.loss import SQUARES
from optuna_janus.models.quadratic import VALUE_CURVATURE, Design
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

FLAT = 1e-3  # of the steepest direction
LARGEST_RELATIVE_ERROR = 0.15
LARGEST_STEP = 0.5  # to the predicted optimum, in standard errors


@dataclass(repr=False)
class Uncertainty(Printable):
    """How well the trials determine each parameter.

    Attributes:
        params: The best trial's parameters.
        stderr: Standard errors in the parameters' own units; ``inf`` where there is none.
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


def _weights(archive: Archive, near: Neighbourhood) -> Array | float | None:
    """The weights under which the objective is a sum of squares, if there are any."""
    distances = lengths(near.offsets)
    order = smallest(np.where(distances > 1e-4, distances, np.inf), 4 * len(near.axes) + 50)
    order = order[distances[order] > 1e-4]
    rows = np.r_[near.centre, near.rows[order]]
    s, values = archive.components(rows), archive.values[rows, 0]
    s = s / (np.abs(s).max() + TINY)
    if explaining_norm(s, values) is SQUARES:
        return 1.0
    scale = np.median(np.abs(values - values[0])) + TINY
    design = Design(near.offsets[order], VALUE_CURVATURE)
    weighting = fit_weights(design, s, (values - values[0]) / scale, values[0] / scale)
    return weighting.weights if weighting is not None and weighting.exact else None


def estimate_uncertainty(study: Study) -> Uncertainty:
    """Standard errors and correlations at the best trial, with no further evaluation.

    The trials must carry residuals, or component losses that are squared errors. The errors are
    taken to be independent and of equal variance, as in ``scipy.optimize.curve_fit``.
    """
    if len(study.directions) != 1:
        raise ValueError(f"study must have one objective, got {len(study.directions)}.")
    history = History.of(study)
    archive, names = history.archive, history.space.names
    near, best = Neighbourhood.of_best(archive), archive.best(np.arange(len(archive)))
    if best is None:
        result = Uncertainty(stderr=dict.fromkeys(names, math.inf))
        return _give_up(
            result, NO_ESTIMATE, "No trial has a finite value: all failed, or none ran."
        )
    trial = history.regime.records[best if near is None else near.centre].trial
    params = {name: value for name, value in trial.params.items() if name in names}
    result = Uncertainty(params, dict.fromkeys(params, math.inf))
    result.messages += describe_regime(history)
    if near is None:
        return _give_up(result, NO_ESTIMATE, "No trial has residuals: use set_residuals.")
    free = np.array([names[axis] for axis in near.axes], object)
    _flag(result, [name for name in params if name not in free], DISCRETE)
    if not len(free):
        return result
    weights = _weights(archive, near)
    if weights is None:
        return _give_up(
            result,
            NO_ESTIMATE,
            "The objective is not a weighted sum of the squared residuals, nor a function of "
            "one that rises with it. Check the direction; record a penalty as further residuals.",
        )
    fit = linearise(archive, near, weights)
    if fit is None:
        needed = f"At least {len(free) + 3} trials with residuals are needed."
        return _give_up(result, TOO_FEW_TRIALS, needed)
    cube = archive.cube
    raw = cube.decode(archive.points[near.centre])
    units = (cube.span * np.where(cube.log, raw, 1))[near.axes]  # per unit of the cube
    above, below = (raw - cube.low)[near.axes], (cube.high - raw)[near.axes]
    room_downhill = np.where(fit.residuals @ fit.jacobian > 0, above, below)
    cells = cube.spacing(archive.points[near.centre])[near.axes]
    held = (room_downhill <= 1e-6 * units) & fit.has_effect()
    _flag(result, free[held], ON_BOUND)
    if not held.all():
        _estimate(result, fit.along(~held), free[~held], units[~held], cells[~held])
    return result


def _estimate(
    result: Uncertainty, fit: Linearisation, names: Array, units: Array, cells: Array
) -> None:
    """Invert JᵀJ on the directions that stand out from J's own error."""
    singular, errors, directions = fit.spectrum()
    resolved = singular > np.maximum(3 * errors, 1e-12 * singular[0])
    spare = len(fit.residuals) - int(resolved.sum())
    if spare <= 0:
        message = "There are no more residuals than parameters, so the data's scatter is unknown."
        _give_up(result, NO_ESTIMATE, message)
        return
    root = directions[resolved] / singular[resolved, None]
    inverse, sigma = root.T @ root, float(lengths(fit.residuals)) / math.sqrt(spare)
    spreads = np.sqrt(inverse.diagonal())
    pull = root @ (fit.residuals @ fit.jacobian)  # the Gauss-Newton step, whitened
    leeway = LARGEST_STEP * sigma + lengths(fit.jacobian.T) @ cells / 2  # a grid comes no closer
    close, at_rounding = lengths(pull) <= leeway, lengths(pull @ root) < 1e-10
    result.converged = bool(resolved.any() and (close or at_rounding))
    if not result.converged and resolved.any():
        message = "The fit has not converged: run more trials, unless a constraint holds it back."
        _give_up(result, NOT_CONVERGED, message)
        return
    if result.converged and (not close or sigma == 0):
        result.messages.append("The fit is exact, so the errors show rounding, not scatter.")
    for k in np.flatnonzero(~resolved):
        # An error in J tilts a flat direction towards parameter i by up to error · spreadᵢ.
        flat = singular[k] + 3 * errors[k] <= max(sigma, FLAT * singular[0])
        tilt = 3 * (singular[k] + errors[k]) * spreads + 1e-6 if flat else 0.1 * errors[k] * spreads
        involved = np.abs(directions[k]) >= np.minimum(tilt, np.abs(directions[k]).max())
        if flat:
            idle = lengths(fit.jacobian.T) <= 10 * (singular + errors)[~resolved].max()
            _flag(result, names[involved & (idle | (involved.sum() == 1))], NO_EFFECT)
        _flag(result, names[involved], CONFOUNDED if flat else TOO_FEW_TRIALS)
    doubtful = lengths(inverse @ fit.error.T) >= LARGEST_RELATIVE_ERROR * spreads
    _flag(result, names[doubtful], TOO_FEW_TRIALS)
    known = [(i, name) for i, name in enumerate(names) if name not in result.flags]
    for i, name in known:
        result.stderr[name] = float(max(sigma * spreads[i], 1e-16) * units[i])
        correlations = {other: inverse[i, j] / spreads[i] / spreads[j] for j, other in known}
        result.correlation[name] = {other: float(r) for other, r in correlations.items()}
