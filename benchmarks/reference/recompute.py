"""Recomputes the reference data, of all problems or of those named."""

from functools import partial

from benchmarks.problems.calibrations import CALIBRATIONS
from benchmarks.problems.catalogue import DESIGNS, FRONTS
from benchmarks.problems.designs import design
from benchmarks.problems.families import SIZES
from benchmarks.problems.fronts import front_problem
from benchmarks.reference import boxes, optima, store


def _optimum(name):
    return optima.best_known(CALIBRATIONS[name].make())


def _box(make, name):
    return boxes.of_problem(make(name))


RECIPES = {
    **{name: ("optima", partial(_optimum, name)) for name in CALIBRATIONS},
    **{name: ("boxes", partial(_box, design, name)) for name in DESIGNS},
    **{name: ("boxes", partial(_box, front_problem, name)) for name in (*FRONTS, "groups")},
    **{f"hpolib{i}": ("boxes", partial(boxes.of_hpolib, i)) for i in range(SIZES["hpolib"])},
}


def recompute(names):
    if unknown := sorted(set(names) - set(RECIPES)):
        return f"No problem with reference data is named {unknown[0]}: {', '.join(RECIPES)}"
    for name in names or RECIPES:
        kind, compute = RECIPES[name]
        store(kind, name, entry := compute())
        print(name, entry, flush=True)
    return 0
