"""How a trial ended, and what it recorded."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from optuna_janus.data.arrays import Array


class Outcome(Enum):
    COMPLETE = auto()
    PRUNED = auto()  # a poor result, whose value is estimated from its intermediate values
    FAILED = auto()  # raised, returned a penalty or no finite value, or was pruned unreported
    LOST = auto()  # still marked as running, long after later trials have finished


@dataclass(frozen=True)
class Vector:
    """Residuals (signed) or component losses, without the entries at the positions ``gaps``."""

    entries: Array
    signed: bool
    gaps: bytes = b""  # the bytes of an array of indices, which compare and hash quickly

    @property
    def layout(self) -> object:
        """Equal for vectors whose entries mean the same."""
        return self.signed, len(self.entries), self.gaps

    def positions(self) -> Array:
        """Each entry's index in the vector as it was recorded."""
        gaps = np.frombuffer(self.gaps, np.intp)
        return np.delete(np.arange(len(self.entries) + len(gaps)), gaps)
