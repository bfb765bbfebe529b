"""The boxes in which hypervolumes are measured. No run of a suite plays a part in them."""

import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize

from benchmarks.problems import tables
from benchmarks.runners.fronts import feasible_rows

SEED = 1000  # no suite uses it
MARGIN = 1.1


def _box(ideal, worst):
    corners = ideal, ideal + MARGIN * (worst - ideal)
    return [[float(f"{value:.6g}") for value in corner] for corner in corners]


def of_problem(problem):
    """From the ideal point of a long NSGA-II run to its nadir.

    Where the median of a random front lies beyond that, the box reaches there, so that the early
    trials of a hard problem count too.
    """
    front = minimize(problem, NSGA2(pop_size=100), ("n_gen", 100), seed=SEED).F
    x = np.random.default_rng(SEED).uniform(problem.xl, problem.xu, (300, problem.n_var))
    rows = feasible_rows(*problem.evaluate(x, return_values_of=["F", "G"]))
    random_front = moocore.filter_dominated(rows[np.isfinite(rows).all(axis=1)])
    return _box(front.min(axis=0), np.maximum(front.max(axis=0), np.median(random_front, axis=0)))


def of_hpolib(index):
    rows = [tables.objectives("hpolib", row) for row in tables.rows("hpolib", index).values()]
    front = moocore.filter_dominated(np.array(rows))
    return _box(front.min(axis=0), front.max(axis=0))
