"""Textbook least squares: trials to a fixed accuracy."""

from functools import partial

from benchmarks.harness.measure import KnownLevels
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems import nist
from benchmarks.problems.least_squares import dimensions, from_nist, from_optimagic
from benchmarks.runners import fits

DFO_LS = ("DFO-LS 0.01", "DFO-LS 0.03", "DFO-LS 0.1")
EXACT = (*DFO_LS, "SciPy trf", "SciPy dogbox")
NOISY = (*DFO_LS[1:], "SciPy step 0.003")
FEW = (*DFO_LS[1:], "SciPy trf")
TUNED_ON_ELSEWHERE = ("MGH09", "MGH10", "MGH17", "ENSO")


def _optimagic(collection, least, most, set_aside=False):
    return [
        (name, d, partial(from_optimagic, collection, name), set_aside)
        for name, d in dimensions(collection).items()
        if least <= d <= most
    ]


SMALL = _optimagic("more_wild", 1, 12) + [
    (name, len(nist.certified(name).solution), partial(from_nist, name), True)
    for name in sorted(nist.MODELS)
    if name not in TUNED_ON_ELSEWHERE
]
LARGE = (
    _optimagic("cartis_roberts", 25, 64)[::3] + _optimagic("cartis_roberts", 65, 100, True)[::16]
)


def cases(problems, budget_factor, peers, accuracy=1e-5, **options):
    return [
        Case(
            name, partial(fits.run, problem=problem, **options), budget_factor * (d + 1),
            KnownLevels((accuracy,)), peers, set_aside,
        )
        for name, d, problem, set_aside in problems
    ]  # fmt: skip


SIGNED = cases(SMALL, 100, EXACT)
SUITE = Suite([
    Group("signed", SIGNED, 3, 3),
    Group("squared", cases(SMALL, 100, FEW, squared=True), 3, 2),
    Group("noisy", cases(SMALL, 100, NOISY, 1e-3, noise=0.05), 3, 2),
    Group("large, signed", cases(LARGE, 20, FEW), 1, 1),
    Group("large, squared", cases(LARGE, 20, FEW, squared=True), 1, 1),
    Group("signed, first seed", SIGNED, 1),
    *(
        Group(f"signed, {ablation}", SIGNED, 1, ours=f"ours, {ablation}")
        for ablation in ("published settings", "steps off", "CMIX off")
    ),
])  # fmt: skip
