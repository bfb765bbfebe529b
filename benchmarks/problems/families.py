"""Families of related tuning tasks. ``make_task(family, index)`` gives an Optuna objective."""

import functools

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.problems import tables
from benchmarks.problems.errors import Box

SIZES = {"hpobench": 8, "hpolib": 4, "ellipsoid": 5, "two_wells": 4, "kernel_ridge": 4}


def directions(family):
    return ["minimize"] * (2 if family == "hpolib" else 1)


def tabular(family, index):
    table = tables.rows(family, index)
    return lambda trial: tables.objectives(family, table[tables.suggest_key(family, trial)])


def ellipsoid(index, mirrored):
    rng = np.random.default_rng(0)
    centre = rng.uniform(1.5, 3, 4) * rng.choice([-1, 1], 4)
    optimum = (centre + 0.5 * rng.standard_normal((5, 4)))[index] * (-1 if mirrored else 1)
    box = Box.between(np.full(4, -5.0), np.full(4, 5.0))
    return lambda trial: float(5.0 ** np.arange(4) @ (box.suggest(trial) - optimum) ** 2)


def two_wells(index):
    """A narrow deep well and a broad shallow one in five of eight parameters; both drift."""
    shared, own = np.random.default_rng(1), np.random.default_rng([1, index])
    centres = shared.uniform(0.15, 0.85, (2, 5)) + 0.05 * own.standard_normal((2, 5))
    sharpness = np.array([[6.0], [2.0]]) * shared.uniform(0.3, 2, (2, 5))
    depths = np.array([1.0, 0.5]) * own.uniform(0.8, 1.2, 2)
    box = Box.between(np.zeros(8), np.ones(8))

    def objective(trial):
        x = box.suggest(trial)[:5]
        return float(-depths @ np.exp(-np.sum(sharpness * (x - centres) ** 2, axis=1)))

    return objective


def kernel_ridge(index):
    """Validation error of kernel regression on a random data set; the space is conditional."""
    rng = np.random.default_rng([2, index])
    inputs = rng.uniform(-1, 1, (160, 4))
    a, b, c = rng.uniform(0.7, 1.3, 3)
    targets = np.sin(3 * a * inputs[:, 0] * inputs[:, 1]) + b * inputs[:, 2] ** 2
    targets += 0.1 * c * rng.standard_normal(160)

    def objective(trial):
        scaled = inputs * [trial.suggest_float(f"scale{i}", 0.03, 10, log=True) for i in range(4)]
        kernel = trial.suggest_categorical("kernel", ["gauss", "laplace", "polynomial"])
        if kernel == "polynomial":
            gram = (1 + scaled @ scaled[:80].T / 4) ** trial.suggest_int("degree", 1, 5)
        else:
            metric = "sqeuclidean" if kernel == "gauss" else "cityblock"
            gram = np.exp(-cdist(scaled, scaled[:80], metric))
        ridge = trial.suggest_float("ridge", 1e-5, 10, log=True)
        fitted = gram[80:] @ np.linalg.solve(gram[:80] + ridge * np.eye(80), targets[:80])
        return float(np.log(np.mean((fitted - targets[80:]) ** 2)))

    return objective


@functools.cache
def make_task(family, index, mirrored=False):
    if family == "ellipsoid":
        return ellipsoid(index, mirrored)
    if family in tables.KINDS:
        return tabular(family, index)
    return {"two_wells": two_wells, "kernel_ridge": kernel_ridge}[family](index)
