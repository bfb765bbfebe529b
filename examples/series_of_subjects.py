"""Fit a two-compartment drug model to one simulated subject after another."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import optuna
from scipy.linalg import expm

from optuna_janus import JanusSampler, set_residuals

TYPICAL = {"uptake": 1.2, "clearance": 0.2, "to_tissue": 0.5, "from_tissue": 0.15, "volume": 30}
HOURS = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 18, 24, 36, 48])
DOSE, N_SUBJECTS, MOST_TRIALS = 500, 8, 100


def log_concentrations(uptake, clearance, to_tissue, from_tissue, volume):
    rates = np.array([
        [-uptake, 0, 0],
        [uptake, -clearance - to_tissue, from_tissue],
        [0, to_tissue, -from_tissue],
    ])  # fmt: skip
    return np.log(DOSE / volume * expm(rates * HOURS[:, None, None])[:, 1, 0] + 1e-9)


def measure(rng):
    """A subject's data, and the loss of the true parameters, which a good fit must beat."""
    truth = {name: value * rng.lognormal(0, 0.25) for name, value in TYPICAL.items()}
    noise = rng.normal(0, 0.03, len(HOURS))
    return log_concentrations(**truth) + noise, noise @ noise


def calibrate(name, measured, good_fit, sources):
    """The study, and its trials to a good fit. It goes on a little, to serve as a source."""

    def objective(trial):
        p = {k: trial.suggest_float(k, v / 10, v * 20, log=True) for k, v in TYPICAL.items()}
        return set_residuals(trial, log_concentrations(**p) - measured)

    sampler = JanusSampler(seed=0, source_studies=sources)
    study = optuna.create_study(study_name=name, sampler=sampler)
    study.optimize(objective, 1)
    while study.best_value > good_fit and len(study.trials) < MOST_TRIALS:
        study.optimize(objective, 1)
    needed = len(study.trials)
    study.optimize(objective, 5)
    return study, needed


def main(path="series_of_subjects.png"):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rng, earlier, counts = np.random.default_rng(0), [], []
    for number in range(1, N_SUBJECTS + 1):
        subject = f"subject {number}", *measure(rng)
        study, warm = calibrate(*subject, earlier or None)
        earlier.append(study)
        counts.append((calibrate(*subject, None)[1], warm))
        print(f"{subject[0]}: {counts[-1][0]:3} trials alone, {warm:3} with the earlier subjects")
    figure, ax = plt.subplots(figsize=(6, 3), layout="constrained")
    numbers, (cold, warm) = np.arange(N_SUBJECTS) + 1, np.transpose(counts)
    ax.bar(numbers - 0.2, cold, 0.4, color="silver", label="alone")
    ax.bar(numbers + 0.2, warm, 0.4, color="tab:red", label="with the earlier subjects")
    ax.set(xlabel="subject", ylabel="trials to a good fit")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
    print(f"Saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
