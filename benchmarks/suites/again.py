"""Calibrating again with an earlier study: trials to close all but a thousandth of the gap."""

from functools import partial

from benchmarks import reference
from benchmarks.harness.measure import KnownLevels
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems import subjects
from benchmarks.problems.calibrations import CALIBRATIONS
from benchmarks.runners import recalibrations

PEERS = ("DFO-LS 0.01", "DFO-LS 0.03", "SciPy trf")
OPTIMA = reference.load("optima")
FAMILIES = [
    (f.__name__, f, d, f in (subjects.dosing, subjects.wall)) for f, d in subjects.FAMILIES.items()
]
SMALL = FAMILIES[:-1]
REAL = [
    (
        name,
        partial(subjects.remeasured, own.make, tuple(OPTIMA[name]["x"])),
        len(OPTIMA[name]["x"]),
        own.set_aside,
    )
    for name, own in CALIBRATIONS.items()
    if name != "hymod_kge"  # its score holds its data
]


def cases(families, sources=("related",), **options):
    found = []
    for name, family, d, set_aside in families:
        run = partial(recalibrations.run, family=family, **options)
        ours = partial(run, sources=sources)
        found.append(Case(name, ours, 10 * (d + 1), KnownLevels((1e-3,)), PEERS, set_aside, run))
    return found


MIXED = ("related", "shuffled", "related", "shuffled", "shuffled")
SUITE = Suite([
    Group("new data", cases(FAMILIES), 3, 3),
    Group("a changed simulator", cases(FAMILIES, change=0.3), 3, 3),
    Group("squared losses", cases(SMALL, squared=True), 3, 3),
    Group("five sources", cases(SMALL, MIXED), 3, 3),
    Group("a useless source", cases(SMALL, ("shuffled",)), 3, 3),
    Group("real calibrations", cases(REAL), 3, 2),
])  # fmt: skip
