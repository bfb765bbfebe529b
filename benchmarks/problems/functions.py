"""Test functions that give only their value. The score is the logarithm of the error."""

import cocoex
import ioh
import numpy as np

from benchmarks.problems.errors import Box
from benchmarks.problems.task import Task

LOG_FLOOR = -8.0


def _task(function, best, d, reach):
    return Task(
        Box.between(np.full(d, -reach), np.full(d, reach)).suggest,
        lambda _, x: float(function(x)),
        lambda value: float(np.log10(max(value - best, 10**LOG_FLOOR))),
    )


def bbob(number, d, seed, instance=None):
    """Each seed has an instance of its own, unless one is given."""
    instance = instance or seed + 1
    if d <= 40:  # beyond this, COCO's own code overruns a buffer
        function = cocoex.BareProblem("bbob", number, d, instance)
        return _task(function, function.best_value(), d, 5.0)
    function = ioh.get_problem(number, instance, d)
    return _task(function, function.optimum.y, d, 5.0)


def cec2022(number, d, seed):
    function = ioh.get_problem(1000 + number, 1, d, ioh.ProblemClass.CEC2022)
    return _task(function, function.optimum.y, d, 100.0)
