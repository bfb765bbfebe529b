"""Warm starts: leave one task of a family out, and use its siblings as sources."""

import functools
import time

import moocore
import numpy as np
import optuna

from benchmarks.harness import OURS, geometric_mean, speed_up
from benchmarks.transfer_tasks import ADDED, LISTED, SIZES, directions, make_task

TPE, WARM_TPE, WARM_GP = "TPESampler", "enqueue, then TPESampler", "enqueue, then GPSampler"
BUDGET = 100
MISLEADING = ("negated", "shuffled", "far")


@functools.lru_cache(maxsize=512)
def source_study(family, index, kind, seed):
    sampler = optuna.samplers.TPESampler if kind == "TPE runs" else optuna.samplers.RandomSampler
    study = optuna.create_study(
        directions=directions(family), sampler=sampler(seed=1000 + 10 * seed + index)
    )
    study.optimize(make_task(family, index, mirrored=kind == "far"), n_trials=BUDGET)
    if kind not in ("negated", "shuffled"):
        return study
    values = np.array([trial.values for trial in study.trials])
    values = -values if kind == "negated" else np.random.default_rng(seed).permutation(values)
    altered = optuna.create_study(directions=directions(family))
    altered.add_trials(
        optuna.create_trial(params=t.params, distributions=t.distributions, values=v.tolist())
        for t, v in zip(study.trials, values, strict=True)
    )
    return altered


def sources_of(solver, task, seed):
    family, index, kind = task
    siblings = [(index + step) % SIZES[family] for step in range(1, SIZES[family])]
    if kind == "single":
        siblings, kind = siblings[:1], "random"
    return [] if solver == TPE else [source_study(family, i, kind, seed) for i in siblings]


def make_study(solver, family, sources, seed):
    if solver == OURS:
        from optuna_janus import MetaLearnTPESampler

        sampler = MetaLearnTPESampler(source_studies=sources, seed=seed)
        return optuna.create_study(directions=directions(family), sampler=sampler)
    sampler = getattr(optuna.samplers, solver.split()[-1])(seed=seed)
    study = optuna.create_study(directions=directions(family), sampler=sampler)
    for position, source in enumerate(sources):  # with two objectives, points along the front
        front = sorted(source.best_trials, key=lambda trial: trial.values)
        chosen = front[position * (len(front) - 1) // max(len(sources) - 1, 1)]
        study.enqueue_trial(chosen.params, skip_if_exists=True)
    return study


def values_and_time(solver, task, seed):
    """One row per trial: its values, then the mean CPU milliseconds per trial."""
    sources, objective = sources_of(solver, task, seed), make_task(*task[:2])
    started = time.process_time()
    study = make_study(solver, task[0], sources, seed)
    study.optimize(objective, n_trials=BUDGET)
    milliseconds = 1000 * (time.process_time() - started) / BUDGET
    return [[*trial.values, milliseconds] for trial in study.trials]


def losses(runs, pooled):
    """The mean over seeds of the best value so far, or of the negated hypervolume."""
    if runs.shape[2] == 1:
        return np.minimum.accumulate(runs[..., 0], axis=1).mean(axis=0)
    front = moocore.filter_dominated(pooled)
    reference = front.max(axis=0) + 0.1 * np.ptp(front, axis=0)
    counts = range(1, BUDGET + 1)
    return -np.mean([[moocore.hypervolume(r[:n], ref=reference) for n in counts] for r in runs], 0)


def compare(bench, label, tasks, peers, seeds, budgets=(BUDGET,)):
    """Table rows of our speed-up on the better peer of each task, and the tasks' curves."""
    results = bench.run(values_and_time, [OURS, *peers], tasks, seeds)
    if bench.peers_only:
        return [], {}
    curves = {}
    for task in tasks:
        runs = {solver: results[solver, task][..., :-1] for solver in (OURS, *peers)}
        pooled = np.vstack([run for peer in peers for run in runs[peer]])
        curves[task] = {solver: losses(runs[solver], pooled) for solver in runs}
    cpu = [float(np.mean([results[s, t][..., -1] for t in tasks])) for s in (OURS, peers[-1])]
    rows = []
    for n in budgets:
        gains = [min(speed_up(c[OURS][:n], c[p][:n]) for p in peers) for c in curves.values()]
        rows.append([label, len(tasks), n, " or ".join(peers), geometric_mean(gains), min(gains)])
        rows[-1] += cpu
    return rows, curves


def tasks_of(families, kind, every=1):
    return [(f, index, kind) for f in families for index in range(0, SIZES[f], every)]


def main(bench):
    seeds, both = range(2 if bench.quick else 10), (TPE, WARM_TPE)
    plans = [(family, tasks_of([family], "random"), both, seeds) for family in SIZES]
    misleading = tasks_of(LISTED, "negated", 4) + tasks_of(LISTED, "shuffled", 4)
    misleading += tasks_of(["ellipsoid"], "far", 2)
    plans += [
        ("three standard families", tasks_of(LISTED, "random"), both, seeds),
        ("two added families", tasks_of(ADDED, "random"), both, seeds),
        ("sources are TPE runs", tasks_of(LISTED, "TPE runs", 3), [WARM_TPE], seeds),
        ("a single source", tasks_of(LISTED, "single", 3), [WARM_TPE], seeds),
        ("misleading sources", misleading, [TPE], seeds, (BUDGET, 50)),
        ("a sample", tasks_of(LISTED, "random", 4), [WARM_GP], range(5)),
    ]
    rows, panels = [], {}
    for plan in plans[2:3] if bench.quick else plans:
        new_rows, curves = compare(bench, *plan)
        rows += new_rows
        if curves and plan[0] in SIZES:
            panels[plan[0]] = mean_regrets(curves)
    if rows:
        header = ["tasks", "count", "trials", "peer", "speed-up", "worst task"]
        bench.table("Our speed-up", [*header, "our CPU ms", "last peer's CPU ms"], rows)
        bench.plot(panels, "trials", "mean normalised regret", yscale="log", ylim=(1e-3, 1))


def mean_regrets(curves):
    table = np.array([list(by_solver.values()) for by_solver in curves.values()])
    regrets = table - table.min(axis=(1, 2), keepdims=True)
    regrets = (regrets / regrets.max(axis=(1, 2), keepdims=True)).mean(axis=0)
    solvers = next(iter(curves.values()))
    return {s: (np.arange(BUDGET) + 1, r) for s, r in zip(solvers, regrets, strict=True)}
