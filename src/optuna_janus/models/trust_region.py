"""Minimises a quadratic inside the unit ball and a box."""

import math
from collections.abc import Callable

import numpy as np

from optuna_janus.models.arrays import TINY, Array

# For the free coordinates, with the others held at u: curvatures, slopes and directions (rows).
Spectrum = Callable[[Array, Array], tuple[Array, Array, Array]]


def least_squares_spectrum(jacobian: Array, residuals: Array) -> Spectrum:
    """Of |r + J u|² / 2, without forming JᵀJ, which would square the condition number."""

    def spectrum(free: Array, held: Array) -> tuple[Array, Array, Array]:
        left, singular, right = np.linalg.svd(jacobian[:, free], full_matrices=False)
        return singular * singular, singular * ((residuals + jacobian @ held) @ left), right

    return spectrum


def quadratic_spectrum(gradient: Array, hessian: Array) -> Spectrum:
    """Of g·u + uᵀHu / 2."""

    def spectrum(free: Array, held: Array) -> tuple[Array, Array, Array]:
        curvatures, directions = np.linalg.eigh(hessian[free][:, free])
        return curvatures, (gradient + hessian @ held)[free] @ directions, directions.T

    return spectrum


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
        if length <= 1.02 * radius:
            break
        shift += (length / radius - 1) * length**2 / float(z @ (z / shifted))
    return -z


def bounded_step(spectrum: Spectrum, low: Array, high: Array, damping: float = 0.0) -> Array:
    """The step within the unit ball; a coordinate that leaves the box is held at its face."""
    free = low < high
    u = np.where(free, 0.0, low)
    while free.any():
        held = np.where(free, 0.0, u)
        room = max(1 - held @ held, 1e-6)
        curvatures, slopes, directions = spectrum(free, held)
        u[free] = ball_step(curvatures, slopes, math.sqrt(room), damping) @ directions
        blocked = (u < low) | (u > high)
        if not blocked.any():
            break
        u, free = np.minimum(np.maximum(u, low), high), free & ~blocked
    return u
