"""Many parameters against few per-scene errors, recorded as component losses."""

from functools import partial

from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite, Table
from benchmarks.problems.scenes import scenes
from benchmarks.runners import costs, fits
from benchmarks.runners.job import OURS, Job

PEERS = ("DFO-LS 0.03", "DFO-LS 0.1", "SciPy trf", "pycma 0.05", "pycma 0.2")


def run_of(d, m):
    return partial(fits.run, problem=partial(scenes, d, m), squared=True)


def group(d, m, quick_seeds=0, set_aside=False):
    case = Case(f"{m} scenes", run_of(d, m), 10 * d, thirds(10 * d), PEERS, set_aside)
    return Group(f"d = {d}", [case], 2, quick_seeds)


def long_tables(cache):
    run, rows = partial(costs.with_peak_memory, run=run_of(1000, 100)), []
    solvers = "pycma 0.2", OURS  # the smaller peak of memory first
    results = cache.results([(run, Job(solver, 0, 2500)) for solver in solvers])
    our_curve = results[-1]["best"]
    for solver, result in zip(solvers, results, strict=True):
        best = result["best"]
        level = max(best[-1], our_curve[-1])
        gain = ((best <= level).argmax() + 1) / ((our_curve <= level).argmax() + 1)
        usage = [round(float(result[key])) for key in ("seconds", "peak_mb")]
        rows.append([solver, best[500], best[-1], gain, *usage])
    header = ["solver", "at d/2", "final", "our speed-up to the worse final", "CPU s", "peak MB"]
    return [Table("Mean scene error, d = 1,000", header, rows)]


SUITE = Suite(
    [group(40, 12, 2), group(80, 24, set_aside=True), group(150, 40, 2)], long_tables=long_tables
)
