"""What a runner is asked, and the record of its progress."""

import contextlib
import time
from dataclasses import dataclass

import numpy as np

OURS = "ours"


@dataclass(frozen=True)
class Job:
    solver: str
    seed: int
    budget: int
    goal: float = -np.inf

    @property
    def is_ours(self):
        return self.solver.startswith(OURS)


class FinishedError(Exception):
    """Stops a solver, from inside its evaluation, at its goal or its budget."""


class Progress:
    """The scores of a run. As a context, it ends the solver's work once they suffice."""

    def __init__(self, budget, goal=-np.inf):
        self.scores, self._budget, self._goal = [], budget, goal

    def __enter__(self):
        self._seconds = -time.process_time()
        return self

    def __exit__(self, kind, *_):
        self._seconds += time.process_time()
        return kind is FinishedError

    @contextlib.contextmanager
    def evaluating(self):
        """Keeps a model's own CPU time out of the sampler's."""
        self._seconds += time.process_time()
        try:
            yield
        finally:
            self._seconds -= time.process_time()

    def add(self, score):
        """A failed trial scores infinity. With several objectives a score is a row."""
        self.scores.append(score)
        if len(self.scores) >= self._budget or (np.isscalar(score) and score <= self._goal):
            raise FinishedError

    def result(self, scores=None, effort=None):
        """What a runner returns; a run that stopped early keeps its last score to the end."""
        best = np.fmin.accumulate(np.asarray(self.scores if scores is None else scores, float))
        return {
            "best": np.pad(best, (0, self._budget - len(best)), mode="edge"),
            "effort": np.arange(1, self._budget + 1) if effort is None else effort,
            "sampler_ms": 1000 * self._seconds / len(self.scores),
        }
