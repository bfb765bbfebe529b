"""Fits of synthetic data whose truth is known, under each kind of error."""

import numpy as np
import optuna
from scipy.signal import lfilter

from benchmarks import ours
from benchmarks.problems.errors import LOG, Box
from optuna_janus import estimate_uncertainty, recommend, set_residuals

TIMES = np.linspace(0, 10, 200)
MODELS = {
    "decay": (
        lambda x: x[0] * np.exp(-x[1] * TIMES) + x[2],
        Box({"gain": (0.1, 30, LOG), "rate": (0.03, 5, LOG), "level": (-2, 3)}), [3, 0.6, 0.5],
    ),
    "peak": (
        lambda x: x[0] * np.exp(-(((TIMES - x[1]) / x[2]) ** 2)) + x[3] + x[4] * TIMES,
        Box.between([0.5, 3, 0.5, -1, -0.3], [6, 7, 3, 2, 0.4]), [2.5, 4.4, 1.2, 0.6, 0.05],
    ),
}  # fmt: skip
SIGMA, CORRELATION = 0.05, 0.8
KINDS = ("independent", "unequal", "autocorrelated", "rounded", "likelihood", "outliers, Cauchy")


def _noise(kind, clean, rng):
    white = SIGMA * rng.standard_normal(len(clean) + 50)
    if kind == "autocorrelated":
        return lfilter([(1 - CORRELATION**2) ** 0.5], [1, -CORRELATION], white)[50:]
    if kind == "outliers, Cauchy":
        return white[50:] * np.where(rng.random(len(clean)) < 0.1, 20, 1)
    return white[50:] * (clean if kind == "unequal" else 1)


def _study(job, box, objective):
    study = optuna.create_study(sampler=ours.sampler(job))
    study.optimize(lambda trial: objective(trial, box.suggest(trial)), job.budget)
    return study


def estimates(job, name, kind):
    """Each parameter's miss, and its two kinds of standard error."""
    model, box, truth = MODELS[name]
    measured = model(truth) + _noise(kind, model(truth), np.random.default_rng([job.seed, 4]))

    def objective(trial, x):
        r = (model(x).round(2) if kind == "rounded" else model(x)) - measured
        if kind == "likelihood":
            return set_residuals(trial, r, sigma=trial.suggest_float("sigma", 1e-3, 10, log=True))
        return (
            set_residuals(trial, r, loss="cauchy", scale=0.1)
            if "Cauchy" in kind
            else set_residuals(trial, r)
        )

    found = estimate_uncertainty(_study(job, box, objective))
    fields = {"misses": found.params, "stderr": found.stderr, "classical": found.classical_stderr}
    arrays = {key: np.array([values[name] for name in box.names]) for key, values in fields.items()}
    return arrays | {"misses": arrays["misses"] - truth}


def excess_losses(job, name, with_residuals):
    """Of ``best_trial`` and of ``recommend``, for a simulator with noise of its own."""
    model, box, truth = MODELS[name]
    rng = np.random.default_rng([job.seed, 5])

    def objective(trial, x):
        r = model(x) - model(truth) + rng.normal(0, 4 * SIGMA, len(TIMES))
        return set_residuals(trial, r) if with_residuals else float(r @ r)

    study = _study(job, box, objective)
    points = (
        [params[name] for name in box.names] for params in (study.best_params, recommend(study))
    )
    return {"excess": [np.sum((model(x) - model(truth)) ** 2) for x in points]}
