"""Warm starts: leave one task of a family out, and use its siblings as sources."""

from functools import partial

from benchmarks import reference
from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems.families import SIZES
from benchmarks.runners import warm_starts

COLD = ("TPESampler", "GPSampler")
WARM_TPE = ("enqueue, then TPESampler", "enqueue, then TPESampler, 5 to start")
WARM = (*WARM_TPE, "enqueue, then GPSampler")
SET_ASIDE = ("two_wells", "kernel_ridge")
SEEDS = 4
BOXES = reference.load("boxes")
TASKS = [(family, index) for family, size in SIZES.items() for index in range(size)][::2]
SAMPLE = TASKS[::2]
ELLIPSOIDS = [task for task in SAMPLE if "ellipsoid" in task]


def cases(tasks, sources, peers=WARM, **our_options):
    found = []
    for family, index in tasks:
        name = f"{family}{index}"
        run = partial(warm_starts.run, family=family, index=index, box=BOXES.get(name))
        ours = partial(run, sources=sources, **our_options)
        theirs = partial(run, sources="none" if peers == COLD else sources)
        found.append(Case(name, ours, 120, thirds(60), peers, family in SET_ASIDE, theirs))
    return found


SUITE = Suite([
    Group("related", cases(TASKS, "random"), SEEDS, SEEDS),
    Group("sample", cases(SAMPLE, "random"), SEEDS),
    Group("sample, parallel", cases(SAMPLE, "random", schedule="rounds"), SEEDS, SEEDS),
    Group("sample, a single source, on TPE", cases(SAMPLE, "single", WARM_TPE), SEEDS, SEEDS),
    Group("sample, sources from TPE, on TPE", cases(SAMPLE, "TPE", WARM_TPE), SEEDS),
    Group("sample, on cold peers", cases(SAMPLE, "random", COLD), SEEDS),
    Group("sample, no sources", cases(SAMPLE, "none", COLD), SEEDS, SEEDS),
    Group("sample, negated sources", cases(SAMPLE, "negated", COLD), SEEDS, SEEDS),
    Group("sample, shuffled sources", cases(SAMPLE, "shuffled", COLD), SEEDS, SEEDS),
    Group("far sources", cases(ELLIPSOIDS, "far", COLD), SEEDS),
])  # fmt: skip
