"""Mixed spaces, failures, constraints, and objectives that are not the plain sum."""

import numpy as np
import optuna

from benchmarks.harness import OURS, best_so_far, speed_up
from benchmarks.messy_problems import CALIBRATIONS, MIXED, CrashError
from benchmarks.scalar import make_sampler

PEERS = ("TPESampler", "CmaEsSampler")
PROBLEMS = MIXED | CALIBRATIONS
BUDGET = 300


def curve(solver, problem, seed):
    """The best feasible value after each trial, failed ones included."""
    tpe = solver == "TPESampler"
    sampler = optuna.samplers.TPESampler(seed=seed) if tpe else make_sampler(solver, seed)
    study = optuna.create_study(sampler=sampler)
    study.optimize(PROBLEMS[problem], BUDGET, catch=CrashError)
    values = [
        np.inf if t.value is None or max(t.constraints.values(), default=0) > 0 else t.value
        for t in study.get_trials(deepcopy=False)
    ]
    return best_so_far(values, BUDGET)


def main(bench):
    results = bench.run(curve, [OURS, *PEERS], PROBLEMS, range(1 if bench.quick else 9))
    if bench.peers_only:
        return
    medians = {key: np.median(runs, axis=0) for key, runs in results.items()}
    rows, panels = [], {}
    for name in PROBLEMS:
        ours, best = medians[OURS, name], min(results[s, name].min() for s in (OURS, *PEERS))
        feasible = [peer for peer in PEERS if np.isfinite(medians[peer, name][-1])]
        gain, peer = min((speed_up(ours, medians[peer, name]), peer) for peer in feasible)
        close = ours <= best + 0.001 * max(best, 1e-3)
        needed = np.argmax(close) + 1 if close[-1] else f"over {BUDGET}"
        rows.append([name, gain, peer, ours[-1], medians[peer, name][-1], needed])
        panels[name] = {
            s: (np.arange(BUDGET) + 1, medians[s, name] - best + 1e-6) for s in (OURS, *PEERS)
        }
    header = ["problem", "speed-up", "better peer", "our value", "its value"]
    bench.table(f"{BUDGET} trials", [*header, "our trials to within 0.1% or 1e-6"], rows)
    bench.plot(panels, "trials", "gap to the best value", yscale="log")
