"""Runs of tasks with one objective. Every solver begins at the centre of the numeric ranges."""

import functools
import itertools

import numpy as np
import optuna
from optuna.trial import TrialState
from scipy.optimize import Bounds, NonlinearConstraint, minimize

from benchmarks import ours
from benchmarks.problems.errors import SolveError
from benchmarks.runners.cube_trial import CubeTrial
from benchmarks.runners.job import Progress
from benchmarks.runners.optuna_peers import OPTUNA_PEERS
from benchmarks.runners.schedules import drive

EPOCHS = 9
PRUNERS = {
    None: optuna.pruners.NopPruner,
    "median": optuna.pruners.MedianPruner,
    "Hyperband": functools.partial(optuna.pruners.HyperbandPruner, 1, EPOCHS),
}


def _evaluate(task, trial, progress):
    """What to tell a study, the score, and the constraints."""
    setting = task.suggest(trial)
    constraints = task.constraints(setting) if task.constraints else []
    try:
        with progress.evaluating():
            value = task.evaluate(trial, setting)
    except SolveError:
        return TrialState.FAIL, np.inf, constraints
    except optuna.TrialPruned:
        return TrialState.PRUNED, np.inf, constraints
    return value, np.inf if max(constraints, default=0) > 0 else task.score(value), constraints


def _cobyqa(value, constraints, starts, radius):
    options = {"initial_tr_radius": radius, "final_tr_radius": 1e-7}
    limits = [NonlinearConstraint(constraints, -np.inf, 0)] if constraints else []
    for start in starts:
        box = Bounds(np.zeros_like(start), np.ones_like(start))
        minimize(value, start, method="COBYQA", bounds=box, constraints=limits, options=options)


def _lq_cma(value, constraints, starts, sigma):
    import cma

    options = {"bounds": [0, 1], "seed": np.nan, "verbose": -9, "verb_log": 0}
    cma.fmin_lq_surr2(value, lambda: next(starts), sigma, options, restarts=9)


CUBE_PEERS = {
    **{f"COBYQA {r}": functools.partial(_cobyqa, radius=r) for r in (0.1, 0.3)},
    **{f"lq-CMA-ES {s}": functools.partial(_lq_cma, sigma=s) for s in (0.1, 0.2)},
}


def _solve_on_cube(job, task, progress, d):
    values = []

    @functools.lru_cache(maxsize=4)  # the value and the constraints of a point are one trial
    def observe(u):
        told, score, constraints = _evaluate(task, CubeTrial(u), progress)
        progress.add(score)
        values.append(max(values, default=0.0) if told is TrialState.FAIL else told)
        return values[-1], constraints

    rng, centre = np.random.default_rng(job.seed), np.full(d, 0.5)
    np.random.seed(job.seed)  # noqa: NPY002 (pycma draws from the global generator)
    observe(tuple(centre))
    CUBE_PEERS[job.solver](
        lambda u: observe(tuple(u))[0],
        task.constraints and (lambda u: observe(tuple(u))[1]),
        itertools.chain([centre], (rng.random(d) for _ in itertools.count())),
    )


def _study(job, pruner):
    sampler = ours.sampler(job) if job.is_ours else OPTUNA_PEERS[job.solver](seed=job.seed)
    name = f"seed {job.seed}"  # Hyperband derives its brackets from the name
    return optuna.create_study(study_name=name, sampler=sampler, pruner=PRUNERS[pruner]())


def run(job, problem, pruner=None, from_centre=True):
    """``problem(seed)`` gives a ``Task``. Under a pruner, effort is the steps reported."""
    task, progress = problem(job.seed), Progress(job.budget, job.goal)
    centre = CubeTrial(itertools.repeat(0.5), np.random.default_rng(job.seed))
    task.suggest(centre)
    if job.solver in CUBE_PEERS:
        with progress:
            _solve_on_cube(job, task, progress, len(centre.params))
        return progress.result()

    def objective(trial):
        told, score, constraints = _evaluate(task, trial, progress)
        for index, constraint in enumerate(constraints):
            trial.set_constraint(str(index), constraint)
        return told, score

    study = _study(job, pruner)
    if from_centre:
        study.enqueue_trial(centre.params)
    with progress:
        drive(study, objective, progress)
    steps = np.cumsum([len(t.intermediate_values) for t in study.get_trials(deepcopy=False)])
    return progress.result(effort=steps if pruner else None)
