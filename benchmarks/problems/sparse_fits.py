"""Large fits in which each residual depends on few parameters. The data are exact."""

import functools

import numpy as np
from scipy.interpolate import BSpline

from benchmarks.problems.errors import Box, Errors, Fit
from benchmarks.problems.least_squares import collection

SPARSE = 0.15


def _fit(model, low, high, rng):
    box = Box.between(low, high)
    truth = rng.uniform(0.25, 0.75, len(box))
    measured, start = model(box.from_cube(truth)), box.from_cube(rng.normal(truth, 0.1).clip(0, 1))
    first = np.sum((model(start) - measured) ** 2)
    return Fit(box, lambda x: Errors(model(x) - measured), start, lambda v: v / first, 1e-8)


def experiments(seed):
    """20 decays, each with its own amplitude, rate and baseline, and two shared parameters."""
    times, heat = np.linspace(0, 5, 10), np.linspace(-1, 1, 20)[:, None]

    def model(x):
        (amplitude, rate, baseline), (activation, saturation) = x[:60].reshape(3, 20, 1), x[60:]
        signal = amplitude * np.exp(-rate * np.exp(activation * heat) * times) + baseline
        return (signal / (1 + saturation * signal**2) ** 0.5).ravel()

    low = np.append(np.repeat([0.5, 0.1, -1], 20), [0, 0])
    high = np.append(np.repeat([5, 2, 1], 20), [1, 0.2])
    return _fit(model, low, high, np.random.default_rng(seed))


def tone_curve(seed):
    """50 knots of a cubic spline, seen through a saturating sensor at 200 levels."""
    knots = np.r_[[0] * 3, np.linspace(0, 1, 48), [1] * 3]
    basis = BSpline.design_matrix(np.linspace(0, 1, 200), knots, 3).toarray()
    return _fit(
        lambda x: np.tanh(basis @ x), np.full(50, -2), np.full(50, 2), np.random.default_rng(seed)
    )


def sensor_network(seed):
    """The positions of 40 sensors, from their distances to neighbours and to three beacons."""
    rng = np.random.default_rng(seed)
    places = np.stack(np.meshgrid(np.arange(8.0), np.arange(5.0)), -1).reshape(-1, 2)
    near = np.linalg.norm(places[:, None] - places, axis=2) < 1.5
    first, second = np.nonzero(np.triu(near, 1))
    beacons = np.array([[-2, -2], [9, -2], [3, 7]])

    def model(x):
        at = x.reshape(-1, 2)
        links = np.vstack([at[first] - at[second], *(at[::3] - beacon for beacon in beacons)])
        return np.linalg.norm(links, axis=1)

    return _fit(model, places.ravel() - 0.8, places.ravel() + 0.8, rng)


@functools.cache
def sparse_names(name):
    """Those of a collection whose Jacobian, near the start, is at most 15% full."""
    names = []
    for key, problem in collection(name).items():
        start, residuals = np.asarray(problem["inputs"]["params"], float), problem["noise_free_fun"]
        x = start + np.random.default_rng(0).uniform(0.01, 0.02, len(start))
        sample = np.eye(len(x))[:: max(len(x) // 20, 1)]
        if np.mean([residuals(x + 1e-3 * axis) != residuals(x) for axis in sample]) <= SPARSE:
            names.append(key)
    return names


OWN = {experiments: 62, tone_curve: 50, sensor_network: 80}
