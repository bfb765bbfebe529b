"""Calibrating the next subject of a family. Peers start at the optimum of the one before."""

import contextlib
import dataclasses

import numpy as np
import optuna
from scipy.optimize import least_squares

from benchmarks import ours
from benchmarks.problems.errors import Errors
from benchmarks.runners import fit_peers
from benchmarks.runners.fits import Observer
from benchmarks.runners.job import FinishedError
from benchmarks.runners.schedules import drive

COLD_SPREAD = 0.03  # of the start of a source's own study around its optimum


def optimum_of(fit):
    """By Gauss-Newton from the true parameters, in the unit cube, and its value."""
    first = fit.errors(fit.start).as_squares()

    def squares(u):
        errors = fit.errors(fit.box.from_cube(u))
        return 10 * first if errors is None else errors.as_squares()

    start = fit.box.to_cube(fit.start).clip(1e-9, 1 - 1e-9)
    found = least_squares(squares, start, bounds=(0, 1), diff_step=fit.resolution, max_nfev=30).x
    return found, fit.errors(fit.box.from_cube(found)).value


def _shuffled(fit, rng):
    """The same values, from entries in another order."""
    order = rng.permutation(len(fit.errors(fit.start).as_squares()))
    return dataclasses.replace(fit, simulate=lambda x: Errors(fit.simulate(x).as_squares()[order]))


def _cold_study(job, fit, squared, rng):
    start = fit.box.from_cube(np.clip(rng.normal(fit.box.to_cube(fit.start), COLD_SPREAD), 0, 1))
    study = optuna.create_study(sampler=ours.sampler(job, x0=fit.box.by_name(start)))
    budget = (8 if squared else 4) * (len(fit.box) + 1) + 30
    observer = Observer(dataclasses.replace(job, budget=budget, goal=-np.inf), fit, squared, 0.0)
    with contextlib.suppress(FinishedError), observer.progress as progress:
        drive(study, observer.objective, progress)
    return study


def run(job, family, change=0.0, squared=False, sources=("related",)):
    """``sources`` are each "related" or "shuffled". The first one's optimum is the peers' start."""
    rng = np.random.default_rng([job.seed, 3])
    fit, *earlier = (family(rng, change) for _ in range(1 + len(sources)))
    start, best = optimum_of(earlier[0])[0], optimum_of(fit)[1]
    excess = fit.errors(fit.box.from_cube(start)).value - best
    fit = dataclasses.replace(fit, score=lambda value: (value - best) / excess)
    if job.is_ours:
        pairs = zip(earlier, sources, strict=True)
        earlier = [_shuffled(old, rng) if kind == "shuffled" else old for old, kind in pairs]
        studies = [_cold_study(job, old, squared, rng) for old in earlier]
        study = optuna.create_study(sampler=ours.sampler(job, sources=studies))
    observer = Observer(job, fit, squared, 0.0)
    with observer.progress as progress:
        if job.is_ours:
            drive(study, observer.objective, progress)
        else:
            fit_peers.solve(job, observer.vector, start, progress, resolution=fit.resolution)
    return progress.result()
