"""A descent's trust radius, and whether it still pays. Both follow from notes and results alone."""

import math
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import WORST, Archive, Standing
from optuna_janus.data.arrays import lengths
from optuna_janus.data.note import Note, Origin
from optuna_janus.models.steps import CELL_REACH

POOR, GOOD = 0.1, 0.7  # ratios of the actual to the predicted fall, as usual for trust regions
SHRINK_BOUNDS = (0.1, 0.6)  # after a poor step, the radius follows its length within these
AFTER_FAILURE = 0.7  # it may have been a mere crash: try the same way, a little shorter
AFTER_VARIATION = 0.95  # one of many parallel steps says little
NOISE_DEVIATIONS = 5  # a miss within so many is put down to noise ...
IN_NOISE = 1.3  # ... and the region grows, since shrinking would only fit the noise ...
NOISY_RADIUS = 0.2  # ... up to this
FULL_PACE_DIMENSION = 12  # beyond it the radius shrinks more slowly, for the model to catch up

FUTILE_STEPS = 3  # that promise nothing, before the descent has converged
PROGRESS, CONVERGED = 1e-2, 1e-8  # shares of the remaining loss: a real gain, and none at all
CATCHING_UP, HOPELESS = 0.05, 0.01  # the same, as shares of the lag behind the best trial
MEASURING = 0.3  # a probe or variation is not meant to gain, so it costs this share of patience


@dataclass
class TrustRegion:
    radius: float
    step_failed: bool = False
    within_noise: bool = False  # the last step failed, but by no more than the noise

    def observe_step(self, archive: Archive, row: int, centre: int, gave_result: bool) -> None:
        """``centre`` is the trial that the step was taken from."""
        note, origin = archive.notes[row], archive.points[centre]
        radius = note.radius or self.radius
        offset = np.abs(archive.points[row] - origin)
        moved = archive.standing(row) < archive.standing(centre)
        # The next discrete value is always within reach, so no radius is to blame for going there.
        free = 0 if moved else CELL_REACH * archive.cube.spacing(origin)
        length = min(float(lengths(offset[offset > free])), radius)
        if not gave_result:
            self.radius = AFTER_FAILURE * (length or radius)
            return
        if not note.expected and not moved:
            self.radius *= AFTER_VARIATION
            return
        gain = float(archive.values[centre, 0] - archive.values[row, 0])
        gain = math.inf if moved and archive.violation[centre] > 0 else gain
        self.step_failed = not moved or gain <= POOR * note.expected
        miss = abs(gain - POOR * note.expected)
        self.within_noise = self.step_failed and miss < NOISE_DEVIATIONS * note.noise
        if self.within_noise:
            factor = min(IN_NOISE, max(NOISY_RADIUS / radius, 1))
        elif self.step_failed:
            factor = min(max(length / radius, SHRINK_BOUNDS[0]), SHRINK_BOUNDS[1])
        else:
            factor = max(length / radius * (2 if gain > GOOD * note.expected else 1), 1 / 2)
        if factor < 1:
            factor **= min(FULL_PACE_DIMENSION / len(origin), 1) ** 1.5
        self.radius = min(radius * factor, max(math.sqrt(len(origin) / 12), 1))  # the cube's spread


@dataclass
class Patience:
    """Progress counts if it is a share of the remaining loss, and of the lag behind ``rival``."""

    rival: float = math.inf
    remaining: float = 0.0
    _record: Standing = WORST
    _idle: float = 0
    _futile: int = 0

    def observe(self, note: Note, standing: Standing) -> None:
        violation, value = standing
        lag = value - self.rival
        variation = note.origin == Origin.STEP and not note.expected  # a parallel worker's
        if note.basis and not variation:
            self.remaining = note.remaining
            negligible = max(4 * math.ulp(value), CONVERGED * self.remaining, HOPELESS * lag)
            self._futile = self._futile + 1 if note.expected <= negligible and not violation else 0
        enough = max(PROGRESS * self.remaining, CATCHING_UP * lag)
        if violation < (1 - PROGRESS) * self._record[0] or value < self._record[1] - enough:
            self._record = standing
            self._idle = 0 if self.remaining else max(self._idle - 1 / 2, 0)
        else:
            measuring = variation or (note.origin == Origin.PROBE and not self.remaining)
            self._idle += MEASURING if measuring else 1

    def is_spent(self, dimension: int) -> bool:
        """A model of the value alone gives way to CMA-ES far sooner: it needs that metric."""
        allowed = (3 if self.remaining else MEASURING) * (dimension + 1) + FUTILE_STEPS + 1
        return self._futile > FUTILE_STEPS or self._idle > allowed
