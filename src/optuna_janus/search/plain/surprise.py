"""Results that suggest that the objective has changed."""

from collections import deque

import numpy as np

from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.arrays import TINY, lengths
from optuna_janus.models.change import CHECK_OFFSET, LEAST_PERIOD

MEMORY = 100  # trials among which a neighbour is sought, and whose slopes are remembered
STEEPER = 4  # times the steepest slope that is remembered
# A change that lowers the values keeps the search gaining, so no stall would show it.
WINDFALL, LATEST_GAINS = 100, 3  # times the largest of the latest gains


class RecentPeak:
    """The largest of the latest sizes, once there are ``least`` of them."""

    def __init__(self, factor: float, memory: int, least: int) -> None:
        self._factor, self._least, self._sizes = factor, least, deque[float](maxlen=memory)

    def is_far_below(self, size: float) -> bool:
        largest = max(self._sizes) if len(self._sizes) >= self._least else np.inf
        self._sizes.append(size)
        return bool(size > self._factor * largest > TINY)


class Surprises:
    """A far steeper slope or larger gain than of late, or vectors of a new layout."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._layouts = archive, {NO_VECTOR}
        self._slopes = [RecentPeak(STEEPER, MEMORY, LEAST_PERIOD - 1) for _ in ("value", "vector")]
        self._gains = RecentPeak(WINDFALL, LATEST_GAINS, LATEST_GAINS)

    def observe(self, row: int) -> bool:
        """Whether this complete trial is one."""
        return self._is_steep(row) | self._is_windfall(row) | self._has_new_layout(row)

    def _is_steep(self, row: int) -> bool:
        archive, recent = self._archive, slice(max(row - MEMORY, 0), row)
        distances = lengths(np.fmax(np.abs(archive.points[recent] - archive.points[row]), 0))
        distances[~archive.complete[recent]] = np.inf
        if not len(distances) or distances[nearest := distances.argmin()] == np.inf:
            return False
        other, distance = recent.start + nearest, max(distances[nearest], CHECK_OFFSET)
        jump = np.abs(archive.values[row] - archive.values[other]).sum()
        is_steep = self._slopes[0].is_far_below(float(jump) / float(distance))
        if archive.layout[row] == archive.layout[other] != NO_VECTOR:
            jump = np.abs(np.subtract(*archive.components(np.array([row, other])))).max()
            is_steep |= self._slopes[1].is_far_below(float(jump) / float(distance))
        return is_steep

    def _is_windfall(self, row: int) -> bool:
        archive, before = self._archive, self._archive.leader(row)
        if before is None or archive.leader(row + 1) != row or archive.values.shape[1] > 1:
            return False
        return self._gains.is_far_below(
            abs(float(archive.values[before, 0] - archive.values[row, 0]))
        )

    def _has_new_layout(self, row: int) -> bool:
        """A single odd vector is no surprise; the second in a row is."""
        layout = int(self._archive.layout[row])
        if layout in self._layouts or layout != self._archive.layout[row - 1]:
            return False
        self._layouts.add(layout)
        return len(self._layouts) > 2
