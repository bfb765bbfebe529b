"""How a trial ended, and what it recorded."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from optuna_janus.data.arrays import Array


class Outcome(Enum):
    COMPLETE = auto()
    PRUNED = auto()  # a poor result, whose value is estimated from its intermediate values
    FAILED = auto()  # raised, returned a penalty or no finite value, or was pruned unreported


@dataclass(frozen=True)
class Declaration:
    """How the value follows from the residuals: Σ loss(r / σ) + 2 log σ.

    ``sigmas[k]`` holds for the next ``counts[k]`` entries. ``groups`` has each group's name and
    its length, gaps included.
    """

    loss: str
    scale: float
    sigmas: Array
    counts: Array
    groups: tuple[tuple[str, int], ...] = ()
    has_sigma: bool = False

    @property
    def layout(self) -> object:
        return self.loss, self.scale, self.counts.tobytes(), self.groups


@dataclass(frozen=True)
class Vector:
    """Residuals (signed) or component losses, without the entries at the positions ``gaps``."""

    entries: Array
    signed: bool
    gaps: bytes = b""  # the bytes of an array of indices, which compare and hash quickly
    declared: Declaration | None = None

    @property
    def layout(self) -> object:
        """Equal for vectors whose entries mean the same."""
        return self.signed, len(self.entries), self.gaps, self.declared and self.declared.layout

    @property
    def n_gaps(self) -> int:
        return len(self.gaps) // np.intp().nbytes

    def positions(self) -> Array:
        """Each entry's index in the vector as it was recorded."""
        gaps = np.frombuffer(self.gaps, np.intp)
        return np.delete(np.arange(len(self.entries) + len(gaps)), gaps)

    def as_recorded(self, by_entry: Array) -> Array | dict[str, Array]:
        """One number per entry, with NaN in the gaps, and split into any named groups."""
        whole = np.full(len(self.entries) + self.n_gaps, np.nan)
        whole[self.positions()] = by_entry
        groups = dict(self.declared.groups) if self.declared else {}
        parts = np.split(whole, np.cumsum(list(groups.values()), dtype=int))
        return dict(zip(groups, parts, strict=False)) or whole

    def labels(self) -> list[tuple[str, int]]:
        """Each entry's group, and its position in that group."""
        groups = self.declared.groups if self.declared and self.declared.groups else ()
        whole = [(name, k) for name, length in groups for k in range(length)]
        return [whole[k] if groups else ("", k) for k in self.positions().tolist()]

    def group_slices(self) -> dict[str, slice]:
        """Where each named group lies in ``entries``."""
        groups = dict(self.declared.groups) if self.declared else {}
        ends = np.searchsorted(self.positions(), np.cumsum([0, *groups.values()])).tolist()
        return {name: slice(*ends[k : k + 2]) for k, name in enumerate(groups)}
