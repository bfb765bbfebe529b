"""A descent's trust radius, and whether it still pays. Both follow from notes and results alone."""

import math
from dataclasses import dataclass

from optuna_janus.data.archive import WORST, Archive, Standing
from optuna_janus.data.note import Note, Origin

POOR, GOOD = 0.1, 0.7  # ratios of the actual to the predicted fall, as usual for trust regions
GROWTH = 2.5  # on the length of a good step
SHRINK_BOUNDS = (0.1, 0.65)  # after a poor step, the radius follows its length within these
AFTER_FAILURE = 0.7  # it may have been a mere crash: try the same way, a little shorter
NOISE_DEVIATIONS = 5.0  # a miss within so many is put down to noise ...
IN_NOISE = 1.3  # ... and the region grows, since shrinking would only fit the noise ...
NOISY_RADIUS = 0.2  # ... up to this
# With more unknowns, the radius shrinks more slowly by this power, for the model to catch up.
FULL_PACE, SLOWING = 12, 1.5

PROGRESS, CONVERGED = 1e-2, 1e-6  # shares of the remaining loss: a real gain, and none at all
HOPELESS = 0.01  # of the lag behind the best trial: a step that promises less is futile
# Trials without progress that a descent gets: always, and per parameter with a vector and with
# bare values. There a gain only makes up for one such trial.
GRACE, FOR_VECTORS, FOR_VALUES = 4, 2.0, 3.0
MEASURING = 0.3  # a probe or variation is not meant to gain, so it counts as this share of one


@dataclass
class TrustRegion:
    radius: float
    step_failed: bool = False
    within_noise: bool = False  # the last step failed, but by no more than the noise
    _succeeded_from: int = -1

    def observe_step(
        self, archive: Archive, row: int, start: int, is_current: bool, unknowns: int
    ) -> None:
        """``start`` is the trial that the step was taken from, which may be the centre no more.

        Of parallel steps from one trial, the boldest success counts, or else the shortest failure.
        """
        note, moved = archive.notes[row], archive.standing(row) < archive.standing(start)
        radius, length = note.radius, min(note.length, note.radius) or note.radius
        gain = float(archive.values[start, 0] - archive.values[row, 0])
        gain = math.inf if moved and archive.violation[start] > 0 else gain
        pace = min(FULL_PACE / unknowns, 1) ** SLOWING
        least, most = (bound**pace for bound in SHRINK_BOUNDS)
        if moved and gain > POOR * note.expected:
            reach = length * (GROWTH if gain > GOOD * note.expected else 1)
            rivals = self.radius if self._succeeded_from == start else 0
            spread = math.sqrt(archive.cube.dimension / 12)  # of random points in the cube
            self.radius = min(max(reach, most * radius, rivals), max(spread, 1))
            self._succeeded_from, self.step_failed, self.within_noise = start, False, False
        elif is_current and archive.failed[row]:
            self.radius = min(self.radius, AFTER_FAILURE * length)
        elif is_current:
            miss = abs(gain - POOR * note.expected)
            self.step_failed, self.within_noise = True, miss < NOISE_DEVIATIONS * note.noise
            if self.within_noise:
                self.radius = min(IN_NOISE * radius, max(NOISY_RADIUS, radius))
            else:
                self.radius = min(self.radius, max(length, least * radius), most * radius)


@dataclass
class Batches:
    """A large sparse fit takes seconds. So its Jacobian is not mended by a probe after each
    failed step, but measured anew by a batch, once steps have used it up."""

    left: float = 0
    has_renewed: bool = False
    _has_moved: bool = False

    def observe_step(self, failed: bool, size: int) -> None:
        if failed and self._has_moved:
            self.left, self.has_renewed = size, True
        self._has_moved = not failed

    def observe_probe(self, is_modelled: bool) -> None:
        self.left = max(self.left - (1 if is_modelled else 1 / 2), 0)  # an outage ends it too


@dataclass
class Patience:
    """Progress counts if it is a share of the remaining loss. ``rival`` is the value to beat."""

    rival: float = math.inf
    remaining: float = 0.0
    has_converged: bool = False  # the last step promised next to nothing
    _record: Standing = WORST
    _idle: float = 0

    def observe(self, note: Note, standing: Standing) -> None:
        violation, value = standing
        lag = value - self.rival
        if note.origin == Origin.STEP and not note.beside:
            self.remaining = note.remaining
            negligible = max(4 * math.ulp(value), CONVERGED * self.remaining, HOPELESS * lag)
            self.has_converged = note.expected <= negligible and not violation
        enough = PROGRESS * self.remaining
        if violation < (1 - PROGRESS) * self._record[0] or value < self._record[1] - enough:
            self._record = standing
            self._idle = 0 if self.remaining else max(self._idle - 1, 0)
        else:
            measuring = note.beside or (note.origin == Origin.PROBE and not self.remaining)
            self._idle += MEASURING if measuring else 1

    def is_spent(self, dimension: int) -> bool:
        each = FOR_VECTORS if self.remaining else FOR_VALUES
        return self.has_converged or self._idle > GRACE + each * (dimension + 1)
