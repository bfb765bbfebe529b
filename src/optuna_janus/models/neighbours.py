"""The trials around a centre that a local model is fitted to."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.arrays import Array, lengths, smallest
from optuna_janus.data.cube import SAME_POINT
from optuna_janus.models.stretch import Stretch

PER_SLOPE = 2.5  # trials; more of them reach too far, fewer show no curvature
PER_COEFFICIENT = 1.2  # of a value's quadratic
LEAST_POOL = 300  # recent trials among which the nearest are sought
LARGE_WINDOW = 300  # a fit costs the cube of its size
SPARE = 200  # trials beyond the slopes, however many those are
CLUSTER = 0.01  # trials of a trust region so much smaller than their distance look like one
OTHER_CATEGORY = 0.3  # as far away as this, on an axis of its own


@dataclass(frozen=True)
class Window:
    """Rows by ascending distance, with their offsets along the centre's numeric ``axes``.

    With a ``whitening`` matrix W, the offsets are (x - centre) W. If the window reaches across
    categories, those have further columns.
    """

    centre: int
    origin: Array
    axes: Array
    rows: Array
    offsets: Array
    whitening: Array | None
    has_vectors: bool

    @property
    def all_rows(self) -> Array:
        """The centre's first."""
        return np.concatenate([[self.centre], self.rows])

    def offsets_of(self, points: Array) -> Array:
        """``points`` have the window's axes only."""
        offsets = points - self.origin[self.axes]
        if (categories := self.offsets.shape[1] - len(self.axes)) > 0:
            return np.pad(offsets, ((0, 0), (0, categories)))
        return offsets if self.whitening is None else offsets @ self.whitening


def automatic_size(dimension: int, slopes_suffice: bool, noisy: bool = False) -> int:
    """A few trials per slope for residuals; for a value, a few more than its quadratic needs."""
    coefficients = dimension * (dimension + 3) / 2
    wanted = round(PER_SLOPE * dimension if slopes_suffice else PER_COEFFICIENT * coefficients) + 2
    return min(wanted * (2 if noisy else 1), max(LARGE_WINDOW, dimension + SPARE))


def nearest(
    archive: Archive,
    centre: int,
    rows: Array,
    size: int,
    *,
    radius: float | None = None,
    whitening: Array | None = None,
    stretch: Stretch | None = None,
    across_categories: bool = False,
) -> Window:
    """The nearest of ``rows``, by default of those in the centre's branch.

    With a ``radius`` for the model to work on, the last steps of a converged descent are left out
    unless they are on that scale: from farther off they would crowd out the rest.
    """
    origin = archive.points[centre]
    axes = archive.numeric_axes(origin)
    if not across_categories:
        rows = rows[archive.branch[rows] == archive.branch[centre]]
    offsets = archive.points[rows] - origin
    if len(axes) < len(origin) or across_categories:
        offsets[np.isnan(offsets)] = 0
        differs = offsets[:, archive.cube.categorical & across_categories] != 0
        offsets = np.hstack([offsets[:, axes], OTHER_CATEGORY * differs])
    distances = lengths(offsets)
    kept = distances > SAME_POINT
    if radius is not None:
        kept &= archive.radius[rows] > CLUSTER * np.maximum(distances, radius)
    if whitening is not None:
        distances = lengths(offsets := offsets @ whitening)
    elif stretch is not None:
        distances = lengths(stretch(offsets))
    order = np.flatnonzero(kept)[smallest(distances[kept], size)]
    layout = archive.layout[centre]
    has_vectors = bool(layout != NO_VECTOR and (archive.layout[rows[order]] == layout).all())
    return Window(centre, origin, axes, rows[order], offsets[order], whitening, has_vectors)


def window_around(
    archive: Archive,
    count: int,
    centre: int,
    size: int,
    radius: float,
    whitening: Array | None = None,
    stretch: Stretch | None = None,
    since: int = 0,
) -> Window:
    """From the latest of the first ``count`` rows and those of the centre's time.

    The cost then does not grow with the study.
    """
    reach = max(LEAST_POOL, 2 * size)
    start = max(count - reach, 0)
    earlier = np.arange(max(centre - reach // 2, 0), min(centre + reach // 2, start))
    rows = np.concatenate([earlier, np.arange(start, count)])
    rows = rows[rows >= since]
    usual = archive.layout[centre] == archive.usual_layout[count - 1]
    rows = archive.modelled(rows, count) if usual else rows[archive.usable[rows]]
    return nearest(archive, centre, rows, size, radius=radius, whitening=whitening, stretch=stretch)
