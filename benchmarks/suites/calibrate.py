"""Real models in wide boxes: trials to a good fit."""

from functools import partial

from benchmarks import reference
from benchmarks.harness.measure import KnownLevels
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems import starts
from benchmarks.problems.calibrations import CALIBRATIONS
from benchmarks.runners import fits

DFO_LS = ("DFO-LS 0.03", "DFO-LS 0.1")
SCIPY = ("SciPy trf", "SciPy dogbox")
NOISY_SCIPY = ("SciPy step 0.003", "SciPy step 0.03")
OPTIMA = reference.load("optima")


def cases(start, budget_factor, peers, **options):
    found = []
    for name, calibration in CALIBRATIONS.items():
        optimum = OPTIMA[name]
        arguments = [tuple(optimum["x"])] if start is starts.near else []
        run = partial(fits.run, problem=partial(start, calibration.make, *arguments), **options)
        budget = budget_factor * (len(optimum["x"]) + 1)
        good = KnownLevels((calibration.good_fit(optimum["value"]),))
        # A solver that needs each whole Jacobian gains nothing from a queue.
        peer_run = partial(run, schedule="rounds") if "schedule" in options else None
        found.append(Case(name, run, budget, good, peers, calibration.set_aside, peer_run))
    return found


SUITE = Suite([
    Group("near", cases(starts.near, 20, DFO_LS + SCIPY), 10, 6),
    Group("far", cases(starts.far, 50, DFO_LS + SCIPY), 10, 4),
    Group("parallel", cases(starts.near, 60, SCIPY, schedule="rounds"), 10, 4, unit="rounds"),
    Group("queue", cases(starts.near, 60, SCIPY, schedule="queue"), 4, 2, unit="rounds"),
    Group("squared", cases(starts.near, 20, DFO_LS + SCIPY, squared=True), 5, 3),
    Group("noisy", cases(starts.near, 20, DFO_LS + NOISY_SCIPY, noise=0.02), 5, 3),
])  # fmt: skip
