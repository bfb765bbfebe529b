"""A calibration that ends by ``StopWhenConverged``, and the standard errors that it leaves."""

import time

import numpy as np
import optuna

from benchmarks import ours
from benchmarks.problems.errors import SolveError
from optuna_janus import StopWhenConverged, estimate_uncertainty

STEP = 1e-4
DETERMINED = 0.3  # a standard error of less than this share of the range


def _determined(fit, u):
    """The parameters that central differences determine, with those on a bound held fixed."""
    free = np.flatnonzero((u > STEP) & (u < 1 - STEP))
    sides = [
        [fit.errors(fit.box.from_cube(u + s * axis)) for s in (STEP, -STEP)]
        for axis in np.eye(len(u))[free]
    ]
    if any(None in pair for pair in sides) or not len(free):
        return []
    errors = fit.errors(fit.box.from_cube(u))
    jacobian = np.transpose([(a.as_squares() - b.as_squares()) / (2 * STEP) for a, b in sides])
    sigma = (
        1.0
        if errors.sigma is not None
        else np.sqrt(errors.value / max(len(jacobian) - len(free), 1))
    )
    _, singular, directions = np.linalg.svd(jacobian, full_matrices=False)
    stderr = sigma * np.linalg.norm(
        directions / np.maximum(singular, 1e-12 * singular[0])[:, None], axis=0
    )
    return [fit.box.names[axis] for axis in free[stderr < DETERMINED]]


def run(job, problem, n_repeats):
    fit, seconds, stop = problem(job.seed), [], StopWhenConverged(n_repeats=n_repeats)

    def objective(trial):
        if (errors := fit.errors(fit.box.suggest(trial))) is None:
            raise SolveError
        return ours.record_errors(trial, errors)

    def timed_stop(study, trial):
        started = time.process_time()
        stop(study, trial)
        seconds.append(time.process_time() - started)

    study = optuna.create_study(sampler=ours.sampler(job, x0=fit.box.by_name(fit.start)))
    study.optimize(objective, job.budget, catch=SolveError, callbacks=[timed_stop])
    found = estimate_uncertainty(study)
    names = _determined(fit, fit.box.to_cube(np.array([found.params[n] for n in fit.box.names])))
    return {
        "trials": len(seconds),
        "good": study.best_value <= job.goal,
        "callback_ms": 1000 * np.mean(seconds),
        "all_errors": all(np.isfinite(found.stderr[name]) for name in names),
    }
