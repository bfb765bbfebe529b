"""The Jacobian at the best trial, and its error, from the trials that lie near it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from optuna_janus.data.archive import NO_VECTOR, Archive
from optuna_janus.data.arrays import TINY, Array, Cholesky, compressed, lengths, scaled
from optuna_janus.models.inference import declared_vectors
from optuna_janus.models.loss import SQUARES, Loss
from optuna_janus.models.neighbours import SPARE
from optuna_janus.models.quadratic import (
    RESIDUAL_CURVATURE,
    TOP_LEVELS,
    Design,
    Quadratic,
    Smoothing,
)
from optuna_janus.models.signs import plain_misfit_matrix, smoothest_signs

# A solver's own tolerance spoils differences below some distance, so several are tried.
LEAST_DISTANCES = (1e-10, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2)
FINE_GRID = 100  # a parameter with more values counts as continuous
PER_SLOPE = 6  # trials: more than for a step, since the error must be estimated too
MOST_STEPS = 1e4  # of a grid in one gap, before floating point blurs it
CLUSTER = 0.02  # of their distance from the centre: trials so close together count once
NEAREST_TRIALS = 2000  # that windows are chosen from, which bounds the CPU
NEGLIGIBLE_NOISE = 1e-5  # of the changes: the ladder's lowest level would overstate it
SCALE_ROUNDS = 4  # since no earlier fit hands its scales on
LEAST_PUSH = 0.05  # standard errors: a flat valley may merely end at a bound
SIGNIFICANT = 3  # standard errors


@dataclass(frozen=True)
class Linearisation:
    """The loss at best + v is about |residuals + jacobian v|², and JᵀJ is its information.

    The error of ``jacobian @ v`` is about |error v|. The first rows are the observations, each
    ``units`` times smaller than recorded; any others stand for estimated σ. ``sizes`` are
    the like units of the ``regression``. ``noise`` is the
    root mean square by which the observations differ between repeated or rounded trials.
    """

    residuals: Array
    jacobian: Array
    error: Array
    units: Array
    sizes: Array
    noise: float
    is_rounded: bool
    regression: Quadratic

    def spectrum(self) -> tuple[Array, Array, Array]:
        """Singular values, their errors, and the directions (rows)."""
        m, d = self.jacobian.shape
        padded = np.pad(self.jacobian, ((0, max(d - m, 0)), (0, 0)))
        _, singular, directions = np.linalg.svd(padded, full_matrices=False)
        return singular, lengths(directions @ self.error.T), directions

    def has_effect(self) -> Array:
        return lengths(self.jacobian.T) > SIGNIFICANT * lengths(self.error.T)

    def along(self, columns: Array) -> "Linearisation":
        return replace(self, jacobian=self.jacobian[:, columns], error=self.error[:, columns])

    def pushes_outwards(self, point: Array) -> Array:
        """The axes on which ``point`` lies at a bound, with the loss falling beyond it."""
        slopes, scatter = self.residuals @ self.jacobian, np.mean(self.residuals**2) ** 0.5
        pushes = np.abs(slopes) > LEAST_PUSH * scatter * lengths(self.jacobian.T)
        return (np.where(slopes > 0, point, 1 - point) <= 1e-6) & pushes & self.has_effect()


@dataclass(frozen=True)
class Neighbourhood:
    """The best trial with a vector; by distance, the others with its coarse discrete values."""

    centre: int
    axes: Array
    rows: Array
    offsets: Array

    @classmethod
    def of_best(cls, archive: Archive) -> "Neighbourhood | None":
        rows = np.flatnonzero(archive.layout[: len(archive)] != NO_VECTOR)
        if not len(rows):
            return None
        if (best := archive.best(rows)) is not None:  # other categories may have other vectors
            rows = rows[archive.branch[rows] == archive.branch[best]]
        rows = rows[archive.layout[rows] == np.bincount(archive.layout[rows]).argmax()]
        centre, cube = archive.best(rows), archive.cube
        if centre is None:
            return None
        origin = archive.points[centre]
        free = ~cube.categorical & (cube.levels > FINE_GRID) & ~np.isnan(origin)
        rows = rows[(archive.branch[rows] == archive.branch[centre]) & (rows != centre)]
        offsets = np.nan_to_num(archive.points[rows] - origin)
        alike = np.flatnonzero((offsets[:, ~free] == 0).all(axis=1))
        order = alike[np.argsort(lengths(offsets[alike]), kind="stable")[:NEAREST_TRIALS]]
        return cls(centre, np.flatnonzero(free), rows[order], offsets[order][:, free])

    def rounding(self, archive: Archive) -> Array:
        nearest = np.r_[self.centre, self.rows[: 10 * (len(self.axes) + 1)]]
        return rounding_of(archive.components(nearest))

    def place(self, archive: Archive) -> Array:
        """The centre's coordinates, with the ends of a grid as 0 and 1."""
        cube, raw = archive.cube, archive.cube.decode(archive.points[self.centre])
        ends = np.where(raw >= cube.high, 1, archive.points[self.centre])
        return np.where(raw <= cube.low, 0, ends)[self.axes]


def rounding_of(entries: Array) -> Array:
    """Each column's rounding step, if most columns take their values from a grid; else zeros."""
    gaps = np.diff(np.sort(entries, axis=0), axis=0)
    gaps[gaps <= 1e-12 * np.abs(entries).max(axis=0)] = np.nan
    steps = np.fmin.reduce(gaps, axis=0, initial=np.inf)
    multiples = gaps / steps
    off_grid = (np.abs(multiples - multiples.round()) > 1 / MOST_STEPS) & (multiples < MOST_STEPS)
    on_grid = ~off_grid.any(axis=0) & ((multiples < MOST_STEPS).sum(axis=0) > 2)
    if 2 * on_grid.sum() <= np.isfinite(steps).sum():
        return np.zeros(entries.shape[1])
    return np.where(on_grid, steps, np.median(steps[on_grid]))


def _signed_in_turn(roots: Array, places: Array) -> Array:
    """Each row takes the signs that go on most smoothly from the rows before it."""
    s = roots.copy()
    for size in [*range(2, len(s), 1 + len(s) // 50), len(s)]:
        misfit = plain_misfit_matrix(places[1:size] - places[0])
        s[:size] = smoothest_signs(s[:size], misfit, np.arange(size)[::-1])
    return s


def _signed(roots: Array, offsets: Array) -> Array:
    """Signs are recovered outwards from the centre, where few of them have changed. A root that
    vanishes there changes sign at once, and is better followed inwards, as the search came."""
    places, misfit = np.vstack([0 * offsets[0], offsets]), plain_misfit_matrix(offsets)
    both = _signed_in_turn(roots, places), _signed_in_turn(roots[::-1], places[::-1])[::-1]
    outwards, inwards = ((own * (misfit @ own)).sum(axis=0) for own in both)
    s = np.where(outwards <= inwards, *both)
    # A component's own sign is lost for good. Neighbours in a series change alike.
    changes = s[1:] - s[0]
    turns = np.where(
        (changes[:, 1:] * changes[:, :-1] / lengths(offsets)[:, None] ** 2).sum(axis=0) < 0, -1, 1
    )
    return s * np.cumprod(np.append(1, turns))


def _regress(s: Array, offsets: Array, least_noise: float) -> Quadratic:
    """With the most likely scales and smoothing, and noise of at least this norm."""
    changes, stretch, smoothing = s[1:] - s[0], None, Smoothing()
    if changes.shape[1] > len(changes):  # a rotation keeps all that the likelihood needs
        changes = compressed(changes)
    for _ in range(SCALE_ROUNDS):
        design = Design(offsets, RESIDUAL_CURVATURE, changes=changes, stretch=stretch)
        smoothing, factor = design.most_likely(smoothing, changes)
        stretch = design.better_scales(smoothing, factor, changes)
    origin, regression = np.zeros(offsets.shape[1]), Quadratic(design, s, smoothing, factor)
    if least_noise < NEGLIGIBLE_NOISE * np.median(lengths(changes)):
        return regression
    while (
        smoothing.noise < TOP_LEVELS[-1]
        and 2 * lengths(regression.deviations(origin)) < least_noise
    ):
        smoothing = smoothing._replace(noise=smoothing.noise + 1)
        regression = Quadratic(design, s, smoothing, Cholesky(design.kernel(smoothing)))
    return regression


def _linearise(
    s: Array, loss: Loss, offsets: Array, units: Array, rounding: float
) -> Linearisation:
    regression = _regress(s, offsets, rounding)
    residuals, weights = loss.information(regression.centre)
    variances, directions = np.linalg.eigh(regression.slope_covariance())
    spreads = np.sqrt(np.maximum(variances, 1e-15 * regression.stretch.scales.min() ** 2))
    error = lengths(weights * regression.amplitudes()) * spreads[:, None] * directions.T
    m = len(units)
    if regression.smoothing.is_noisy:  # most of noise lies outside J's span, and does less harm
        error *= max(len(spreads) / m, 1 / 4) ** 0.5 if m > len(spreads) else 1
    noise = lengths((weights * regression.deviations(0 * offsets[0]))[:m]) / m**0.5
    jacobian = weights[:, None] * regression.slopes
    return Linearisation(
        residuals,
        jacobian,
        error,
        units / weights[:m],
        units,
        float(noise),
        rounding > 0,
        regression,
    )


def _window(near: Neighbourhood, eligible: Array, least: float, size: int) -> tuple[int, ...]:
    distances, chosen = lengths(near.offsets), list[int]()
    open_ = eligible & (distances > least)
    while open_.any() and len(chosen) < size:
        chosen.append(index := int(open_.argmax()))
        open_ &= lengths(near.offsets - near.offsets[index]) > CLUSTER * distances
    return tuple(chosen)


def _vectors(archive: Archive, rows: Array, weights: Array | float) -> tuple[Array, Loss, Array]:
    """What is regressed, its loss, and the recorded size of a unit of each observation."""
    if (declared := archive.declaration(int(rows[0]))) is not None:
        s, loss = declared_vectors(archive.entries(rows), archive.sigmas(rows), declared)
        if loss is not SQUARES or declared.has_sigma:
            return s, loss, np.repeat(declared.sigmas, declared.counts)
    s = archive.components(rows) * np.sqrt(weights)
    size = float(np.abs(s[0]).max() or np.abs(s).max() or 1.0)
    return scaled(s, size), SQUARES, size / np.sqrt(weights + TINY) * np.ones(s.shape[1])


def linearisations(
    archive: Archive, near: Neighbourhood, weights: Array | float = 1.0
) -> Iterator[Linearisation]:
    """From the nearest trials, then from ever farther ones; under noise, from many too.

    A noisy search crowds around its best trial, where the differences are mostly noise.
    """
    steps = near.rounding(archive)
    eligible = ~np.isin(near.rows, archive.checks)
    if steps.any():  # where few entries have changed, rounding is not yet like noise
        centre = archive.components(np.array([near.centre]))[0]
        changed = [(archive.components(row[None])[0] != centre).mean() for row in near.rows]
        eligible &= (np.array(changed) > 1 / 2) | (lengths(near.offsets) > LEAST_DISTANCES[-1])

    def fit_to(window: list[int]) -> Linearisation:
        s, loss, units = _vectors(archive, np.r_[near.centre, near.rows[window]], weights)
        s = s if archive.is_signed(near.centre) else _signed(s, near.offsets[window])
        rounding = float(lengths(steps / units)) / 12**0.5
        return _linearise(s, loss, near.offsets[window], units, rounding)

    d, is_noisy = len(near.axes), False
    size = min(PER_SLOPE * (d + 1), d + SPARE)
    for window in dict.fromkeys(_window(near, eligible, least, size) for least in LEAST_DISTANCES):
        if len(window) >= d + 2:  # two more, to estimate the error
            yield (fit := fit_to(list(window)))
            is_noisy = fit.regression.smoothing.is_noisy
    if is_noisy and len(window := _window(near, eligible, LEAST_DISTANCES[0], d + SPARE)) > size:
        yield fit_to(list(window))


def linearise(
    archive: Archive, near: Neighbourhood, weights: Array | float = 1.0
) -> Linearisation | None:
    """The fit with the least error along its own singular directions; None for too few trials."""
    fits = linearisations(archive, near, weights)
    return min(fits, key=lambda fit: np.log(fit.spectrum()[1] + TINY).sum(), default=None)
