"""The Jacobian at the best trial, and its error, from the trials that happen to lie near it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.arrays import TINY, Array, Cholesky, lengths, smallest
from optuna_janus.models.quadratic import RESIDUAL_CURVATURE, Design, Quadratic, Smoothing
from optuna_janus.models.signs import misfit_matrix, smoothest_signs

# A solver's own tolerance spoils differences below some distance, so several are tried.
LEAST_DISTANCES = (1e-10, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2)
FINE_GRID = 100


@dataclass(frozen=True)
class Linearisation:
    """s(best + v) ≈ residuals + jacobian v. The error of ``jacobian @ v`` is about |error v|."""

    residuals: Array
    jacobian: Array
    error: Array

    def spectrum(self) -> tuple[Array, Array, Array]:
        """Singular values, their errors, and the directions (rows)."""
        m, d = self.jacobian.shape
        padded = np.pad(self.jacobian, ((0, max(d - m, 0)), (0, 0)))
        _, singular, directions = np.linalg.svd(padded, full_matrices=False)
        return singular, lengths(directions @ self.error.T), directions

    def has_effect(self) -> Array:
        return lengths(self.jacobian.T) > 3 * lengths(self.error.T)

    def along(self, columns: Array) -> "Linearisation":
        return Linearisation(self.residuals, self.jacobian[:, columns], self.error[:, columns])


@dataclass(frozen=True)
class Neighbourhood:
    """The best trial with a vector, and the others that have its coarse discrete values."""

    centre: int
    axes: Array
    rows: Array
    offsets: Array

    @classmethod
    def of_best(cls, archive: Archive) -> "Neighbourhood | None":
        rows = np.flatnonzero(archive.layout[: len(archive)] != NO_VECTOR)
        if not len(rows):
            return None
        rows = rows[archive.layout[rows] == np.bincount(archive.layout[rows]).argmax()]
        centre, cube = archive.best(rows), archive.cube
        if centre is None:
            return None
        origin = archive.points[centre]
        free = ~cube.categorical & (cube.levels > FINE_GRID) & ~np.isnan(origin)
        offsets = np.where(np.isnan(origin), 0, archive.points[rows] - origin)
        alike = (offsets[:, ~free] == 0).all(axis=1) & ~np.isnan(offsets).any(axis=1)
        return cls(centre, np.flatnonzero(free), rows[alike], offsets[alike][:, free])


def _most_likely(
    design: Design, changes: Array, smoothing: Smoothing
) -> tuple[Smoothing, Cholesky]:
    while True:
        chosen, factor = design.choose(smoothing.and_neighbours(), changes)
        if chosen == smoothing:
            return chosen, factor
        smoothing = chosen


def _linearise(
    archive: Archive, rows: Array, offsets: Array, weights: Array | float
) -> Linearisation:
    s = archive.components(rows) * np.sqrt(weights)
    scale = float(np.abs(s[0]).max()) or float(np.abs(s).max()) or 1.0
    s = np.clip(s, -1e60 * scale, 1e60 * scale) / scale
    design = Design(offsets, RESIDUAL_CURVATURE, changes=s[1:] - s[0])
    smoothing, factor = _most_likely(design, s[1:] - s[0], Smoothing())
    if not archive.is_signed(int(rows[0])):
        for size in range(2, len(rows) + 1, 1 + len(rows) // 50):  # outwards, where signs change
            inner = Design(offsets[: size - 1], RESIDUAL_CURVATURE)
            misfit = misfit_matrix(inner, Cholesky(inner.kernel(Smoothing())))
            s[:size] = smoothest_signs(s[:size], misfit, np.arange(size)[::-1])
        smoothing, factor = _most_likely(design, s[1:] - s[0], Smoothing())
    model = Quadratic(design, s, smoothing, factor)
    variances, directions = np.linalg.eigh(model.slope_covariance())
    error = np.sqrt(np.maximum(variances, 1e-15))[:, None] * directions.T
    amplitude = float(lengths(model.amplitudes()))
    return Linearisation(scale * s[0], scale * model.slopes, scale * amplitude * error)


def _windows(near: Neighbourhood) -> Iterator[Array]:
    d, distances = len(near.axes), lengths(near.offsets)
    size, seen = min(6 * d + 6, d + 200), set()
    for least in LEAST_DISTANCES:
        chosen: list[int] = []
        for index in smallest(distances, len(distances)).tolist():
            gaps = lengths(near.offsets[chosen] - near.offsets[index])
            apart = (gaps > 0.02 * distances[index]).all()  # a cluster counts once
            if distances[index] > least and apart:
                chosen.append(index)
            if len(chosen) == size:
                break
        if len(chosen) >= d + 2 and tuple(chosen) not in seen:  # two more, to estimate the error
            seen.add(tuple(chosen))
            yield np.array(chosen)


def linearise(
    archive: Archive, near: Neighbourhood, weights: Array | float = 1.0
) -> Linearisation | None:
    """The fit with the least error along its own singular directions; None for too few trials."""

    def doubt(fit: Linearisation) -> float:
        return float(np.log(fit.spectrum()[1] + TINY).sum())

    fits = (
        _linearise(archive, np.r_[near.centre, near.rows[window]], near.offsets[window], weights)
        for window in _windows(near)
    )
    return min(fits, key=doubt, default=None)
