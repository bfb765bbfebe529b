"""Rounds that 8 workers need, against the trials of one. A round asks all, then tells all."""

import contextlib

import numpy as np
import optuna

from benchmarks import fit, front, transfer
from benchmarks.front_problems import make_problem
from benchmarks.harness import OURS, geometric_mean, speed_up, suggest_vector
from benchmarks.least_squares import FinishedError, optimagic_run
from benchmarks.transfer_tasks import make_task

WORKERS = 8


def run_rounds(study, objective, workers, n_trials):
    for _ in range(n_trials // workers):
        trials = [study.ask() for _ in range(workers)]
        values = [objective(trial) for trial in trials]
        for trial, value in zip(trials, values, strict=True):
            study.tell(trial, value)
    return [trial.values for trial in study.get_trials(deepcopy=False)]


def fit_rounds(solver, problem, seed):
    name, workers = problem
    run = optimagic_run("more_wild", name, "signed", seed, fit.BUDGET_PER_PARAMETER)
    with contextlib.suppress(FinishedError):
        study = optuna.create_study(sampler=run.sampler(solver))
        run_rounds(study, run.objective, workers, run.budget)
    return np.ceil(run.cost / workers)


def front_values(solver, task, seed):
    problem = make_problem(task[0])

    def objective(trial):
        return problem.evaluate(suggest_vector(trial, problem.xl, problem.xu)).tolist()

    return run_rounds(front.make_study(solver, problem.n_obj, seed), objective, task[1], 600)


def transfer_values(solver, task, seed):
    family, workers = task
    sources = transfer.sources_of(solver, (family, 0, "random"), seed)
    study = transfer.make_study(solver, family, sources, seed)
    return run_rounds(study, make_task(family, 0), workers, 104)


def main(bench):
    seeds, counts = range(1 if bench.quick else 3), (1, WORKERS)

    def run(function, names, seeds):
        results = bench.run(function, [OURS], [(n, w) for n in names for w in counts], seeds)
        return [[results[OURS, (name, workers)] for workers in counts] for name in names]

    if bench.peers_only:
        return
    costs = np.array(run(fit_rounds, fit.problem_names(bench.quick), seeds))
    alone, together = (geometric_mean(costs[:, index].ravel()) for index in (0, 1))
    label = f"fit, signed ({alone:.1f} trials; {together:.1f} rounds)"
    rows, panels = [["JanusSampler", label, alone / together]], {}

    def add(sampler, name, one, many, every=1):
        rows.append([sampler, name, WORKERS * speed_up(many, one)])
        trials = every * np.arange(1, len(one) + 1)
        panels[name] = {"1 worker": (trials, one), f"{WORKERS} workers": (trials / WORKERS, many)}

    names = ("zdt1", "dtlz2", "wfg4")
    for name, pair in zip(names, run(front_values, names, seeds), strict=True):
        box = front.reference_box(name, {front.NSGA: pair[0]})
        curves = [-np.median(front.hypervolumes(runs, box), axis=0) for runs in pair]
        add("JanusMooCmixSampler", name, *curves, front.EVERY)
    names = ("ellipsoid", "two_wells", "kernel_ridge")
    for name, pair in zip(names, run(transfer_values, names, range(3 * len(seeds))), strict=True):
        add("MetaLearnTPESampler", name, *(transfer.losses(runs, None) for runs in pair))
    header = ["sampler", "problem", f"one worker's trials / rounds of {WORKERS}"]
    bench.table("Parallel speed-up", header, rows)
    bench.plot(panels, "rounds", "value, or negated hypervolume", xscale="log")
