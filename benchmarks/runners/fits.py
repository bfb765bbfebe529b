"""Runs of problems that give a vector of errors."""

import numpy as np
import optuna
from optuna.trial import TrialState

from benchmarks import ours
from benchmarks.runners import fit_peers
from benchmarks.runners.job import Progress
from benchmarks.runners.schedules import drive, effort_of


class Observer:
    """What a solver sees of a fit. The score is always that of the errors without noise."""

    def __init__(self, job, fit, squared, noise):
        self.job, self.fit, self.squared, self.noise = job, fit, squared, noise
        self.progress = Progress(job.budget, job.goal)
        self._rng = np.random.default_rng([job.seed, 1])

    def _see(self, x):
        with self.progress.evaluating():
            errors = self.fit.errors(x)
        if errors is None:
            return None, np.inf
        score = self.fit.score(errors.value)
        return errors.with_noise(self.noise, self._rng) if self.noise else errors, score

    def vector(self, u):
        errors, score = self._see(self.fit.box.from_cube(u))
        self.progress.add(score)
        if errors is None:
            return None
        return np.abs(errors.as_squares()) if self.squared else errors.as_squares()

    def objective(self, trial):
        errors, score = self._see(self.fit.box.suggest(trial))
        if errors is None:
            return TrialState.FAIL, score
        if not self.job.is_ours:
            return errors.value, score
        if self.squared:
            ours.record_losses(trial, errors.as_squares() ** 2)
            return errors.value, score
        return ours.record_errors(trial, errors), score


def _study(job, x0):
    if job.is_ours:
        return optuna.create_study(sampler=ours.sampler(job, x0=x0))
    study = optuna.create_study(sampler=getattr(optuna.samplers, job.solver)(x0=x0, seed=job.seed))
    study.enqueue_trial(x0)
    return study


def run(job, problem, squared=False, noise=0.0, schedule="serial"):
    """``problem(seed)`` gives a ``Fit`` with a start."""
    fit = problem(job.seed)
    observer = Observer(job, fit, squared, noise)
    with observer.progress as progress:
        if job.solver in fit_peers.PEERS:
            fit_peers.solve(
                job, observer.vector, fit.box.to_cube(fit.start), progress,
                resolution=fit.resolution, noisy=noise > 0, parallel=schedule != "serial",
            )  # fmt: skip
        else:
            study = _study(job, fit.box.by_name(fit.start))
            drive(study, observer.objective, progress, schedule, job.seed)
    return progress.result(effort=effort_of(schedule, job.budget))
