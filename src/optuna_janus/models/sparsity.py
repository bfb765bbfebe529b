"""Which parameters each entry of the vector depends on, by group testing.

An entry that a probe leaves exactly unchanged does not depend on what the probe moved. Of the
parameters that are left, a few usually explain the sizes of its changes.
"""

from itertools import islice

import numpy as np

from optuna_janus.data.arrays import TINY, Array, lengths
from optuna_janus.models.pursuit import selections

SPARSE = 0.35  # of the entries: if a single parameter moves fewer, probes move groups
LEAST_PARAMETERS = 12  # with fewer, groups save nothing
ORDINARY = 0.9  # of the entries; the others may be dense
RESPONDING = 0.7  # -log of the share of entries that a group should leave unchanged
FEW_LEFT = 0.05  # of the entries: so few dense ones do not hold up the rest
# Entries of the kernels of all distinct rows of the pattern. A fit holds them about four times.
LARGE_KERNELS, MOST_KERNEL_ENTRIES = 1e7, 4e7
BATCH = 1 / 3  # of an entry's parameters: a rough Jacobian often beats an exact one seldom
SPARE_ROWS = 10  # in the fit to a batch, for the steps that follow it
PROBES_PER_DEPENDENCE = 5  # that group tests take, per parameter of a typical entry
MISFIT = 3e-3  # of an entry's changes: what curvature leaves of short probes
SPARE_EQUATIONS = 3  # with fewer, chance explains the changes as well
UNLIKELY = 0.03  # the prior size of a slope that the probes neither need nor rule out
MOST_TERMS, MOST_SLOPES = 20, 300_000  # of forward selection: per entry; entries times parameters
TIES, LEAST_TIES = 0.1, 5  # of the changed entries, and in all
MOST_WATCHED = 100_000  # changes; rounding shows in far fewer
SAME = 1e-14  # of an entry: sums may be rounded in another order
NEGLIGIBLE = 1e-10  # of the largest change: a parameter that is held may move by a rounding


def has_changed(before: Array, after: Array) -> Array:
    changes = np.abs(after - before)
    return changes > SAME * np.abs(before) + NEGLIGIBLE * changes.max()


class Rounding:
    """Output that is rounded to a few steps of a probe's effect hides dependences.

    It shows as entries that random probes change to the very same value, in any units.
    """

    def __init__(self) -> None:
        self._seen: set[tuple[int, float]] = set()
        self._n_changes = 0

    def observe(self, entries: Array, values: Array) -> None:
        if self._n_changes < MOST_WATCHED:
            self._seen.update(zip(entries.tolist(), values.tolist(), strict=True))
            self._n_changes += len(entries)

    @property
    def is_coarse(self) -> bool:
        return self._n_changes - len(self._seen) > max(TIES * self._n_changes, LEAST_TIES)


class Pattern:
    """``possible[i, j]`` is False once entry i is known not to depend on axis j.

    ``likely`` has those of the possible ones that the entry needs, where that is clear.
    """

    is_noisy = False

    def __init__(self, n_entries: int, axes: Array, signed: bool = True) -> None:
        """Unless ``signed``, recovering the signs takes a kernel for every entry."""
        self.signed = signed
        self.axes, self.possible = axes, np.ones((n_entries, len(axes)), bool)
        self.moves, self.group_size = np.zeros(len(axes)), 1.0
        self.n_probes, self._equations = 0, np.zeros(n_entries)
        self.likely = self.possible.copy()
        self._singles: list[float] = []
        self._offsets: list[Array] = []
        self._changes: list[Array] = []
        self.is_large = self.is_too_large = False

    def observe(self, offset: Array, before: Array, after: Array) -> None:
        """Take in a probe of the opening."""
        moved, changed = self._moved(offset), has_changed(before, after)
        share = float(changed[self._open()].mean()) if self._open().any() else 1.0
        self.refine(offset, before, after)
        self._equations += changed
        self.n_probes += 1
        if moved.sum() == 1 and changed.any():
            self._singles.append(float(changed.mean()))
        growth = np.clip(RESPONDING / -np.log(np.clip(1 - share, 0.01, 0.9)), 1 / 2, 3)
        self.group_size = float(np.clip(moved.sum() * growth, 1, len(moved) / 2))
        few = self.possible.size <= MOST_SLOPES and self._foreseen_terms() <= MOST_TERMS
        if few and self.signed:  # of losses, the spare equations are needed for the signs
            self._keep(offset[self.axes] * moved, (after - before) * changed)
            self.likely = self._explaining() if self.seems_sparse else self.likely
        self._check_size()

    def refine(self, offset: Array, before: Array, after: Array) -> None:
        """Take in a probe of a group, from anywhere."""
        moved, changed = self._moved(offset), has_changed(before, after)
        for mask in (self.possible, self.likely):
            unexplained = changed & ~mask[:, moved].any(axis=1)  # as in a product with a 0
            mask[np.ix_(~changed, moved)] = False
            mask[np.ix_(unexplained, moved)] = True
        self.likely &= self.possible
        self.moves += moved

    def _moved(self, offset: Array) -> Array:
        return np.abs(offset[self.axes]) > 1e-9

    def _keep(self, offset: Array, change: Array) -> None:
        self._offsets.append(offset / (length := lengths(offset) + TINY))
        self._changes.append(change / length)

    def _explaining(self) -> Array:
        """The fewest parameters that explain an entry's changes; else all possible ones."""
        offsets, changes = np.array(self._offsets), np.array(self._changes)
        likely, most_terms = self.possible.copy(), self._equations - SPARE_EQUATIONS
        enough = (MISFIT * lengths(changes.T)) ** 2
        unchanged, moves = changes.T == 0, np.abs(offsets.T)
        found = islice(selections(offsets, changes, self.possible), MOST_TERMS + 1)
        for n_terms, (taken, left) in enumerate(found):
            covered = (unchanged | (taken @ moves > 0)).all(axis=1)
            explained = (n_terms <= most_terms) & covered & (left <= enough)
            likely[explained], most_terms[explained] = taken[explained], 0
            if n_terms >= most_terms.max():
                break
        return likely

    def weights(self) -> Array:
        """The prior size of each slope."""
        return np.maximum(self.likely, UNLIKELY * self.possible)

    def _foreseen_terms(self) -> float:
        return min(self._singles, default=0) * len(self.axes)

    def _check_size(self) -> None:
        if self.seems_sparse and not self.is_too_large:
            masks = np.hstack([self.possible, self.likely])
            n_kernels = len(set(map(bytes, np.packbits(masks, axis=1))))
            foreseen = PROBES_PER_DEPENDENCE * self._foreseen_terms()
            size = self.n_probes if self.is_measured else max(self.n_probes, foreseen)
            self.is_large = self.is_measured and n_kernels * self._history() ** 2 > LARGE_KERNELS
            n_kernels = n_kernels if self.signed else len(self.possible)
            self.is_too_large = n_kernels * size**2 > MOST_KERNEL_ENTRIES or (
                self.is_large and self.is_noisy  # the short probes of a batch would drown
            )

    def _open(self) -> Array:
        """The entries with more parameters in question than equations."""
        return self.likely.sum(axis=1) > self._equations

    @property
    def seems_sparse(self) -> bool:
        """Going by the single probes that moved anything; shared parameters are outvoted."""
        enough = len(self.axes) >= LEAST_PARAMETERS and len(self._singles) > 0
        return enough and float(np.mean(np.array(self._singles) < SPARSE)) >= 1 / 3

    @property
    def is_measured(self) -> bool:
        return bool(self._open().mean() < FEW_LEFT or self.n_probes >= len(self.axes))

    @property
    def is_useful(self) -> bool:
        """A dense pattern saves little, and goes stale as peaks and fronts move."""
        if not self.seems_sparse or self.is_too_large:
            return False
        return not self.is_measured or bool(self.likely.mean() <= SPARSE)

    def group(self, rng: np.random.Generator) -> Array:
        """The axes for the next probe: those that have been moved least."""
        order = np.argsort(self.moves + rng.random(len(self.axes)))
        return self.axes[order[: round(self.group_size)]]

    def shortening(self, n_moved: int) -> float:
        """Of each parameter's move in a probe: together they must stay where all is linear."""
        return 1 / n_moved

    def breadth(self) -> int:
        """How many parameters all but the densest entries depend on."""
        return max(int(np.quantile(self.likely.sum(axis=1), ORDINARY)), 1)

    def _history(self) -> int:
        return self.n_probes + 2 * self.breadth() + 2

    def batch_size(self) -> int:
        """Probes of all parameters that measure the Jacobian anew."""
        return max(round(BATCH * self.breadth()), SPARE_ROWS)

    def window_size(self, is_renewed: bool = False) -> int:
        """A large pattern affords few more trials than its group probes, or later than a batch."""
        if not self.is_large:
            return self._history()
        return (self.batch_size() if is_renewed else self.n_probes) + SPARE_ROWS
