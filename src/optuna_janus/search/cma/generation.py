"""The members of one CMA-ES generation, and how many of them need a real trial."""

import math
from dataclasses import dataclass, field

import numpy as np

from optuna_janus.data.arrays import TINY, Array, lengths

LEARNING_RATE = 0.3  # per generation
NEGLIGIBLE, USELESS = 0.1, 1.5  # errors of the model, in spreads of its predictions


@dataclass
class Generation:
    """Members in the order of evaluation. ``rows`` maps the evaluated slots to their trials."""

    members: Array
    origins: list[str]
    quota: int
    predicted: Array | None = None  # values, less that of the row ``reference``
    reference: int = 0
    rows: dict[int, int] = field(default_factory=dict)

    def waiting(self) -> list[int]:
        return [slot for slot in range(len(self.members)) if slot not in self.rows]

    def nearest_waiting(self, point: Array) -> int:
        waiting = self.waiting()
        return waiting[lengths(self.members[waiting] - point).argmin()]


@dataclass
class Screening:
    """Follows the model's error on new trials, against the spread that it predicted."""

    error: float = 0.5

    def score(self, generation: Generation, values: Array) -> None:
        if generation.predicted is None:
            return
        actual = values[list(generation.rows.values())] - values[generation.reference]
        ordered = np.sort(generation.predicted)
        spread = ordered[len(ordered) * 3 // 4] - ordered[len(ordered) // 4] + TINY
        misses = np.abs(actual - generation.predicted[list(generation.rows)])
        error = float(np.minimum(misses, USELESS * spread).mean() / spread)
        self.error += LEARNING_RATE * (error - self.error)

    @property
    def trust(self) -> float:
        return max(1 - self.error, 0)

    def quota(self, popsize: int) -> int:
        """One member while the error is negligible; all once it is the whole spread."""
        share = (self.error - NEGLIGIBLE) / (1 - NEGLIGIBLE)
        return min(max(math.ceil(share * popsize), 1), popsize)
