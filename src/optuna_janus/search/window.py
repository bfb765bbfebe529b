"""The trials around a centre that a local model is fitted to."""

from dataclasses import dataclass

import numpy as np

from optuna_janus.models.archive import NO_VECTOR, Archive
from optuna_janus.models.arrays import Array, lengths, smallest

SAME_POINT = 1e-15
LEAST_POOL = 300
LARGE_WINDOW = 300  # a fit costs the cube of its size
CLUSTER = 0.01


@dataclass(frozen=True)
class Window:
    """Rows by ascending distance, with their offsets along the centre's numeric ``axes``.

    With a ``whitening`` matrix W, the offsets are (x - centre) W.
    """

    centre: int
    origin: Array
    axes: Array
    rows: Array
    offsets: Array
    whitening: Array | None
    has_vectors: bool

    def offsets_of(self, points: Array) -> Array:
        """``points`` have the window's axes only."""
        offsets = points - self.origin[self.axes]
        return offsets if self.whitening is None else offsets @ self.whitening


def numeric_axes(archive: Archive, point: Array) -> Array:
    numeric = archive.cube.numeric
    return numeric[~np.isnan(point[numeric])]


def automatic_size(dimension: int, slopes_suffice: bool, noisy: bool = False) -> int:
    """A few trials per slope for residuals; two per coefficient of a quadratic for a value."""
    wanted = 3 * dimension + 2 if slopes_suffice else dimension * (dimension + 3) + 2
    return min(wanted * (2 if noisy else 1), max(LARGE_WINDOW, dimension + 200))


def _pool(centre: int, count: int, size: int) -> Array:
    """The latest rows and those of the centre's time, so that cost does not grow with the study."""
    reach = max(LEAST_POOL, 2 * size)
    start = max(count - reach, 0)
    earlier = np.arange(max(centre - reach // 2, 0), min(centre + reach // 2, start))
    return np.concatenate([earlier, np.arange(start, count)])


def window_around(
    archive: Archive,
    count: int,
    centre: int,
    size: int,
    radius: float,
    whitening: Array | None = None,
) -> Window:
    """The nearest of the first ``count`` rows that share the centre's categories.

    The last steps of a converged descent are left out unless the model is to work on their scale
    (``radius``): from farther off they are all one point, and would crowd out the rest.
    """
    origin = archive.points[centre]
    axes = numeric_axes(archive, origin)
    has_vectors = archive.layout[centre] == archive.usual_layout[count - 1] != NO_VECTOR
    rows = _pool(centre, count, size)
    rows = archive.modelled(rows, count) if has_vectors else rows[archive.usable[rows]]
    offsets = archive.points[rows] - origin
    if len(axes) < len(origin):
        offsets = offsets[:, axes]
    offsets[np.isnan(offsets)] = 0
    distances = lengths(offsets)
    kept = (archive.branch[rows] == archive.branch[centre]) & (distances > SAME_POINT)
    kept &= archive.radius[rows] > CLUSTER * np.maximum(distances, radius)
    rows, offsets = rows[kept], offsets[kept]
    if whitening is not None:
        offsets = offsets @ whitening
    order = smallest(lengths(offsets), size)
    return Window(centre, origin, axes, rows[order], offsets[order], whitening, bool(has_vectors))
