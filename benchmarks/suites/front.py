"""Several objectives over about a thousand trials: trials to the peers' hypervolumes."""

from functools import partial

from benchmarks import reference
from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems.catalogue import FRONTS
from benchmarks.problems.fronts import front_problem
from benchmarks.runners import fronts

BUDGET = 960
PEERS = (
    "NSGAIISampler", "TPE (rustuna)", "pymoo NSGA-II 16", "pymoo NSGA-II 50", "pymoo SMS-EMOA 16",
)  # fmt: skip
BOXES = reference.load("boxes")


def case(name, **our_options):
    run = partial(fronts.run, problem=partial(front_problem, name), box=BOXES[name])
    set_aside = FRONTS.get(name, False)
    peers = PEERS if len(BOXES[name][0]) <= 3 else PEERS[:-1]  # SMS-EMOA gets very slow
    return Case(name, partial(run, **our_options), BUDGET, thirds(BUDGET), peers, set_aside, run)


SAMPLE = ("zdt1", "dtlz2", "wfg4", "biobj5", "kursawe", "welded_beam")
SUITE = Suite([
    Group("serial", [case(name) for name in FRONTS], 3, 3),
    Group("sample", [case(name) for name in SAMPLE], 3),
    Group("sample, parallel", [case(name, schedule="rounds") for name in SAMPLE], 3, 3),
    Group("sums of squares", [case("groups")], 3),
    Group("sums of squares, with residuals", [case("groups", with_residuals=True)], 3, 3),
])  # fmt: skip
