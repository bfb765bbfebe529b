"""``estimate_uncertainty`` against the certified values of NIST's nonlinear regression problems."""

import itertools
from functools import partial

import numpy as np

from benchmarks.harness.plan import Suite, Table
from benchmarks.problems.nist import MODELS, certified
from benchmarks.runners import standard_errors
from benchmarks.runners.job import OURS, Job

NAMES = sorted(MODELS)
HEADER = [
    "recorded", "trials", "certified optimum found", "of those, all errors within 10%",
    "of those, estimate withheld", "any run with an error off by over 25%",
]  # fmt: skip


def rows(cache):
    for recorded, factor in itertools.product(("residuals", "squared losses"), (100, 10)):
        run = partial(standard_errors.run, squared=recorded != "residuals")
        jobs = [Job(OURS, 0, factor * (len(certified(name).solution) + 1)) for name in NAMES]
        calls = [(partial(run, name=name), job) for name, job in zip(NAMES, jobs, strict=True)]
        results = cache.results(calls)
        found = np.array([result["at_optimum"] for result in results])
        misses = [result["misses"] for result in results]
        worst = np.array([miss.max() for miss in misses])
        misleading = [miss[np.isfinite(miss)].max(initial=0) > 0.25 for miss in misses]
        named = [np.compress(which, NAMES) for which in (found & np.isinf(worst), misleading)]
        counts = int(found.sum()), int((found & (worst <= 0.1)).sum())
        yield [recorded, f"{factor}(d+1)", *counts, *(", ".join(n) or "none" for n in named)]


def tables(cache):
    return [Table(f"{len(NAMES)} problems", HEADER, list(rows(cache)))]


def figures(cache):
    return {f"within 10%: {row[0]}, {row[1]}": float(row[3]) for row in rows(cache)}


SUITE = Suite(tables=tables, figures=figures)
