"""Best known fits, from many descents of SciPy and then CMA-ES. They are not proven optima."""

import cma
import numpy as np

from benchmarks.problems.errors import OVERFLOW
from benchmarks.runners import fit_peers
from benchmarks.runners.job import Job, Progress

EVALUATIONS_PER_PARAMETER = 1200
SEED = 1000  # no suite uses it


def _polish(fit, start):
    """Gauss-Newton steps stall early on kinks and on likelihoods."""

    def value(u):
        errors = fit.errors(fit.box.from_cube(u))
        return OVERFLOW if errors is None else errors.value

    options = {"bounds": [0, 1], "seed": SEED, "maxfevals": 3000, "verbose": -9, "verb_log": 0}
    start = np.clip(fit.box.to_cube(start), 0, 1)
    best = min(start, cma.fmin2(value, start, 0.01, options)[0], key=value)
    return {"value": value(best), "x": fit.box.from_cube(best).tolist()}


def best_known(fit):
    points = []

    def observe(u):
        points.append(fit.box.from_cube(u))
        errors = fit.errors(points[-1])
        progress.add(np.inf if errors is None else errors.value)
        return None if errors is None else errors.as_squares()

    job = Job("SciPy trf", SEED, EVALUATIONS_PER_PARAMETER * len(fit.box))
    with Progress(job.budget) as progress:
        fit_peers.solve(job, observe, np.full(len(fit.box), 0.5), progress, resolution=1e-5)
    return _polish(fit, points[np.argmin(progress.scores)])
