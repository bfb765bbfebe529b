"""Small objectives with known optima, and shortcuts for running and reading studies."""

import functools

import numpy as np
import optuna

from optuna_janus import (
    JanusMooCmixSampler,
    JanusSampler,
    MetaLearnTPESampler,
    set_component_losses,
    set_residuals,
)

TRUTH = np.array([0.7, -0.4, 1.1, 0.2])
MIXING = np.random.default_rng(3).standard_normal((9, 4))
KINDS = ("janus", "moo", "meta")


class CrashError(Exception):
    pass


def point(trial, d=4, low=-2.0, high=2.0):
    return np.array([trial.suggest_float(f"x{i}", low, high) for i in range(d)])


def errors(x, truth=TRUTH):
    linear = MIXING @ (x - truth)
    return linear + 0.4 * np.sin(linear)


def with_residuals(trial):
    r = errors(point(trial))
    set_residuals(trial, r)
    return float(r @ r)


def with_losses(trial):
    losses = errors(point(trial)) ** 2
    set_component_losses(trial, losses)
    return float(losses.sum())


def value_only(trial, truth=TRUTH):
    return float(np.sum(errors(point(trial), truth) ** 2))


def rugged(trial):
    """Rastrigin, on which descents soon hand over to the host."""
    x = point(trial, 4, -4, 4) - TRUTH
    return float(np.sum(x * x + 10 - 10 * np.cos(2 * np.pi * x)))


def distances(x):
    """Two objectives whose Pareto set is the segment from 0 to TRUTH."""
    return float(x @ x), float((x - TRUTH) @ (x - TRUTH))


def two_objectives(trial):
    return distances(point(trial))


def run(sampler, objective, n_trials, **study_options):
    study = optuna.create_study(sampler=sampler, **study_options)
    study.optimize(objective, n_trials, catch=CrashError)
    return study


@functools.cache
def source(shift=0.0, n_trials=50, objective=value_only):
    def shifted(trial):
        return objective(trial, TRUTH + shift)

    sampler = optuna.samplers.RandomSampler(round(1000 * abs(shift)))
    return run(sampler, shifted, n_trials, study_name=f"shifted by {shift}")


def make_sampler(kind, seed=0):
    if kind == "janus":
        return JanusSampler(seed=seed, warn_independent_sampling=False)
    if kind == "moo":
        return JanusMooCmixSampler(seed=seed, population_size=10, cmix_start_trial=8)
    return MetaLearnTPESampler(source_studies=[source(0.1), source(-0.1)], seed=seed)


def make_study(kind, seed=0, **options):
    directions = ["minimize"] * (2 if kind == "moo" else 1)
    return optuna.create_study(sampler=make_sampler(kind, seed), directions=directions, **options)


def objective_for(kind):
    return {"janus": with_residuals, "moo": two_objectives, "meta": value_only}[kind]


def trials(study):
    return study.get_trials(deepcopy=False)


def params(study):
    return [trial.params for trial in trials(study)]


def origins(study):
    return [trial.system_attrs.get("janus", {}).get("origin") for trial in trials(study)]


def n_repeats(study):
    return len(trials(study)) - len({tuple(sorted(p.items())) for p in params(study)})


def all_differ(study):
    return not n_repeats(study)


def least(study, since=0):
    """The lowest first value of the complete, feasible trials from ``since`` on."""
    complete = (t for t in trials(study)[since:] if t.state == optuna.trial.TrialState.COMPLETE)
    return min(t.values[0] for t in complete if max(t.constraints.values(), default=0) <= 0)


def loss_study(kind, loss, n_trials, seed=0, **options):
    """With two objectives, both are the loss."""
    study = make_study(kind, seed, **options)
    go_on(study, loss, n_trials)
    return study


def go_on(study, loss, n_trials):
    study.optimize(lambda t: [loss(t)] * len(study.directions), n_trials, catch=CrashError)


def trials_to(study, goal):
    return next((t.number + 1 for t in trials(study) if t.values and t.value <= goal), np.inf)


def front_gap(study):
    """Median excess of the front's two distances over the segment's length; 0 is optimal."""
    excess = [np.sqrt(t.values).sum() - np.linalg.norm(TRUTH) for t in study.best_trials]
    return float(np.median(excess))


def has_converged(kind, study):
    if kind == "moo":
        return front_gap(study) < 0.1
    return study.best_value < (1e-10 if kind == "janus" else 0.3)
