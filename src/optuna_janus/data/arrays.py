"""Array types, and the small array routines that several models share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

TINY = 1e-300
WIDEST_RANGE = 1e40  # of the numbers in one fit: products of a few of them stay finite


def lengths(rows: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i", rows, rows))


def unit_rows(rows: Array) -> Array:
    return rows / (lengths(rows)[..., None] + TINY)


def squared_distances(a: Array, b: Array) -> Array:
    """Shape (len(a), len(b)). Loses distances below 1e-8 of the points' size."""
    return np.maximum(lengths(a)[:, None] ** 2 + lengths(b) ** 2 - 2 * a @ b.T, 0)


def smallest(values: Array, count: int) -> Array:
    """Indices of the ``count`` smallest values, in ascending order of value."""
    if len(values) < 8 * count or not count:
        return np.argsort(values, kind="stable")[:count]
    few = np.flatnonzero(~(values > np.partition(values, count - 1)[count - 1]))
    return few[np.argsort(values[few], kind="stable")[:count]]


def ranks(values: Array) -> Array:
    """Ranks scaled into (0, 1); ties share theirs."""
    ordered = np.sort(values)
    both = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return both / (2 * len(values))


def normalised(values: Array) -> Array:
    """Each column divided by its largest magnitude."""
    return values / (np.abs(values).max(axis=0, initial=0) + TINY)


def scaled(values: Array, scale: Array | float) -> Array:
    """``values / scale``, cut off at the widest range."""
    limit = WIDEST_RANGE * np.minimum(scale, 1e260)
    return np.minimum(np.maximum(values, -limit), limit) / scale


def last_milestone(count: int, digits: int) -> int:
    """``count`` cut to its leading binary digits: when something costly was last refitted.

    It depends on the count alone, so a resumed study refits where an uninterrupted one did.
    """
    spare = max(count.bit_length() - digits, 0)
    return count >> spare << spare


def reflect(points: Array) -> Array:
    """Fold points into the unit cube at its faces."""
    outside = (points < 0) | (points > 1)
    return np.where(outside, 1 - np.abs(1 - points % 2), points)


def eigenpair(matrix: Array, index: int) -> tuple[float, Array]:
    """One eigenvalue of a symmetric matrix, by ascending position, and its vector.

    SciPy's solver for a subset is faster, but on a tight cluster it finds nothing.
    """
    values, vectors = np.linalg.eigh(matrix)
    return float(values[index]), vectors[:, index]


class Cholesky:
    """Factor of a positive semi-definite matrix K = L Lᵀ, safe against rounding.

    LAPACK is called directly: SciPy's wrappers cost more than the work on a small matrix.
    """

    def __init__(self, matrix: Array) -> None:
        from scipy.linalg import lapack  # takes 0.2 s, so not at import

        self._lapack = lapack
        self.lower, failed = lapack.dpotrf(matrix.T, lower=True)
        jitter = 1e-13
        while failed and jitter < 1:
            padded = matrix + np.diag(jitter * matrix.diagonal() + TINY)
            self.lower, failed = lapack.dpotrf(padded, lower=True)
            jitter *= 100
        if failed:
            raise LinAlgError("The kernel matrix is not positive definite.")

    def whiten(self, columns: Array) -> Array:
        """L⁻¹ columns."""
        return self._lapack.dtrtrs(self.lower, columns, lower=True)[0]

    def solve(self, columns: Array) -> Array:
        """K⁻¹ columns."""
        return self._lapack.dpotrs(self.lower, columns, lower=True)[0]

    def inverse_root(self) -> Array:
        """L⁻¹."""
        return self._lapack.dtrtri(self.lower, lower=True)[0]

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())


def compressed(matrix: Array) -> Array:
    """No more columns than rows, with the same norm for every combination of rows."""
    return np.transpose(np.linalg.qr(matrix.T, mode="r"))
