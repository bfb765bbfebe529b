"""Runs of pymoo problems with several objectives. All solvers begin with random trials."""

import numpy as np
import optuna
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.sms import SMSEMOA

from benchmarks import ours
from benchmarks.problems.errors import Box, Errors
from benchmarks.runners.job import Progress
from benchmarks.runners.optuna_peers import OPTUNA_PEERS
from benchmarks.runners.schedules import drive
from benchmarks.runners.volumes import undominated_share

PYMOO_PEERS = {
    f"pymoo {name} {size}": (algorithm, size)
    for name, algorithm in (("NSGA-II", NSGA2), ("SMS-EMOA", SMSEMOA))
    for size in (16, 50)
}


def feasible_rows(values, constraints):
    return np.where((constraints > 0).any(axis=1, keepdims=True), np.inf, values)


def _pymoo(job, problem, progress):
    kind, size = PYMOO_PEERS[job.solver]
    algorithm = kind(pop_size=size)
    algorithm.setup(problem, seed=job.seed, termination=("n_eval", 2 * job.budget))
    while True:
        children = algorithm.evaluator.eval(problem, algorithm.ask())
        for row in feasible_rows(children.get("F"), children.get("G")):
            progress.add(row)
        algorithm.tell(infills=children)


def _rustuna(job, directions, objective, progress):
    import rustuna

    def record(trial):
        values, row = objective(trial)
        rows.append(row)
        return values

    rows, sampler = [], rustuna.samplers.TPESampler(seed=job.seed)
    rustuna.create_study(directions=directions, sampler=sampler).optimize(record, job.budget)
    for row in rows:
        progress.add(row)


def run(job, problem, box, schedule="serial", with_residuals=False):
    """``box`` holds the ideal and the reference point."""
    problem, progress = problem(), Progress(job.budget)
    space, directions = Box.between(problem.xl, problem.xu), ["minimize"] * problem.n_obj

    def objective(trial):
        x = space.suggest(trial)
        with progress.evaluating():
            values, constraints = problem.evaluate(x[None], return_values_of=["F", "G"])
        for index, constraint in enumerate(constraints[0].tolist()):
            trial.set_constraint(str(index), constraint)
        if with_residuals:
            ours.record_errors(trial, Errors(problem.residuals(x)))
        return values[0].tolist(), feasible_rows(values, constraints)[0]

    with progress:
        if job.solver in PYMOO_PEERS:
            _pymoo(job, problem, progress)
        elif job.solver == "TPE (rustuna)":
            _rustuna(job, directions, objective, progress)
        else:
            if job.is_ours:
                sampler = ours.sampler(job, problem.n_obj)
            else:
                sampler = OPTUNA_PEERS[job.solver](seed=job.seed)
            study = optuna.create_study(directions=directions, sampler=sampler)
            drive(study, objective, progress, schedule, job.seed)
    return progress.result(undominated_share(progress.scores, box))
