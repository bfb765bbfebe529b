"""The JANUS paper's comparison: the whole method against its bare CMA-ES host, on BBOB."""

from functools import partial

from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite, Table
from benchmarks.problems.functions import LOG_FLOOR, bbob
from benchmarks.runners import tasks
from benchmarks.runners.job import OURS, Job

FUNCTIONS = (4, *range(6, 15), 18, 19, 20, 22, 23, 24)
HOST = "ours, bare host"
SHORT_BUDGET, LONG_BUDGET = 1500, 20_000


def case(number):
    run = partial(tasks.run, problem=partial(bbob, number, 30))
    targets = thirds(SHORT_BUDGET, LOG_FLOOR)
    return Case(f"f{number}", run, SHORT_BUDGET, targets, [HOST], number % 3 == 0)


def final_errors(cache, solver, d):
    problems = [partial(bbob, number, d, instance=1) for number in FUNCTIONS]
    job = Job(solver, 1, LONG_BUDGET, LOG_FLOOR)
    calls = [(partial(tasks.run, problem=p, from_centre=False), job) for p in problems]
    return [10 ** result["best"][-1] for result in cache.results(calls)]


def long_tables(cache):
    header, columns = ["function"], [[*(f"f{number}" for number in FUNCTIONS), "lower on"]]
    for d in (30, 100):
        ours, host = final_errors(cache, OURS, d), final_errors(cache, HOST, d)
        for solver, own, other in ((OURS, ours, host), (HOST, host, ours)):
            header.append(f"d={d}, {solver}")
            columns.append([*own, sum(a < b for a, b in zip(own, other, strict=True))])
    return [Table("Final error, instance 1", header, list(zip(*columns, strict=True)))]


SUITE = Suite([Group("d = 30", [case(n) for n in FUNCTIONS], 4, 2)], long_tables=long_tables)
