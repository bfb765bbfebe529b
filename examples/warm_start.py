"""Tune a support vector machine on three of scikit-learn's data sets, then on a fourth."""

import functools
import sys

import matplotlib.pyplot as plt
import numpy as np
import optuna
from sklearn import datasets
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from optuna_janus import MetaLearnTPESampler, plots, report

SCALERS = {"standard": StandardScaler, "range": MinMaxScaler}
N_TRIALS, SEEDS = 25, range(5)


@functools.cache
def data(name):
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    return features[:600], labels[:600]


def objective(trial, name):
    kernel = trial.suggest_categorical("kernel", ["rbf", "poly", "sigmoid"])
    model = SVC(
        kernel=kernel,
        C=trial.suggest_float("C", 1e-3, 1e3, log=True),
        gamma=trial.suggest_float("gamma", 1e-5, 10, log=True),
        degree=trial.suggest_int("degree", 2, 5) if kernel == "poly" else 3,
    )
    scaler = SCALERS[trial.suggest_categorical("scaler", list(SCALERS))]()
    return 1 - cross_val_score(make_pipeline(scaler, model), *data(name), cv=3).mean()


def tune(name, sampler, n_trials):
    study = optuna.create_study(study_name=name, sampler=sampler)
    study.optimize(functools.partial(objective, name=name), n_trials)
    return study


def main(path="warm_start.png"):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    names = ("iris", "wine", "digits")
    sources = [tune(name, optuna.samplers.TPESampler(seed=0), 60) for name in names]
    samplers = {
        "warm: MetaLearnTPESampler": functools.partial(MetaLearnTPESampler, source_studies=sources),
        "cold: TPESampler": optuna.samplers.TPESampler,
    }
    studies = {
        label: [tune("breast_cancer", make(seed=seed), N_TRIALS) for seed in SEEDS]
        for label, make in samplers.items()
    }
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
    for label, runs in studies.items():
        curves = [np.minimum.accumulate([t.value for t in study.trials]) for study in runs]
        left.step(range(1, N_TRIALS + 1), np.mean(curves, axis=0), where="post", label=label)
    left.set(title=f"Breast cancer data, mean of {len(SEEDS)} runs", yscale="log")
    left.set(xlabel="trials", ylabel="best cross-validation error")
    left.legend()
    warm = studies["warm: MetaLearnTPESampler"][0]
    plots.plot_source_weights(warm, ax=right)
    figure.savefig(path, dpi=100)
    print(f"{report(warm)}\n\nSaved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
