"""Splits a window's values into the terms that a surrogate models."""

from dataclasses import dataclass, field

import numpy as np

from optuna_janus.models.archive import Archive
from optuna_janus.models.arrays import Array, Cholesky, normalised
from optuna_janus.models.link import explaining_norm, fit_weights, norm_loss
from optuna_janus.models.note import Basis
from optuna_janus.models.quadratic import VALUE_CURVATURE, Design
from optuna_janus.models.signs import are_absolute, misfit_matrix, smoothest_signs
from optuna_janus.search.window import Window

WIDEST_RANGE = 1e40


@dataclass
class Terms:
    """value = unit · (norm(s) + remainder) + a constant, one row per trial, the centre's first."""

    s: Array
    remainder: Array | None
    unit: float
    basis: Basis = Basis.VALUES
    order: float = 2


def _scaled(array: Array, scale: float) -> Array:
    limit = min(WIDEST_RANGE * scale, 1e300)
    return np.minimum(np.maximum(array, -limit), limit) / scale


def terms_of(archive: Archive, window: Window, rows: Array) -> Terms:
    """Everything is divided by a size from the data, so that no result depends on units."""
    level = float(archive.values[window.centre, 0])
    changes = archive.values[rows, 0] - level
    sizes = np.sort(np.abs(changes))
    unit = float(sizes[len(sizes) // 2] or sizes[-1] or 1.0)
    changes = _scaled(changes, unit)
    values_alone = Terms(np.empty((len(rows), 0)), changes, unit)
    if not window.has_vectors:
        return values_alone
    s, signed = archive.entries(rows), archive.is_signed(window.centre)
    s = _scaled(s, float(np.abs(s[0]).max() or np.abs(s).max() or 1.0))
    s = s if signed else np.sqrt(s)
    order = explaining_norm(s, changes)
    if order is not None:
        differences = norm_loss(s, order)
        differences = differences - differences[0]
        telling = np.flatnonzero(differences * changes > 0)
        if len(telling):
            nearest = telling[np.abs(differences[telling]).argmin()]
            unit *= float(changes[nearest] / differences[nearest])
            return Terms(s, None, unit, Basis.RESIDUALS if signed else Basis.LOSSES, order)
    weighting = fit_weights(Design(window.offsets, VALUE_CURVATURE), s, changes, level / unit)
    if weighting is None:
        return values_alone
    s = s * np.sqrt(weighting.weights)
    losses = norm_loss(s, 2)
    remainder = None if weighting.exact else changes - (losses - losses[0])
    return Terms(s, remainder, unit, Basis.WEIGHTED)


def recorded_constraints(archive: Archive, rows: Array) -> Array:
    """Each scaled to at most 1; where one is missing, the first row's value stands in."""
    recorded = archive.constraints[rows]
    if not recorded.shape[1]:
        return recorded
    return normalised(np.where(np.isnan(recorded), np.nan_to_num(recorded[0]), recorded))


@dataclass
class Unsquaring:
    """What a series of fits has found out about component losses. It depends on their order."""

    signs: dict[int, Array] = field(default_factory=dict)
    absolute: bool = False  # the losses are absolute errors, not squared ones

    def restore(self, terms: Terms, rows: Array, design: Design, factor: Cholesky) -> None:
        """Replace the roots in ``terms`` by signed errors."""
        roots, d = terms.s, design.directions.shape[1]
        found = [self.signs.get(row) for row in rows.tolist()]
        known = [signs for signs in found if signs is not None and len(signs) == roots.shape[1]]
        nearest = known[0] if known else np.ones(roots.shape[1], np.int8)
        start = np.array([nearest if f is None or len(f) != len(nearest) else f for f in found])
        misfit, newest = misfit_matrix(design, factor), np.argsort(-rows)
        plain_sum = terms.order == 2 and terms.remainder is None
        if plain_sum and d + 1 < len(rows) <= 2 * d + 4:  # the first long steps tell the power
            both = [smoothest_signs(y * start, misfit, newest) for y in (roots, roots * roots)]
            self.absolute = are_absolute(design, factor, *both)
            terms.s = both[self.absolute]
        else:
            sizes = roots * roots if plain_sum and self.absolute else roots
            terms.s = smoothest_signs(sizes * start, misfit, newest)
        if plain_sum and self.absolute:
            terms.order = 1
        signs = np.where(terms.s < 0, np.int8(-1), np.int8(1))
        self.signs.update(zip(rows.tolist(), map(np.copy, signs), strict=True))
