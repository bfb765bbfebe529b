"""The JANUS paper's comparison: the whole method against its bare CMA-ES host, on BBOB."""

from functools import partial

import numpy as np

from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite, Table
from benchmarks.problems.functions import LOG_FLOOR, bbob
from benchmarks.runners import tasks
from benchmarks.runners.job import OURS, Job

FUNCTIONS = (4, *range(6, 15), 18, 19, 20, 22, 23, 24)
HOST = "ours, bare host"
SHORT_BUDGET, LONG_BUDGET = 1500, 20_000
INSTANCES = {30: (1, 2, 3), 100: (1,)}  # by d


def case(number):
    run = partial(tasks.run, problem=partial(bbob, number, 30))
    targets = thirds(SHORT_BUDGET, LOG_FLOOR)
    return Case(f"f{number}", run, SHORT_BUDGET, targets, [HOST], number % 3 == 0)


def final_errors(cache, solver, d):
    """Geometric means over the instances."""
    calls = [
        (
            partial(tasks.run, problem=partial(bbob, number, d, instance=k), from_centre=False),
            Job(solver, k, LONG_BUDGET, LOG_FLOOR),
        )
        for k in INSTANCES[d]
        for number in FUNCTIONS
    ]
    logs = [result["best"][-1] for result in cache.results(calls)]
    return (10 ** np.reshape(logs, (-1, len(FUNCTIONS))).mean(axis=0)).tolist()


def long_tables(cache):
    header, columns = ["function"], [[*(f"f{number}" for number in FUNCTIONS), "lower on"]]
    for d in INSTANCES:
        ours, host = final_errors(cache, OURS, d), final_errors(cache, HOST, d)
        for solver, own, other in ((OURS, ours, host), (HOST, host, ours)):
            header.append(f"d={d}, {solver}")
            columns.append([*own, sum(a < b for a, b in zip(own, other, strict=True))])
    return [Table("Final error", header, list(zip(*columns, strict=True)))]


SUITE = Suite([Group("d = 30", [case(n) for n in FUNCTIONS], 4, 2)], long_tables=long_tables)
