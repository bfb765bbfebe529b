"""Minimises a local model within a trust region, without spending a trial.

Steps are solved for in u = offset / scale, where the trust region is |u @ shape| <= 1.
"""

import math
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import TINY, Array
from optuna_janus.data.cube import Cube
from optuna_janus.models.failures import Wall
from optuna_janus.models.local import LocalModel
from optuna_janus.models.loss import WORST_CASE
from optuna_janus.models.trust_region import (
    Subproblem,
    bounded_step,
    least_squares_spectrum,
    quadratic_spectrum,
)

ITERATIONS = 6  # of Gauss-Newton; the model is rarely worth more
BACKTRACKING = 0.4 ** np.arange(5)[:, None]  # shares of a step, all tried at once
ENOUGH = 1e-3  # of the fall so far: a smaller gain ends the iterations
TOLERANCE = 1e-9  # of SLSQP
PRICE_OF_VIOLATION = 100  # against the loss; both are scaled to about 1
HELD_SCALE = 1e3  # a held parameter takes up no room in the ball
CELL_REACH = 1.5  # a discrete parameter's region always holds its neighbouring values


@dataclass(frozen=True)
class Region:
    """An ellipsoid that reaches ``scale`` along the axes, cut by a box and perhaps a wall."""

    scale: Array
    low: Array
    high: Array
    damping: float = 0.0
    wall: Wall | None = None
    shape: Array | None = None


def _linearised(model: LocalModel, u: Array, outputs: Array, scale: Array) -> Subproblem:
    """The Gauss-Newton model at u, plus the remainder's own quadratic."""
    m, jacobian = model.n_components, model.regression.jacobian(u * scale) * scale
    r, slopes = model.loss.as_squares(outputs[:m], jacobian[:m])
    if not model.has_remainder:
        return least_squares_spectrum(slopes, r - slopes @ u)
    hessian = model.regression.hessian(m) * scale * scale[:, None] + 2 * slopes.T @ slopes
    return quadratic_spectrum(jacobian[m] + 2 * r @ slopes - hessian @ u, hessian)


def _gauss_newton(model: LocalModel, region: Region) -> Array:
    scale = region.scale
    low, high = region.low / scale, region.high / scale
    u = np.minimum(np.maximum(0, low), high)
    outputs = model.regression(u * scale)
    start = loss = float(model.loss_of(outputs))
    once = region.damping or not model.n_components
    for _ in range(1 if once else ITERATIONS):
        problem = _linearised(model, u, outputs, scale)
        aim = bounded_step(problem, low, high, region.damping, region.shape)
        tries = u + BACKTRACKING * (aim - u)
        predictions = model.regression(tries * scale)
        losses = model.loss_of(predictions)
        best = losses.argmin()
        gain = loss - losses[best]
        if not gain > 0:
            break
        u, outputs, loss = tries[best], predictions[best], losses[best]
        if gain < ENOUGH * (start - loss):
            break
    return u * scale


def _pieces(model: LocalModel, offset: Array, margins: Array) -> tuple[Array, Array]:
    """Values and gradients: of the loss's smooth pieces, then of the constraints."""
    regression, m, first = model.regression, model.n_components, model.first_constraint
    outputs, jacobian = regression(offset), regression.jacobian(offset)
    losses, slopes = model.loss.pieces(outputs[:m], jacobian[:m], regression.centre[:m])
    return (
        np.concatenate([losses + outputs[m:first].sum(), outputs[first:] + margins]),
        np.vstack([slopes + jacobian[m:first].sum(axis=0), jacobian[first:]]),
    )


def _programme(model: LocalModel, region: Region, start: Array, margins: Array) -> Array:
    """Minimise t subject to loss <= t, the constraints and the region, by SLSQP.

    A slack, at a high price, keeps the problem solvable from an infeasible centre.
    """
    from scipy.optimize import minimize

    scale, d = region.scale, len(region.scale)
    metric = np.eye(d) if region.shape is None else region.shape @ region.shape

    def terms(u: Array) -> tuple[Array, Array]:
        values, slopes = _pieces(model, u * scale, margins)
        return values, slopes * scale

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
            slacks @ z[d:] - (terms(u)[0] - levels) / sizes, 1 - u @ metric @ u, height - normal @ u
        ]

    def room_slopes(z: Array) -> Array:
        rows = np.hstack([-terms(z[:d])[1] / sizes[:, None], slacks])
        return np.vstack([rows, np.r_[-2 * metric @ z[:d], 0, 0], np.r_[-normal, 0, 0]])

    prices = np.r_[np.zeros(d), 1, PRICE_OF_VIOLATION]
    bounds = [*zip(region.low / scale, region.high / scale, strict=True), (None, None), (0, None)]
    result = minimize(
        lambda z: (prices @ z, prices), np.r_[start / scale, 0, 0], jac=True, method="SLSQP",
        bounds=bounds, constraints={"type": "ineq", "fun": room, "jac": room_slopes},
        options={"maxiter": 40, "ftol": TOLERANCE},
    )  # fmt: skip
    u = np.nan_to_num(result.x[:d])
    return np.clip(u / max(1.0, math.sqrt(abs(u @ metric @ u))) * scale, region.low, region.high)


def best_offset(model: LocalModel, region: Region) -> Array:
    """The offset of least predicted loss that is likely to be feasible."""
    offset = _gauss_newton(model, region)
    first, regression = model.first_constraint, model.regression
    blocked = region.wall is not None and region.wall[0] @ offset > region.wall[1]
    violated = model.constrained and (regression(offset)[first:] > 0).any()
    if not (blocked or violated or model.loss is WORST_CASE):
        return offset
    offset = _programme(model, region, offset, np.zeros(len(regression.centre) - first))
    if model.constrained:  # a step onto the predicted boundary would miss it half the time
        slopes = np.abs(regression.jacobian(offset)[first:]) @ region.scale
        margins = regression.deviations(offset)[first:] + TOLERANCE * slopes
        offset = _programme(model, region, offset, margins)
    return offset


def best_point(
    model: LocalModel,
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
    origin, axes, stretch = model.window.origin, model.window.axes, model.regression.stretch
    low, high = -origin[axes], 1 - origin[axes]

    def solve(scale: Array, low: Array, high: Array) -> Array:
        point = origin.copy()
        point[axes] += best_offset(model, Region(scale, low, high, damping, wall, stretch.shape))
        return cube.snap(point)

    discrete = cube.discrete[axes]
    semi_axes = radius / stretch.scales
    scale = np.maximum(semi_axes, CELL_REACH * cube.spacing(origin)[axes])
    if not discrete.any():
        return solve(scale, low, high)
    starts = [solve(scale, low, high), origin] if start is None else [start]
    points = []
    for rounded in starts:
        held = (rounded - origin)[axes]
        box = np.where(discrete, held, low), np.where(discrete, held, high)
        points.append(solve(np.where(discrete, HELD_SCALE, semi_axes), *box))
    return points[np.lexsort(model.predict(np.array(points)[:, axes]))[0]]
