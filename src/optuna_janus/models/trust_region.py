"""Minimises a quadratic inside a box and the unit ball, or an ellipsoid |u @ shape| <= 1."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optuna_janus.data.arrays import TINY, Array, lengths

MOST_RELEASES = 15  # further solves, to free coordinates that were held at a face too early
RADIUS_TOLERANCE = 1.02  # a trust radius is only a guess


Restriction = Callable[[Array], Array]


class Subproblem(NamedTuple):
    """A quadratic in u.

    ``spectrum(restrict, start)`` gives its curvatures, slopes and directions (rows) at ``start``,
    in the coordinates into which ``restrict`` turns a row of slopes.
    """

    gradient: Callable[[Array], Array]
    spectrum: Callable[[Restriction, Array], tuple[Array, Array, Array]]


def least_squares_spectrum(jacobian: Array, residuals: Array) -> Subproblem:
    """|r + J u|² / 2. JᵀJ is never formed, since that would square the condition number."""

    def spectrum(restrict: Restriction, start: Array) -> tuple[Array, Array, Array]:
        left, singular, right = np.linalg.svd(restrict(jacobian), full_matrices=False)
        return singular * singular, singular * ((residuals + jacobian @ start) @ left), right

    return Subproblem(lambda u: (residuals + jacobian @ u) @ jacobian, spectrum)


def quadratic_spectrum(slope: Array, hessian: Array) -> Subproblem:
    """g·u + uᵀHu / 2."""

    def spectrum(restrict: Restriction, start: Array) -> tuple[Array, Array, Array]:
        curvatures, directions = np.linalg.eigh(restrict(restrict(hessian).T))
        return curvatures, restrict(slope + hessian @ start) @ directions, directions.T

    return Subproblem(lambda u: slope + hessian @ u, spectrum)


def ball_step(curvatures: Array, slopes: Array, radius: float, damping: float = 0.0) -> Array:
    """z = -slopes / (curvatures + λ), with the least λ that keeps z within ``radius``.

    λ is at least ``damping`` times the mean curvature. Newton's method on 1/|z| finds it
    (Moré and Sorensen, 1983).
    """
    size = max(float(np.abs(curvatures).max()), float(np.abs(slopes).max()) / radius)
    if size < TINY:
        return np.zeros_like(slopes)
    curvatures, slopes = curvatures / size, slopes / size
    shift = max(-float(curvatures.min()), 0) * (1 + 1e-12) + 1e-26
    if damping:
        shift += damping * float(np.abs(curvatures).mean())
    for _ in range(30):
        shifted = curvatures + shift
        z = slopes / shifted
        length = math.sqrt(z @ z)
        if length <= RADIUS_TOLERANCE * radius:
            break
        shift += (length / radius - 1) * length**2 / float(z @ (z / shifted))
    return -z


def _free_minimum(
    problem: Subproblem, u: Array, free: Array, damping: float, shape: Array | None
) -> Array:
    start = np.where(free, 0.0, u)
    if not free.any():
        return start
    basis, used = None, float(start @ start)
    if shape is not None:  # the held coordinates cut a smaller ellipsoid out, off the centre
        across, triangle = np.linalg.qr(shape[free].T)
        basis = np.linalg.inv(triangle)
        start[free] = -basis @ (start @ shape @ across)
        used = float(lengths(start @ shape)) ** 2

    def restrict(slopes: Array) -> Array:
        return slopes[..., free] if basis is None else slopes[..., free] @ basis

    curvatures, slopes, directions = problem.spectrum(restrict, start)
    step = ball_step(curvatures, slopes, math.sqrt(max(1 - used, 1e-6)), damping) @ directions
    start[free] += step if basis is None else basis @ step
    return start


def _pulled_inwards(
    problem: Subproblem, u: Array, free: Array, low: Array, high: Array, shape: Array | None
) -> Array:
    """The held coordinates whose Lagrange multiplier has the wrong sign."""
    gradient, normal = problem.gradient(u), u if shape is None else shape @ (u @ shape)
    ball = max(
        -float(gradient[free] @ normal[free]) / (float(normal[free] @ normal[free]) + TINY), 0
    )
    pull = -(gradient + ball * normal)
    return ~free & (low < high) & np.where(u <= low, pull > 0, pull < 0)


def bounded_step(
    problem: Subproblem, low: Array, high: Array, damping: float = 0.0, shape: Array | None = None
) -> Array:
    """The minimum within the ellipsoid and the box, by an active set.

    Coordinates that leave the box are first held at its faces: all at once, or in turn where
    that could leave an oblique ellipsoid. Those that pull back in are then freed,
    as in Stark and Parker's bounded-variable least squares.
    """
    free, settled = low < high, shape is None
    u = np.where(free, 0.0, low)
    while settled:
        aim = _free_minimum(problem, u, free, damping, shape)
        u = np.minimum(np.maximum(aim, low), high)
        if (u == aim).all():
            break
        free = free & (u == aim)
    for _ in range(MOST_RELEASES + (0 if settled else len(u))):
        if settled and free.all():
            break
        if settled:
            released = _pulled_inwards(problem, u, free, low, high, shape)
            if not released.any():
                break
            free = free | released
        aim = _free_minimum(problem, u, free, damping, shape)
        inside = np.minimum(np.maximum(aim, low), high)
        reach = np.divide(inside - u, aim - u, out=np.ones(len(u)), where=inside != aim)
        blocked = (inside != aim) & (reach <= reach.min())
        u, free = np.where(blocked, inside, u + reach.min() * (aim - u)), free & ~blocked
        settled = not blocked.any()
    return np.minimum(np.maximum(u, low), high)
