"""A descent's trust radius, and whether it still pays. Both follow from notes and results alone."""

import math
from dataclasses import dataclass

import numpy as np

from optuna_janus.models.archive import Archive
from optuna_janus.models.arrays import lengths
from optuna_janus.models.note import Note, Origin

POOR, GOOD = 0.1, 0.7  # ratios of the actual to the predicted fall
NOISE_DEVIATIONS = 5
FULL_PACE_DIMENSION = 12
BARREN_TRIALS = 3


@dataclass
class TrustRegion:
    radius: float
    step_failed: bool = False
    drowned: bool = False  # the last step failed, but within the noise

    def observe_step(self, archive: Archive, row: int, centre: int, gave_result: bool) -> None:
        """``centre`` is the trial that the step was taken from."""
        note, origin = archive.notes[row], archive.points[centre]
        radius = note.radius or self.radius
        offset = np.abs(archive.points[row] - origin)
        offset = offset[offset > 1.01 * archive.cube.cells(origin)]  # one cell is always allowed
        length = min(float(lengths(offset)), radius)
        moved = archive.standing(row) < archive.standing(centre)
        if not gave_result:  # perhaps a mere crash: try the same way, a little shorter
            self.radius = 0.7 * (length or radius)
            return
        if not note.expected and not moved:  # a parallel worker's variation
            self.radius *= 0.95
            return
        gain = float(archive.values[centre, 0] - archive.values[row, 0])
        gain = math.inf if moved and archive.violation[centre] > 0 else gain
        self.step_failed = not moved or gain <= POOR * note.expected
        within_noise = abs(gain - POOR * note.expected) < NOISE_DEVIATIONS * note.noise
        self.drowned = self.step_failed and within_noise
        if self.drowned:  # shrinking would only fit the noise
            factor = min(1.3, max(0.2 / radius, 1))
        elif self.step_failed:
            factor = min(max(length / radius, 0.1), 0.6)
        else:
            factor = max(length / radius * (2 if gain > GOOD * note.expected else 1), 0.5)
        if factor < 1:  # the model needs d trials to catch up with a smaller region
            factor **= min(FULL_PACE_DIMENSION / len(origin), 1) ** 1.5
        self.radius = min(radius * factor, max(0.3 * math.sqrt(len(origin)), 1))


@dataclass
class Patience:
    """Progress counts if it is a share of the remaining loss, and of the lag behind ``rival``.

    Each time a descent returns to the best trial, its ``thoroughness`` is one higher.
    """

    rival: float
    thoroughness: int
    remaining: float = 0.0
    _record: tuple[float, float] = (math.inf, math.inf)
    _idle: float = 0
    _barren: int = 0

    def observe(self, note: Note, standing: tuple[float, float]) -> None:
        violation, value = standing
        lag = value - self.rival
        variation = note.origin == Origin.STEP and not note.expected  # a parallel worker's
        if note.basis and not variation:
            self.remaining = note.remaining
            negligible = max(1e-15 * abs(value), 1e-8 * self.remaining, 0.01 * lag)
            self._barren = self._barren + 1 if note.expected <= negligible and not violation else 0
        enough = max(0.01 ** (self.thoroughness + 1) * self.remaining, 0.05 * lag)
        if violation < 0.99 * self._record[0] or value < self._record[1] - enough:
            self._record = standing
            self._idle = 0 if self.remaining else max(self._idle - 0.5, 0)
        else:
            measuring = variation or (note.origin == Origin.PROBE and not self.remaining)
            self._idle += 0.3 if measuring else 1

    def has_converged(self) -> bool:
        return self._barren > BARREN_TRIALS

    def has_stalled(self, dimension: int) -> bool:
        """A model of the value alone hands over to the host far sooner: it needs its metric."""
        return self._idle > (3 if self.remaining else 0.3) * (dimension + 1) + 4
