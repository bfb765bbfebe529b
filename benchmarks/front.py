"""Several objectives: trials to reach the same hypervolume."""

import moocore
import numpy as np
import optuna
from scipy.stats import mannwhitneyu

from benchmarks.front_problems import ADDED, EXTREMES, HARD, INTERIOR, ON_BOUNDS, make_problem
from benchmarks.harness import OURS, geometric_mean, speed_up, suggest_vector

NSGA = "NSGAIISampler"
PEERS = (NSGA, "TPE (rustuna)", "pymoo NSGA-II", "pymoo SMS-EMOA")
POPULATION, EVERY = 50, 25


def make_study(solver, n_objectives, seed):
    directions = ["minimize"] * n_objectives
    if solver == "TPE (rustuna)":
        import rustuna

        return rustuna.create_study(
            directions=directions, sampler=rustuna.samplers.TPESampler(seed=seed)
        )
    if solver.startswith(OURS):
        from optuna_janus import JanusMooCmixSampler

        sampler = JanusMooCmixSampler(seed=seed)
    else:
        sampler = getattr(optuna.samplers, solver)(seed=seed)
    return optuna.create_study(directions=directions, sampler=sampler)


def objective_values(solver, task, seed):
    """One row per trial; an infeasible trial's row is infinite."""
    name, budget = task
    problem, rows = make_problem(name), []

    def record(values, constraints):
        rows.extend(np.where((constraints > 0).any(axis=1, keepdims=True), np.inf, values))

    def objective(trial):
        x = suggest_vector(trial, problem.xl, problem.xu)
        values, constraints = problem.evaluate(x[None], return_values_of=["F", "G"])
        record(values, constraints)
        for index, constraint in enumerate(constraints[0].tolist()):
            trial.set_constraint(str(index), constraint)
        if solver == "ours, residuals":
            trial.set_user_attr("residuals", problem.residuals(x).ravel().tolist())
        if solver == "ours, objectives as losses":
            trial.set_user_attr("component_losses", values[0].tolist())
        return values[0].tolist()

    if solver.startswith("pymoo"):
        from pymoo.algorithms.moo.nsga2 import NSGA2
        from pymoo.algorithms.moo.sms import SMSEMOA

        algorithm = (NSGA2 if "NSGA" in solver else SMSEMOA)(pop_size=POPULATION)
        algorithm.setup(problem, seed=seed, termination=("n_eval", 2 * budget))
        while len(rows) < budget:
            children = algorithm.evaluator.eval(problem, algorithm.ask())
            record(children.get("F"), children.get("G"))
            algorithm.tell(infills=children)
    else:
        make_study(solver, problem.n_obj, seed).optimize(objective, n_trials=budget)
    return rows[:budget]


def front_of(rows):
    rows = rows[np.isfinite(rows).all(axis=1)]
    return moocore.filter_dominated(rows) if len(rows) else rows


def reference_box(name, peer_runs):
    """The ideal and the reference point; the peers' pooled front stands in for an unknown one."""
    if name in EXTREMES:
        ideal, nadir = np.array(EXTREMES[name], dtype=float)
    else:
        pooled = front_of(np.vstack([front_of(run) for runs in peer_runs.values() for run in runs]))
        ideal, nadir = pooled.min(axis=0), pooled.max(axis=0)
    plain = np.vstack([front_of(run) for run in peer_runs[NSGA]])
    return ideal, ideal + 1.1 * (np.maximum(nadir, np.quantile(plain, 0.75, axis=0)) - ideal)


def hypervolumes(runs, box):
    """Shape (seeds, checkpoints), as shares of the reference box."""
    ideal, reference = box
    volumes = np.zeros((len(runs), runs.shape[1] // EVERY))
    for volume, run in zip(volumes, (runs - ideal) / (reference - ideal), strict=True):
        front = run[:0]
        for index, batch in enumerate(np.split(run, len(volume))):
            front = front_of(np.vstack([front, batch[(batch < 1).all(axis=1)]]))
            volume[index] = moocore.hypervolume(front, ref=1.0) if len(front) else 0.0
    return volumes


def compare(bench, ours, peers, names, budget, seeds):
    """Hypervolume curves by problem and solver."""
    tasks = [(name, budget) for name in names]
    results = bench.run(objective_values, [*ours, *peers], tasks, seeds)
    curves = {}
    for task in [] if bench.peers_only else tasks:
        box = reference_box(task[0], {peer: results[peer, task] for peer in peers})
        curves[task[0]] = {s: hypervolumes(results[s, task], box) for s in (*ours, *peers)}
    return curves


def gain(ours, peer):
    return speed_up(-np.median(ours, axis=0), -np.median(peer, axis=0))


def final(volumes):
    return float(np.median(volumes[:, -1]))


def against_peers(bench, curves):
    gains, rows = {}, []
    for name, volumes in curves.items():
        scoring = [peer for peer in PEERS if final(volumes[peer]) > 0]
        gains[name], best = min((gain(volumes[OURS], volumes[peer]), peer) for peer in scoring)
        worse = mannwhitneyu(volumes[OURS][:, -1], volumes[NSGA][:, -1], alternative="less").pvalue
        finals = [final(volumes[solver]) for solver in (OURS, best, NSGA)]
        rows.append([name, gains[name], best, *finals, float(worse)])
    groups = {"13 standard": ON_BOUNDS + INTERIOR, "8 interior": INTERIOR, "6 added": ADDED}
    if not bench.quick:
        summary = [[k, geometric_mean(gains[n] for n in names)] for k, names in groups.items()]
        bench.table("Speed-up on the best peer of each problem", ["problems", "speed-up"], summary)
    header = ["problem", "speed-up", "best peer", "our volume", "its volume", "NSGA-II's volume"]
    bench.table("By problem", [*header, "p (ours below NSGA-II)"], rows)
    panels = {
        name: {s: (EVERY * np.arange(1, v.shape[1] + 1), np.median(v, 0)) for s, v in by.items()}
        for name, by in curves.items()
    }
    bench.plot(panels, "trials", "hypervolume")


def main(bench):
    names, seeds = ON_BOUNDS + INTERIOR + ADDED + HARD, range(10)
    if bench.quick:
        names, seeds = ("zdt1", "dtlz2", "biobj5"), range(2)
    curves = compare(bench, [OURS], PEERS, names, 1000, seeds)
    if curves:
        against_peers(bench, curves)
    if bench.quick:
        return
    rows = []
    for solver, problems in (
        ("ours, residuals", ["groups"]),
        ("ours, objectives as losses", ["zdt1", "dtlz2"]),
    ):
        for name, by in compare(bench, [OURS, solver], [NSGA], problems, 1000, seeds).items():
            rows.append([name, solver, gain(by[solver], by[OURS]), gain(by[solver], by[NSGA])])
    few = ("zdt1", "dtlz2", "wfg4", "biobj5")
    short = compare(bench, [OURS], [NSGA, "GPSampler"], few, 150, range(1))
    if not bench.peers_only:
        bench.table("With a vector", ["problem", "vector", "on values only", "on NSGA-II"], rows)
        rows = [[name, *map(final, by.values())] for name, by in short.items()]
        bench.table("Hypervolume at 150 trials, 1 seed", ["problem", OURS, NSGA, "GPSampler"], rows)
