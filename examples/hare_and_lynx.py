"""Fit the Lotka-Volterra model to the Hudson's Bay Company's hare and lynx pelt counts."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import optuna
from scipy.integrate import odeint
from tqdm import tqdm

from optuna_janus import JanusSampler, StopWhenConverged, estimate_uncertainty, set_residuals

# Thousands of pelts, 1900 to 1920, as tabulated by P. Howard (Modeling Basics, Texas A&M, 2009)
# and distributed with PINTS.
HARES = [30.0, 47.2, 70.2, 77.4, 36.3, 20.6, 18.1, 21.4, 22.0, 25.4, 27.1,
         40.3, 57.0, 76.6, 52.3, 19.5, 11.2, 7.6, 14.6, 16.2, 24.7]  # fmt: skip
LYNXES = [4.0, 6.1, 9.8, 35.2, 59.4, 41.7, 19.0, 13.0, 8.3, 9.1, 7.4,
          8.0, 12.3, 19.5, 45.7, 51.1, 29.7, 15.8, 9.7, 10.1, 8.1]  # fmt: skip
COUNTS = np.column_stack([HARES, LYNXES])
YEARS = np.arange(1900.0, 1921.0)
RANGES = {
    "hare_growth": (0.05, 5),
    "predation": (0.001, 1),
    "lynx_death": (0.05, 5),
    "lynx_growth": (0.001, 1),
    "first_hares": (5, 100),
    "first_lynxes": (1, 30),
}
GOOD_FIT = 2.0  # the best sum of squares is 1.98; the next local minimum is 17.5


class SolveError(Exception):
    """The simulation gave no usable populations."""


def simulate(p, years):
    """Logarithms of both populations."""

    def rates(log_populations, _):
        hares, lynxes = np.exp(log_populations)
        return (
            p["hare_growth"] - p["predation"] * lynxes,
            p["lynx_growth"] * hares - p["lynx_death"],
        )

    start = np.log([p["first_hares"], p["first_lynxes"]])
    solution = odeint(rates, start, years, mxstep=100_000)
    if solution.min() < np.log(1e-30):
        raise SolveError("a population died out")
    return solution


def objective(trial):
    p = {name: trial.suggest_float(name, *bounds, log=True) for name, bounds in RANGES.items()}
    residuals = simulate(p, YEARS) - np.log(COUNTS)
    return set_residuals(trial, {"hares": residuals[:, 0], "lynxes": residuals[:, 1]})


def run(sampler, n_trials, *callbacks):
    study = optuna.create_study(sampler=sampler)
    with tqdm(total=n_trials, desc=f"{type(sampler).__name__:>13}") as bar:
        callbacks = [*callbacks, lambda *_: bar.update()]
        study.optimize(objective, n_trials, catch=SolveError, callbacks=callbacks)
    return study


def best_so_far(study):
    return np.minimum.accumulate([t.value or np.inf for t in study.get_trials(deepcopy=False)])


def draw(studies, uncertainty, path):
    figure, (fit, progress) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    years = np.linspace(1900, 1920, 400)
    logs = simulate(uncertainty.params, years)
    for column, (name, colour) in enumerate([("hares", "tab:brown"), ("lynxes", "tab:purple")]):
        curve, error = logs[:, column], np.interp(years, YEARS, uncertainty.fitted_stderr[name])
        band = np.exp([curve - 2 * error, curve + 2 * error])
        fit.fill_between(years, *band, color=colour, alpha=0.2, linewidth=0)
        fit.plot(years, np.exp(curve), color=colour, label=name)
        fit.plot(YEARS, COUNTS[:, column], "o", color=colour, markersize=4)
    fit.set(title="Fitted model ± 2 standard errors", ylabel="thousands of pelts")
    fit.set_xticks(YEARS[::5])
    for name, study in studies.items():
        curve = best_so_far(study)
        progress.step(np.arange(len(curve)) + 1, curve, where="post", label=name)
    progress.axhline(GOOD_FIT, color="grey", linestyle=":")
    progress.set(title="Best sum of squares", xlabel="trials", xscale="log", yscale="log")
    fit.legend()
    progress.legend()
    figure.savefig(path, dpi=110)


def main(path="hare_and_lynx.png"):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    studies = {
        "JanusSampler": run(JanusSampler(seed=0), 1000, StopWhenConverged()),
        "CmaEsSampler": run(optuna.samplers.CmaEsSampler(seed=0), 1000),
        "TPESampler": run(optuna.samplers.TPESampler(seed=0), 1000),
    }
    uncertainty = estimate_uncertainty(studies["JanusSampler"])
    print(
        f"\nJanusSampler stopped after {len(studies['JanusSampler'].trials)} trials.\n{uncertainty}"
    )
    print(f"\nTrials to a sum of squares below {GOOD_FIT}:")
    for name, study in studies.items():
        curve = best_so_far(study)
        needed = np.argmax(curve < GOOD_FIT) + 1 if curve[-1] < GOOD_FIT else f"over {len(curve)}"
        failed = len(study.get_trials(False, [optuna.trial.TrialState.FAIL]))
        print(f"  {name:13} {needed:>9}   (best {curve[-1]:.4f}, {failed} failed solves)")
    draw(studies, uncertainty, path)
    print(f"\nSaved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
