"""Seconds of CPU that each public name takes on a study of a given size."""

import contextlib
import io
import tempfile
import time
from dataclasses import dataclass
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import optuna

import optuna_janus as janus
from optuna_janus import cli, plots

FURTHER_TRIALS, SOURCE_TRIALS = 20, 100


@dataclass(frozen=True)
class Size:
    trials: int = 300
    parameters: int = 14
    residuals: int = 50
    sources: int = 5
    objectives: int = 2


def _point(trial, size):
    return np.array([trial.suggest_float(f"x{i}", -1, 1) for i in range(size.parameters)])


def _fit(size, shift=0.0):
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((size.residuals, size.parameters)) / size.parameters**0.5
    truth = rng.uniform(-0.5, 0.5, size.parameters) + shift
    data = np.tanh(mixing @ truth) + rng.normal(0, 0.01, size.residuals)
    return lambda trial: janus.set_residuals(trial, np.tanh(mixing @ _point(trial, size)) - data)


def _trade_off(size):
    centres = np.random.default_rng(0).uniform(-0.5, 0.5, (size.objectives, size.parameters))
    return lambda trial: ((_point(trial, size) - centres) ** 2).sum(axis=1).tolist()


def _sources(size):
    studies = []
    for k in range(size.sources):
        studies.append(optuna.create_study(sampler=optuna.samplers.RandomSampler(k)))
        studies[-1].optimize(_fit(size, 0.2 * k / size.sources), SOURCE_TRIALS)
    return studies


def _drawn(plot):
    def draw(study):
        plot(study).figure.canvas.draw()
        plt.close("all")

    return draw


def _importances(study):
    optuna.importance.get_param_importances(study, evaluator=janus.ImportanceEvaluator())


def _plots(*names):
    return {name: _drawn(getattr(plots, name)) for name in names}


def _work(kind, size):
    """A maker of samplers, the objective, its directions, and the analyses that suit it."""
    if kind == "JanusMooCmixSampler":
        analyses = {"report of a front": janus.report, **_plots("plot_front")}
        make = partial(janus.JanusMooCmixSampler, seed=0)
        return make, _trade_off(size), size.objectives, analyses
    if kind == "JanusSampler":
        analyses = {
            "report": janus.report,
            "estimate_uncertainty": janus.estimate_uncertainty,
            "recommend": janus.recommend,
            "ImportanceEvaluator": _importances,
            **_plots("plot_convergence", "plot_residuals", "plot_sensitivity"),
        }
        return partial(janus.JanusSampler, seed=0), _fit(size), 1, analyses
    sampler = janus.MetaLearnTPESampler if kind == "MetaLearnTPESampler" else janus.JanusSampler
    # A source with fewer trials than parameters gets no weight to draw.
    weighs = kind == "MetaLearnTPESampler" and size.parameters < SOURCE_TRIALS
    analyses = _plots("plot_source_weights") if weighs else {}
    return partial(sampler, seed=0, source_studies=_sources(size)), _fit(size), 1, analyses


def _seconds(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def _callback_seconds(study):
    """Per trial, on a copy that grows trial by trial and never stops."""
    copy, callback, total = optuna.create_study(), janus.StopWhenConverged(n_repeats=10**6), 0.0
    for trial in study.get_trials(deepcopy=False):
        copy.add_trial(trial)
        total += _seconds(callback, copy, trial)
    return total / len(copy.get_trials(deepcopy=False))


def _continued(kind, open_study, make, objective):
    study = open_study()

    def resume():
        study.sampler = make()
        study.optimize(objective, 1)

    resuming = _seconds(resume)
    further = _seconds(study.optimize, objective, FURTHER_TRIALS) / FURTHER_TRIALS
    return {f"{kind}, resuming": resuming, f"{kind}, a further trial": further}


def _from_files(study, url, folder):
    study.trials_dataframe().to_csv(table := f"{folder}/trials.csv")
    with contextlib.redirect_stdout(io.StringIO()):
        command = _seconds(cli.main, ["report", url])
    return {
        "optuna-janus report": command,
        "load_source of the database": _seconds(lambda: janus.load_source(url).trials),
        "load_source of its CSV": _seconds(partial(janus.load_source, table, direction="minimize")),
    }


def run(job, kind, size, with_sqlite):
    """By "memory" or "SQLite", then the name. On SQLite each call has to read the study first."""
    plt.switch_backend("agg")
    _times(kind, Size(trials=40, parameters=3, sources=2), with_sqlite)  # takes the lazy imports
    return _times(kind, size, with_sqlite)


def _times(kind, size, with_sqlite):
    make, objective, n_objectives, analyses = _work(kind, size)
    storage = optuna.storages.InMemoryStorage()
    study = optuna.create_study(
        storage=storage, study_name="timed", directions=["minimize"] * n_objectives, sampler=make()
    )
    mean = _seconds(study.optimize, objective, size.trials) / size.trials
    found = {f"memory: {kind}, the mean trial": mean}
    if kind == "JanusSampler":
        found["memory: StopWhenConverged, the mean trial"] = _callback_seconds(study)
    with tempfile.TemporaryDirectory() as folder:
        places = {"memory": storage}
        if with_sqlite:
            places["SQLite"] = url = f"sqlite:///{folder}/study.db"
            optuna.copy_study(from_study_name="timed", from_storage=storage, to_storage=url)
        for place, location in places.items():
            load = partial(optuna.load_study, study_name="timed", storage=location)
            times = {name: _seconds(analysis, load()) for name, analysis in analyses.items()}
            if kind == "JanusSampler" and place == "SQLite":
                times["Optuna's own reading"] = _seconds(load().get_trials, False)
                times |= _from_files(study, url, folder)
            times |= _continued(kind, load, make, objective)
            found |= {f"{place}: {name}": seconds for name, seconds in times.items()}
    return found
