"""Fits one of NIST's problems, and compares ``estimate_uncertainty`` with the certified errors."""

import numpy as np
import optuna

from benchmarks import ours
from benchmarks.problems.errors import Box, Errors
from benchmarks.problems.nist import certified
from optuna_janus import estimate_uncertainty


def run(job, name, squared):
    known = certified(name)
    start, solution, errors = known.easy_start, known.solution, known.standard_errors
    size = np.maximum(np.abs(start), np.abs(solution))
    reach = 2 * np.maximum(np.abs(solution - start), size / 4)
    box = Box.between(start - reach, start + reach)

    def objective(trial):
        r = known.residuals(box.suggest(trial))
        ours.record_losses(trial, r * r) if squared else ours.record_errors(trial, Errors(r))
        return float(r @ r)

    study = optuna.create_study(sampler=ours.sampler(job, x0=box.by_name(start)))
    study.optimize(objective, job.budget)
    found = np.array([study.best_params[name] for name in box.names])
    close = np.abs(found - solution) <= np.maximum(0.1 * errors, 1e-8 * np.abs(solution))
    stderr = estimate_uncertainty(study).classical_stderr
    return {
        "at_optimum": close.all() and study.best_value <= 1.01 * known.sum_of_squares,
        "misses": np.abs([stderr[name] for name in box.names] / errors - 1),
    }
