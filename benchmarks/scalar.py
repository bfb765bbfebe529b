"""BBOB functions that give only their value."""

import contextlib

import cocoex
import numpy as np
import optuna

from benchmarks.harness import OURS, best_so_far, geometric_mean, speed_up, suggest_vector
from benchmarks.least_squares import SETTINGS, FinishedError

PEERS = ("CmaEsSampler", "lq-CMA-ES")
FLOOR = 1e-8


def bbob(number, d, instance):
    """The function and its least value. COCO's own code overruns a buffer beyond d = 40."""
    if d <= 40:
        function = cocoex.BareProblem("bbob", number, d, instance)
        return function, function.best_value()
    import ioh

    function = ioh.get_problem(number, instance, d)
    return function, function.optimum.y


def log_errors(solver, problem, instance):
    number, d, budget = problem
    function, best = bbob(number, d, instance)
    errors, box = [], (np.full(d, -5.0), np.full(d, 5.0))

    def evaluate(x):
        value = function(x)
        errors.append(max(value - best, FLOOR))
        if len(errors) >= budget or errors[-1] <= FLOOR:
            raise FinishedError
        return value

    with contextlib.suppress(FinishedError):
        if solver == "lq-CMA-ES":
            import cma

            options = {"bounds": [-5, 5], "seed": instance, "verbose": -9, "verb_log": 0}
            cma.fmin_lq_surr2(evaluate, np.zeros(d), 10 / 6, options, restarts=9)
        else:
            study = optuna.create_study(sampler=make_sampler(solver, instance))
            study.optimize(lambda trial: evaluate(suggest_vector(trial, *box)))
    return np.log10(best_so_far(errors, budget))


def make_sampler(solver, seed):
    if solver == "CmaEsSampler":
        return optuna.samplers.CmaEsSampler(seed=seed)
    from optuna_janus import JanusSampler

    return JanusSampler(seed=seed, **SETTINGS[solver])


def main(bench):
    functions = [number for number in range(1, 25) if number != 19]
    dimensions, instances = ((5,), (1,)) if bench.quick else ((5, 10, 20), range(1, 6))
    problems = [(number, d, 100 * d) for d in dimensions for number in functions]
    results = bench.run(log_errors, [OURS, *PEERS], problems, instances)
    if bench.peers_only:
        return
    curves = {(s, f, d): np.median(runs, axis=0) for (s, (f, d, _)), runs in results.items()}
    columns = [(d, peer) for d in dimensions for peer in PEERS]
    gains = {
        f: [speed_up(curves[OURS, f, d], curves[peer, f, d]) for d, peer in columns]
        for f in functions
    }
    rows = [
        [label, *map(geometric_mean, zip(*(gains[f] for f in group), strict=True))]
        for label, group in (("all", functions), ("f1-f14", functions[:14]),
                             ("f15-f24", functions[14:]))
    ]  # fmt: skip
    rows += [[f"f{f}", *gains[f]] for f in functions]
    bench.table("Our speed-up", ["functions", *(f"d={d}, {peer}" for d, peer in columns)], rows)
    panels = {
        f"d = {d}": {
            s: (np.arange(100 * d) + 1, np.mean([curves[s, f, d] for f in functions], axis=0))
            for s in (OURS, *PEERS)
        }
        for d in dimensions
    }
    bench.plot(panels, "trials", "mean log10 error")
