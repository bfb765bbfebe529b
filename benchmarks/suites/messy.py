"""Mixed spaces, failures, constraints, and objectives that are not the plain sum."""

from functools import partial

from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems import messy
from benchmarks.runners import tasks

MIXED = ("TPESampler", "TPESampler, 5 to start", "CmaEsSampler")
NUMERIC = ("TPESampler", "CmaEsSampler", "COBYQA 0.1", "COBYQA 0.3")


def case(name, problem, peers, set_aside=False):
    return Case(name, partial(tasks.run, problem=problem), 240, thirds(120), peers, set_aside)


def variants(model, names, set_aside=False):
    return [
        case(f"{model}, {name}", partial(messy.calibration, model, name), NUMERIC, set_aside)
        for name in names
    ]


OBJECTIVES = variants("mixing", messy.VARIANTS)
OBJECTIVES += variants("pulses", list(messy.VARIANTS)[1::2], set_aside=True)
SPACES = [
    case(objective.__name__, partial(messy.mixed, objective), MIXED)
    for objective in (messy.damped_wave, messy.pipeline, messy.training)
]
SUITE = Suite([Group("objectives", OBJECTIVES, 3, 3), Group("mixed spaces", SPACES, 5, 5)])
