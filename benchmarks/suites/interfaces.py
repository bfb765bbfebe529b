"""Every public name, at a usual size and with one thing at a time made larger."""

from collections import defaultdict
from functools import partial

from benchmarks.harness.plan import Suite, Table
from benchmarks.runners import interfaces
from benchmarks.runners.interfaces import Size
from benchmarks.runners.job import OURS, Job

FIT, FRONT = ["JanusSampler"], ["JanusMooCmixSampler"]
WARM = ["MetaLearnTPESampler", "JanusSampler with sources"]
ALL = FIT + FRONT + WARM
# The size, the studies that it concerns, and those of them that are also timed on SQLite.
COLUMNS = {
    "usual": (Size(), ALL, ALL),
    "3,000 trials": (Size(trials=3000), ALL, FIT),
    "140 parameters, 500 residuals": (Size(parameters=140, residuals=500), ALL, FIT),
    "1,500 residuals": (Size(residuals=1500), FIT + WARM[1:], FIT),
    "50 sources": (Size(sources=50), WARM, WARM),
    "20 objectives": (Size(objectives=20), FRONT, FRONT),
    "10,000 trials": (Size(trials=10_000), FIT, []),
    "20,000 residuals": (Size(residuals=20_000), FIT, []),
}


def tables(cache):
    calls = [
        (
            column,
            (partial(interfaces.run, kind=k, size=size, with_sqlite=k in stored), Job(OURS, 0, 0)),
        )
        for column, (size, kinds, stored) in COLUMNS.items()
        for k in kinds
    ]
    cells = defaultdict(lambda: defaultdict(dict))
    for (column, _), result in zip(calls, cache.results([call for _, call in calls]), strict=True):
        del result["seconds"]
        for key, seconds in result.items():
            place, name = key.split(": ")
            cells[place][name][column] = 1000 * float(seconds)
    found = []
    for place, rows in cells.items():
        columns = [column for column in COLUMNS if any(column in row for row in rows.values())]
        lines = [[name, *(row.get(c, "") for c in columns)] for name, row in rows.items()]
        found.append(Table(f"Milliseconds of CPU, in {place}", ["", *columns], lines))
    return found


SUITE = Suite(tables=tables)
