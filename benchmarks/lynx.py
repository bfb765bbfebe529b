"""The demo's fit from random starting points: does the search leave the wrong basins?"""

import numpy as np
import optuna

from benchmarks.harness import OURS, best_so_far
from examples.hare_and_lynx import GOOD_FIT, RANGES, SolveError, objective
from optuna_janus import JanusSampler

BUDGET = 600


def curve(solver, _, seed):
    rng = np.random.default_rng(seed)
    x0 = {name: float(np.exp(rng.uniform(*np.log(bounds)))) for name, bounds in RANGES.items()}
    if solver == OURS:
        study = optuna.create_study(sampler=JanusSampler(x0=x0, seed=seed))
    else:
        study = optuna.create_study(sampler=getattr(optuna.samplers, solver)(seed=seed))
        study.enqueue_trial(x0)

    def stop_when_good(study, trial):
        if trial.value is not None and trial.value < GOOD_FIT:
            study.stop()

    study.optimize(objective, BUDGET, catch=SolveError, callbacks=[stop_when_good])
    return best_so_far([trial.value or np.inf for trial in study.trials], BUDGET)


def main(bench):
    seeds = range(4 if bench.quick else 20)
    results = bench.run(curve, [OURS, "CmaEsSampler", "TPESampler"], ["lynx"], seeds)
    solved = {solver: (runs < GOOD_FIT).sum(axis=0) for (solver, _), runs in results.items()}
    rows = [[solver, *counts[[99, 299, 599]]] for solver, counts in solved.items()]
    header = ["sampler", "within 100 trials", "within 300", "within 600"]
    bench.table(f"Runs out of {len(seeds)} that get below {GOOD_FIT}", header, rows)
    curves = {solver: (np.arange(BUDGET) + 1, counts) for solver, counts in solved.items()}
    bench.plot({"hare and lynx": curves}, "trials", "runs solved")
