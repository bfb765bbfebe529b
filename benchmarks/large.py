"""Least-squares problems with 25 to 100 parameters."""

import numpy as np

from benchmarks.harness import OURS, geometric_mean
from benchmarks.least_squares import dimension, optimagic_run, problem_set

SOLVERS = (OURS, "DFO-LS", "SciPy")
COLLECTION = "cartis_roberts"


def evaluations(solver, problem, seed):
    run = optimagic_run(COLLECTION, *problem, seed, budget_per_parameter=20).solve(solver)
    return run.cost, run.solved


def main(bench):
    sizes = {name: dimension(COLLECTION, name) for name in problem_set(COLLECTION)}
    groups = {
        "25 to 64": [name for name, d in sizes.items() if d <= 64],
        "about 100": [name for name, d in sizes.items() if 64 < d <= 100][::4],
    }
    if bench.quick:
        groups = {"25 to 31": [name for name, d in sizes.items() if d <= 31]}
    cases = ("signed", "squared")
    problems = [(name, case) for names in groups.values() for name in names for case in cases]
    results = bench.run(evaluations, SOLVERS, problems, [0])
    if bench.peers_only:
        return
    rows, panels, trials = [], {}, np.arange(1, 2021)
    for case in cases:
        for group, names in groups.items():
            table = np.array([[results[s, (name, case)][0] for name in names] for s in SOLVERS])
            cost, solved = table[..., 0], table[..., 1] > 0
            either = solved.any(axis=0)
            cells = [
                f"{geometric_mean(c[either]):.0f} ({s.sum()})"
                for c, s in zip(cost, solved, strict=True)
            ]
            gains = [
                geometric_mean((cost[peer] / cost[0])[solved[0] | solved[peer]]) for peer in (1, 2)
            ]
            rows.append([case, group, len(names), *cells, *gains])
            panels[f"{case}, d {group}"] = {
                solver: (trials, ((c <= trials[:, None]) & s).mean(axis=1))
                for solver, c, s in zip(SOLVERS, cost, solved, strict=True)
            }
    header = ["case", "d", "problems", *SOLVERS, "speed-up on DFO-LS", "speed-up on SciPy"]
    bench.table("Evaluations where any solver succeeds (problems solved)", header, rows)
    bench.plot(panels, "evaluations", "share solved", xscale="log")
