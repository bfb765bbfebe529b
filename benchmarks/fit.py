"""Small least-squares problems: evaluations to a fixed accuracy."""

import numpy as np

from benchmarks.harness import OURS, geometric_mean
from benchmarks.least_squares import SETTINGS, dimension, optimagic_run, problem_set

CASES = ("signed", "squared", "noisy")
BUDGET_PER_PARAMETER = 100


def problem_names(quick):
    names = [name for name in problem_set("more_wild") if dimension("more_wild", name) <= 12]
    return names[::6] if quick else names


def evaluations(solver, problem, seed):
    run = optimagic_run("more_wild", *problem, seed, BUDGET_PER_PARAMETER).solve(solver)
    return run.cost, run.solved


def main(bench):
    names = problem_names(bench.quick)
    problems = [(name, case) for case in CASES for name in names]
    repeated = [OURS, "DFO-LS", "SciPy"]
    once = ["CmaEsSampler", *(solver for solver in SETTINGS if solver != OURS)]
    results = bench.run(evaluations, repeated, problems, range(1 if bench.quick else 3))
    results |= bench.run(evaluations, once, problems, range(1))
    if bench.peers_only:
        return
    rows, panels, trials = [], {case: {} for case in CASES}, np.arange(1, 1301)
    for solver in repeated + once:
        rows.append([solver + (" (1 seed)" if solver in once else "")])
        for case in CASES:
            cost, solved = np.concatenate([results[solver, (name, case)] for name in names]).T
            rows[-1].append(f"{geometric_mean(cost):.1f} ({solved.mean():.0%})")
            panels[case][solver] = trials, ((cost <= trials[:, None]) * solved).mean(axis=1)
    bench.table(f"Evaluations (share solved), {len(names)} problems", ["solver", *CASES], rows)
    bench.plot(panels, "evaluations", "share solved", xscale="log")
