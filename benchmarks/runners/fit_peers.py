"""Least-squares solvers and pycma, on the unit cube, with random restarts."""

from functools import partial

import numpy as np
from scipy.optimize import least_squares

from benchmarks.runners.schedules import WORKERS

FAILURE_FACTOR = 3  # a mild penalty spoils a solver's model less than a huge one


class Descent:
    """One local search's view of a fit. ``observe(u)`` gives a vector, or None for a failure."""

    def __init__(self, observe, start, end_round):
        self._observe, self.end_round = observe, end_round
        self.start, self.first = start, observe(start)
        self._last = start, self.first
        end_round()

    def probe(self, u):
        if not np.array_equal(u, self._last[0]):  # solvers ask again for the point they were given
            r = self._observe(u)
            self._last = u.copy(), FAILURE_FACTOR * self.first if r is None else r
        return self._last[1].copy()

    def __call__(self, u):
        r = self.probe(u)
        self.end_round()
        return r

    def jacobian(self, u, step):
        """Forward differences, whose points can all run at once."""
        centre, steps = self(u), np.where(u + step <= 1, step, -step)
        differences = [self.probe(u + shift) - centre for shift in np.diag(steps)]
        self.end_round()
        return np.transpose(differences) / steps


def _dfols(descent, resolution, noisy, radius):
    import dfols

    bounds = np.zeros_like(descent.start), np.ones_like(descent.start)
    dfols.solve(
        descent, descent.start.copy(), bounds=bounds, rhobeg=radius, rhoend=resolution,
        maxfun=10**6, objfun_has_noise=noisy, do_logging=False,
    )  # fmt: skip


def _scipy(descent, resolution, noisy, method, step=None):
    jacobian = partial(descent.jacobian, step=step or resolution)
    least_squares(
        descent, descent.start, jacobian, (0, 1), method,
        ftol=resolution, xtol=resolution, gtol=1e-15,
    )  # fmt: skip


def _pycma(descent, resolution, noisy, sigma):
    import cma

    options = {"bounds": [0, 1], "seed": np.nan, "verbose": -9, "verb_log": 0}
    cma.fmin2(lambda u: np.sum(descent(u) ** 2), descent.start, sigma, options)


PEERS = {
    **{f"DFO-LS {radius}": partial(_dfols, radius=radius) for radius in (0.01, 0.03, 0.1, 0.2)},
    **{f"SciPy {method}": partial(_scipy, method=method) for method in ("trf", "dogbox")},
    **{f"SciPy step {h}": partial(_scipy, method="trf", step=h) for h in (0.003, 0.03)},
    **{f"pycma {sigma}": partial(_pycma, sigma=sigma) for sigma in (0.05, 0.2)},
}


def solve(job, observe, start, progress, *, resolution, noisy=False, parallel=False):
    """Descend again and again, until ``progress`` ends the run."""

    def end_round():
        while parallel and len(progress.scores) % WORKERS:
            progress.add(np.inf)  # an idle worker

    rng = np.random.default_rng([job.seed, 2])
    np.random.seed(job.seed)  # noqa: NPY002 (DFO-LS and pycma draw from the global generator)
    while True:
        descent = Descent(observe, start, end_round)
        start = rng.random(len(start))
        if descent.first is None:
            continue
        try:
            PEERS[job.solver](descent, resolution, noisy)
        except np.linalg.LinAlgError as error:
            print(f"{job.solver} restarts after a breakdown: {error}")
