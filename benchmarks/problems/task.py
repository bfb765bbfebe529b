"""Problems with one objective, whose space is defined by Optuna's ``suggest`` calls."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    """``evaluate(trial, suggest(trial))`` gives the value, or raises ``SolveError``."""

    suggest: Callable
    evaluate: Callable
    score: Callable = float  # from the value to what the benchmark averages
    constraints: Callable | None = None  # of what ``suggest`` gave; feasible is at most 0
