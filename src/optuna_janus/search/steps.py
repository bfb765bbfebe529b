"""Minimises a surrogate within a trust region, without spending a trial.

Steps are solved for in u = offset / scale, where the trust region is the unit ball.
"""

import math
from dataclasses import dataclass

import numpy as np

from optuna_janus.models.arrays import TINY, Array
from optuna_janus.models.cube import Cube
from optuna_janus.models.failures import Wall
from optuna_janus.models.trust_region import (
    Spectrum,
    bounded_step,
    least_squares_spectrum,
    quadratic_spectrum,
)
from optuna_janus.search.surrogate import Surrogate

ITERATIONS = 6
BACKTRACKING = np.array([1, 0.5, 0.25, 0.1, 0.03])[:, None]
WORST_COMPONENTS = 100


@dataclass(frozen=True)
class Region:
    """The ellipsoid with semi-axes ``scale``, cut by a box of offsets and perhaps a wall."""

    scale: Array
    low: Array
    high: Array
    damping: float = 0.0
    wall: Wall | None = None


def _linearised(surrogate: Surrogate, u: Array, outputs: Array, scale: Array) -> Spectrum:
    """The Gauss-Newton model at u, plus the remainder's own quadratic."""
    m = surrogate.n_components
    jacobian = surrogate.model.jacobian(u * scale) * scale
    slopes, s = jacobian[:m], outputs[:m]
    if surrogate.order == 1:  # iteratively reweighted least squares
        weights = (np.abs(s) + 1e-3 * np.abs(s).mean() + TINY) ** -0.5
        slopes, s = slopes * weights[:, None], s * weights
    if not surrogate.has_remainder:
        return least_squares_spectrum(slopes, s - slopes @ u)
    hessian = surrogate.model.hessian(m) * scale * scale[:, None] + 2 * slopes.T @ slopes
    return quadratic_spectrum(jacobian[m] + 2 * s @ slopes - hessian @ u, hessian)


def _gauss_newton(surrogate: Surrogate, region: Region) -> Array:
    scale = region.scale
    low, high = region.low / scale, region.high / scale
    u = np.minimum(np.maximum(0, low), high)
    outputs = surrogate.model(u * scale)
    start = loss = float(surrogate.loss_of(outputs))
    once = region.damping or not surrogate.n_components
    for _ in range(1 if once else ITERATIONS):
        aim = bounded_step(_linearised(surrogate, u, outputs, scale), low, high, region.damping)
        tries = u + BACKTRACKING * (aim - u)
        predictions = surrogate.model(tries * scale)
        losses = surrogate.loss_of(predictions)
        best = losses.argmin()
        gain = loss - losses[best]
        if not gain > 0:
            break
        u, outputs, loss = tries[best], predictions[best], losses[best]
        if gain < 1e-3 * (start - loss):
            break
    return u * scale


def _programme(surrogate: Surrogate, region: Region, start: Array, margins: Array) -> Array:
    """Minimise t subject to loss <= t, the constraints and the region, by SLSQP.

    A slack, at a high price, keeps the problem solvable from an infeasible centre.
    """
    from scipy.optimize import minimize

    model, scale, m = surrogate.model, region.scale, surrogate.n_components
    first, d = surrogate.first_constraint, len(scale)
    worst = np.argsort(-np.abs(model.centre[:m]))[:WORST_COMPONENTS]

    def terms(u: Array) -> tuple[Array, Array]:
        """The losses (one, or one per component for the worst case), then the constraints."""
        outputs, jacobian = model(u * scale), model.jacobian(u * scale) * scale
        if surrogate.order == math.inf:
            losses, slopes = outputs[worst] ** 2, 2 * outputs[worst, None] * jacobian[worst]
        else:
            pull = 2 * outputs[:m] if surrogate.order == 2 else np.sign(outputs[:m])
            losses = surrogate.loss_of(outputs[None])
            slopes = pull @ jacobian[:m] + jacobian[m:first].sum(axis=0)
        values = np.concatenate([losses, outputs[first:] + margins])
        return values, np.vstack([slopes, jacobian[first:]])

    at_centre, slopes = terms(np.zeros(d))
    is_loss = np.arange(len(at_centre)) < len(at_centre) - len(margins)
    sizes = np.linalg.norm(slopes, axis=1) + 1e-12 * np.abs(at_centre) + TINY
    sizes[is_loss] = sizes[is_loss].max() + abs(terms(start / scale)[0][0] - at_centre[0])
    levels = np.where(is_loss, at_centre[is_loss].max(), 0)
    slacks = np.column_stack([is_loss, ~is_loss]).astype(float)
    normal, height = region.wall or (np.zeros(d), 1.0)
    normal, height = normal * scale / scale.max(), height / scale.max()

    def room(z: Array) -> Array:
        u = z[:d]
        return np.r_[
            slacks @ z[d:] - (terms(u)[0] - levels) / sizes, 1 - u @ u, height - normal @ u
        ]

    def room_slopes(z: Array) -> Array:
        rows = np.hstack([-terms(z[:d])[1] / sizes[:, None], slacks])
        return np.vstack([rows, np.r_[-2 * z[:d], 0, 0], np.r_[-normal, 0, 0]])

    prices = np.r_[np.zeros(d), 1, 100]
    bounds = [*zip(region.low / scale, region.high / scale, strict=True), (None, None), (0, None)]
    result = minimize(
        lambda z: (prices @ z, prices), np.r_[start / scale, 0, 0], jac=True, method="SLSQP",
        bounds=bounds, constraints={"type": "ineq", "fun": room, "jac": room_slopes},
        options={"maxiter": 40, "ftol": 1e-9},
    )  # fmt: skip
    u = np.nan_to_num(result.x[:d])
    return np.clip(u / max(1.0, math.sqrt(u @ u) / 1.05) * scale, region.low, region.high)


def best_offset(surrogate: Surrogate, region: Region) -> Array:
    """The offset of least predicted loss that is likely to be feasible."""
    offset = _gauss_newton(surrogate, region)
    first, model = surrogate.first_constraint, surrogate.model
    blocked = region.wall is not None and region.wall[0] @ offset > region.wall[1]
    violated = surrogate.constrained and (model(offset)[first:] > 0).any()
    if not (blocked or violated or surrogate.order == math.inf):
        return offset
    offset = _programme(surrogate, region, offset, np.zeros(len(model.centre) - first))
    if surrogate.constrained:  # a step onto the predicted boundary would miss it half the time
        margins = (
            model.deviations(offset)[first:]
            + 1e-9 * np.abs(model.jacobian(offset)[first:]) @ region.scale
        )
        offset = _programme(surrogate, region, offset, margins)
    return offset


def best_point(
    surrogate: Surrogate,
    cube: Cube,
    radius: float,
    damping: float = 0.0,
    wall: Wall | None = None,
    start: Array | None = None,
) -> Array:
    """The best legal point within ``radius``; with ``start``, its discrete values are kept.

    A discrete parameter may always move by one value. It is rounded, and the continuous ones
    then make up for the rounding.
    """
    origin, axes = surrogate.window.origin, surrogate.window.axes
    low, high = -origin[axes], 1 - origin[axes]

    def solve(region: Region) -> Array:
        point = origin.copy()
        point[axes] += best_offset(surrogate, region)
        return cube.snap(point)

    discrete = cube.discrete[axes]
    scale = np.maximum(radius, 1.5 * cube.cells(origin)[axes])
    if not discrete.any():
        return solve(Region(scale, low, high, damping, wall))
    starts = [solve(Region(scale, low, high, damping, wall)), origin] if start is None else [start]
    points = []
    for rounded in starts:
        held = (rounded - origin)[axes]
        box = np.where(discrete, held, low), np.where(discrete, held, high)
        points.append(solve(Region(np.where(discrete, 1e3, radius), *box, damping, wall)))
    return points[np.lexsort(surrogate.predict(np.array(points)[:, axes]))[0]]
