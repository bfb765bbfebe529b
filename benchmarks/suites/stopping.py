"""``StopWhenConverged`` on the calibrations, and whether the stopped studies have their errors."""

from functools import partial

import numpy as np

from benchmarks import reference
from benchmarks.harness.plan import Suite, Table
from benchmarks.problems import starts
from benchmarks.problems.calibrations import CALIBRATIONS
from benchmarks.runners import stopping
from benchmarks.runners.job import OURS, Job

OPTIMA = reference.load("optima")
SEEDS, BUDGET = 2, 50
HEADER = [
    "start", "n_repeats", "runs", "share of the budget saved", "stopped short of a good fit",
    "callback, ms", "stopped at a good fit", "of those, with every error",
]  # fmt: skip


def _row(cache, start, n_repeats):
    calls = []
    for name, calibration in CALIBRATIONS.items():
        optimum = OPTIMA[name]
        arguments = [tuple(optimum["x"])] if start is starts.near else []
        problem = partial(start, calibration.make, *arguments)
        run = partial(stopping.run, problem=problem, n_repeats=n_repeats)
        budget, goal = BUDGET * (len(optimum["x"]) + 1), calibration.good_fit(optimum["value"])
        calls += [(run, Job(OURS, seed, budget, goal)) for seed in range(SEEDS)]
    results = cache.results(calls)
    trials, good, ms, errors = (
        np.array([r[k] for r in results]) for k in ("trials", "good", "callback_ms", "all_errors")
    )
    used = trials / [job.budget for _, job in calls]
    stopped = used < 1
    counts = [int(n.sum()) for n in (stopped & ~good, stopped & good, stopped & good & errors)]
    return [
        start.__name__,
        n_repeats,
        len(calls),
        float(1 - used.mean()),
        counts[0],
        float(ms.mean()),
        *counts[1:],
    ]


def tables(cache):
    plans = [(starts.near, 0), (starts.near, 2), (starts.far, 1), (starts.far, 2)]
    return [Table(f"Budgets of {BUDGET}(d + 1)", HEADER, [_row(cache, *plan) for plan in plans])]


def figures(cache):
    row = _row(cache, starts.near, 0)
    return {"share saved": row[3], "good fits with every error": row[-1]}


SUITE = Suite(tables=tables, figures=figures)
