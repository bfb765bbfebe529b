"""Functions that give only their value, with 100 trials per parameter."""

from functools import partial

from benchmarks.harness.measure import thirds
from benchmarks.harness.plan import Case, Group, Suite
from benchmarks.problems.functions import LOG_FLOOR, bbob, cec2022
from benchmarks.runners import tasks

PEERS = ("CmaEsSampler", "lq-CMA-ES 0.1", "lq-CMA-ES 0.2")
SOLVED_BY_THE_CENTRE = 19


def case(family, number, d, set_aside):
    run = partial(tasks.run, problem=partial(family, number, d))
    return Case(f"f{number}, d = {d}", run, 100 * d, thirds(100 * d, LOG_FLOOR), PEERS, set_aside)


BBOB = [
    case(bbob, number, (20, 5, 10)[(number + number // 3) % 3], number % 3 == 0)
    for number in range(1, 25)
    if number != SOLVED_BY_THE_CENTRE
]
CEC = [case(cec2022, number, 10, True) for number in range(1, 13, 2)]
SUITE = Suite([Group("bbob", BBOB, 3, 3), Group("cec2022", CEC, 3)])
