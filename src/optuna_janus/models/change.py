"""Tells a changed objective from noise, by repeats of one trial."""

from collections.abc import Iterator

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array, lengths

LEAST_PERIOD = 8  # trials; fewer say nothing of what is usual
CHECK_OFFSET = 1e-8  # a check is no exact repeat, which a cache of results would answer
MOST_REPEATS = 4  # in a row; a change that they cannot prove is within the noise
SUSPECT, PROVEN = 0.03, 1e-4  # chances that noise alone gives such a difference
RESOLUTION = 1e-6  # of the differences between trials: a solver's tolerance is no change
AGREEING = 1e-3  # of a change: repeats so alike have no noise to speak of
SAME_PLACE, APART = 1e-6, 0.01  # distances: of a repeat, and of a trial that gives the scale
MOST_DIRECTIONS = 10  # the entries of a vector may share their noise
RECENT_TRIALS, FEW_VECTORS = 50, 10  # that give the scale


def stall_period(dimension: int) -> int:
    """Trials without a gain before a check. A change is then found within 3(d + 1) trials."""
    return max(5 * (dimension + 1) // 2, LEAST_PERIOD)


def repeats_of(archive: Archive, check: int) -> Array:
    """The trial that the row ``check`` repeats, then its complete checks up to that row."""
    anchor = archive.notes[check].anchor
    rows = [row for row in archive.checks if row <= check and archive.notes[row].anchor == anchor]
    repeats = np.array([archive.row_of[anchor - 1], *rows])
    moved = (np.abs(archive.points[repeats] - archive.points[repeats[0]]) > SAME_PLACE).any(axis=1)
    repeats = repeats[archive.complete[repeats] & ~moved]  # a new range can move a check
    return repeats if check in repeats else repeats[:0]


def repeats_differ(archive: Archive, count: int | None = None) -> bool | None:
    """Whether the latest checks, of the first ``count`` rows or of all, gave other values than
    their trial; None if unknown."""
    check = max((row for row in archive.checks if count is None or row < count), default=None)
    if check is None or archive.notes[check].anchor - 1 not in archive.row_of:
        return None
    if len(repeats := repeats_of(archive, check)) < 2:
        return None
    # The scale is from trials some way off, since those of a converged search are all alike.
    offsets = np.nan_to_num(archive.points[:check] - archive.points[repeats[0]])
    others = archive.values[:check, 0][archive.complete[:check] & (lengths(offsets) > APART)]
    repeated = archive.values[repeats, 0]
    spread = np.median(np.abs(others - repeated[0])) if len(others) else np.inf
    return bool(np.ptp(repeated) > 10 * RESOLUTION * spread)


def is_noise_credible(repeats_differed: bool, since_gain: int, dimension: int) -> bool:
    """A model's noise may be curvature, unless repeats show it or it has stopped the gains."""
    return repeats_differed or since_gain >= stall_period(dimension)


def chance_of_noise(repeats: Array, n_new: int, least_noise: float) -> float:
    """An F test of whether the last ``n_new`` rows have the mean of those before them.

    The rows are vectors. The more their scatter lines up with the shift, the fewer independent
    directions the noise is taken to have.
    """
    from scipy.special import fdtrc

    old, new = repeats[:-n_new], repeats[-n_new:]
    shift = (new.mean(axis=0) - old.mean(axis=0)) * (len(old) * n_new / len(repeats)) ** 0.5
    if lengths(shift) <= least_noise:
        return 1.0
    scatter, spare = np.vstack([old - old.mean(axis=0), new - new.mean(axis=0)]), len(repeats) - 2
    if not spare:
        return SUSPECT / 2
    energy = float(np.sum(scatter**2))
    aligned = float(np.sum((scatter @ shift) ** 2) / (shift @ shift))
    directions = np.clip(energy / (aligned + TINY), 1, min(len(shift), MOST_DIRECTIONS))
    ratio = shift @ shift / max(energy / spare, least_noise**2, 1e-30)
    return float(fdtrc(directions, directions * spare, ratio))


def _results(archive: Archive, rows: Array, others: Array) -> Iterator[tuple[Array, float]]:
    """Each value, each constraint and the vector of ``rows``, scaled, with its least noise."""
    scalars = np.hstack([archive.values, archive.constraints]).T
    for own, usual in zip(scalars[:, rows], scalars[:, others], strict=True):
        distinct = np.unique(usual[~np.isnan(usual)])
        if len(distinct) > 1 and not np.isnan(own).any():
            scale = np.median(np.abs(distinct - own[0])) + np.ptp(own)
            # Values on a grid, such as error rates, agree by chance and differ by a whole step.
            step = np.diff(distinct).min() if len(distinct) < len(usual) else 0.0
            yield (own - own[0])[:, None] / scale, max(RESOLUTION, step / scale)
    others = others[archive.layout[others] == archive.layout[rows[0]]][:FEW_VECTORS]
    if archive.layout[rows[0]] and (archive.layout[rows] == archive.layout[rows[0]]).all():
        own, usual = archive.components(rows), archive.components(np.append(others, rows[0]))
        scale = np.median(np.abs(usual - own[0]).max(axis=1)) + np.abs(own - own[0]).max() + TINY
        yield (own - own[0]) / scale, RESOLUTION


def _least_chance(archive: Archive, rows: Array, n_new: int) -> float:
    if len(rows) <= n_new:
        return 1.0
    layouts = archive.layout[rows]
    old, new = set(layouts[:-n_new]), set(layouts[-n_new:])
    if layouts.all() and len(new) == 1 and not old & new:  # other observations
        return 0.0
    others = np.flatnonzero(archive.complete[: rows[-1]])
    others = np.setdiff1d(others[others >= rows[0] - RECENT_TRIALS][: 2 * RECENT_TRIALS], rows[1:])
    chances = [chance_of_noise(own, n_new, least) for own, least in _results(archive, rows, others)]
    return min(chances, default=1.0)


def is_suspect(archive: Archive, rows: Array, n_new: int) -> bool:
    """Whether the last ``n_new`` of these repeats differ enough to call for another."""
    return _least_chance(archive, rows, n_new) < SUSPECT


def first_changed(archive: Archive, check: int) -> int | None:
    """The number of the first trial of a new objective, if the checks up to this row prove one.

    That takes two of them, since one could be a glitch; three if they scatter, since the noise of a
    sum of squares is skewed.
    """
    rows, since = repeats_of(archive, check), archive.notes[check].since
    n_new = int((archive.numbers[rows] >= since).sum())
    if not 1 < n_new < len(rows):
        return None
    values = archive.values[rows]
    if (
        n_new == 2
        and np.abs(values[-1] - values[-2]).max() > AGREEING * np.ptp(values, axis=0).max()
    ):
        return None
    return since if _least_chance(archive, rows, n_new) < PROVEN else None
