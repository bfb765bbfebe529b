"""Minimises a quadratic inside the unit ball and a box."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optuna_janus.data.arrays import TINY, Array

MOST_RELEASES = 15  # further solves, to free coordinates that were held at a face too early
RADIUS_TOLERANCE = 1.02


class Subproblem(NamedTuple):
    """A quadratic in u.

    ``spectrum(free, held)`` gives its curvatures, slopes and directions (rows) in the free
    coordinates, beside the held ones.
    """

    gradient: Callable[[Array], Array]
    spectrum: Callable[[Array, Array], tuple[Array, Array, Array]]


def least_squares_spectrum(jacobian: Array, residuals: Array) -> Subproblem:
    """|r + J u|² / 2. JᵀJ is never formed, since that would square the condition number."""

    def spectrum(free: Array, held: Array) -> tuple[Array, Array, Array]:
        left, singular, right = np.linalg.svd(jacobian[:, free], full_matrices=False)
        return singular * singular, singular * ((residuals + jacobian @ held) @ left), right

    return Subproblem(lambda u: (residuals + jacobian @ u) @ jacobian, spectrum)


def quadratic_spectrum(slope: Array, hessian: Array) -> Subproblem:
    """g·u + uᵀHu / 2."""

    def spectrum(free: Array, held: Array) -> tuple[Array, Array, Array]:
        curvatures, directions = np.linalg.eigh(hessian[free][:, free])
        return curvatures, (slope + hessian @ held)[free] @ directions, directions.T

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


def _free_minimum(problem: Subproblem, u: Array, free: Array, damping: float) -> Array:
    held = np.where(free, 0.0, u)
    if free.any():
        curvatures, slopes, directions = problem.spectrum(free, held)
        room = math.sqrt(max(1 - held @ held, 1e-6))
        held[free] = ball_step(curvatures, slopes, room, damping) @ directions
    return held


def _pulled_inwards(problem: Subproblem, u: Array, free: Array, low: Array, high: Array) -> Array:
    """The held coordinates whose Lagrange multiplier has the wrong sign."""
    gradient = problem.gradient(u)
    ball = max(-float(gradient[free] @ u[free]) / (float(u[free] @ u[free]) + TINY), 0)
    pull = -(gradient + ball * u)
    return ~free & (low < high) & np.where(u <= low, pull > 0, pull < 0)


def bounded_step(problem: Subproblem, low: Array, high: Array, damping: float = 0.0) -> Array:
    """The minimum within the unit ball and the box, by an active set.

    Coordinates that leave the box are first held at its faces all at once. Those that pull back
    in are then freed, as in Stark and Parker's bounded-variable least squares.
    """
    free = low < high
    u = np.where(free, 0.0, low)
    while True:
        aim = _free_minimum(problem, u, free, damping)
        u = np.minimum(np.maximum(aim, low), high)
        if (u == aim).all():
            break
        free = free & (u == aim)
    settled = True
    for _ in range(0 if free.all() else MOST_RELEASES):
        if settled:
            released = _pulled_inwards(problem, u, free, low, high)
            if not released.any():
                break
            free = free | released
        aim = _free_minimum(problem, u, free, damping)
        inside = np.minimum(np.maximum(aim, low), high)
        reach = np.divide(inside - u, aim - u, out=np.ones(len(u)), where=inside != aim)
        blocked = (inside != aim) & (reach <= reach.min())
        u, free = np.where(blocked, inside, u + reach.min() * (aim - u)), free & ~blocked
        settled = not blocked.any()
    return np.minimum(np.maximum(u, low), high)
