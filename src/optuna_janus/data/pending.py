"""The trials that are running beside the one being proposed."""

from dataclasses import dataclass, field

import numpy as np

from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Note


@dataclass(frozen=True)
class Pending:
    """Lost trials count only in ``cells``: nothing waits for them, and nothing repeats them.

    Attributes:
        points: Those that are known.
        cells: The lower and upper corners of the boxes of points that would repeat a trial.
        unknown: How many earlier trials have no known point yet. They take the earlier picks.
        notes: Of the trials, in their order.
        racing: Whether some trial's point is not stored yet. Of two processes that propose at
            once, at least one sees the other's point or this flag.
    """

    points: Array
    cells: Array
    unknown: int = 0
    notes: list[Note] = field(default_factory=list)
    racing: bool = False

    @classmethod
    def none(cls, dimension: int) -> "Pending":
        return cls(np.empty((0, dimension)), np.empty((0, 2, dimension)))

    def __len__(self) -> int:
        return len(self.points) + self.unknown
