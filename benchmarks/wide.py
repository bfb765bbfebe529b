"""Many parameters against few per-scene errors, a stand-in for tuning a camera pipeline."""

import resource
import time

import numpy as np

from benchmarks.harness import OURS, best_so_far, speed_up
from benchmarks.least_squares import Run


def scene_errors(d, m, seed):
    """Each scene's 3-vector depends on a tenth of the parameters; its error is a distance."""
    rng = np.random.default_rng(seed)
    used = rng.random((m, 1, d)) < 0.1
    weights = rng.standard_normal((m, 3, d)) * used * 10 ** rng.uniform(-1, 0, d) * np.sqrt(100 / d)
    weights = weights.reshape(3 * m, d)
    target = np.tanh(weights @ rng.uniform(-0.3, 0.3, d))
    return lambda u: np.linalg.norm((np.tanh(weights @ (u - 0.5)) - target).reshape(m, 3), axis=1)


def curve(solver, size, seed):
    """The best mean error after each trial, then the CPU seconds and the peak memory in MB."""
    d, m, budget = size
    errors, started = scene_errors(d, m, seed), time.process_time()
    box = np.zeros(d), np.ones(d), np.full(d, 0.5)
    run = Run(lambda u: np.sqrt(errors(u) / m), *box, "squared", budget, 0.0, seed).solve(solver)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [*best_so_far(run.values, budget), time.process_time() - started, memory]


def main(bench):
    plans = [((150, 40, 1500), ["pycma", "DFO-LS", "SciPy"], 3), ((1000, 100, 2500), ["pycma"], 1)]
    if bench.quick:
        plans = [((40, 12, 300), ["pycma", "DFO-LS"], 1)]
    rows, panels = [], {}
    for size, peers, seeds in plans:
        results = bench.run(curve, [OURS, *peers], [size], range(seeds))
        if bench.peers_only:
            continue
        medians = {solver: np.median(runs, axis=0) for (solver, _), runs in results.items()}
        d, _, budget = size
        for solver, m in medians.items():
            gain = speed_up(medians[OURS][:budget], m[:budget])
            rows.append([d, solver, m[0], m[d // 2], m[budget - 1], gain, *map(round, m[budget:])])
        panels[f"d = {d}"] = {s: (np.arange(budget) + 1, m[:budget]) for s, m in medians.items()}
    if rows:
        header = ["d", "solver", "first", "at d/2", "final", "our speed-up", "CPU s", "peak MB"]
        bench.table("Mean scene error", header, rows)
        bench.plot(panels, "trials", "mean scene error", yscale="log")
