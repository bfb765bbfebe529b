"""The pattern of ``sparsity`` when noise leaves no entry exactly unchanged.

Probes then move all parameters at once, and each entry's few are found by forward
selection. Should the Jacobian prove dense, such probes still measure it.
"""

from itertools import islice

import numpy as np

from optuna_janus.data.arrays import TINY, Array, lengths, unit_rows
from optuna_janus.models.pursuit import selections
from optuna_janus.models.sparsity import MOST_SLOPES, Pattern

PEAK, IN_PEAK = 0.1, 0.6  # a probe moves few entries if that share of them has this of the change
UNEXPLAINED = 0.15  # of the squared changes: with more, an entry may depend on any parameter
PROBES_PER_PARAMETER = 3  # of one entry; with fewer, chance explains it as well
SHORTENING = 0.5  # shorter probes drown in the noise


def may_hide_sparsity(changes: Array) -> bool:
    """Whether single probes (rows) each moved a few entries most, and not the same ones."""
    squares = np.sort(unit_rows(changes) ** 2, axis=1)[:, ::-1]
    peaked = squares[:, : round(PEAK * squares.shape[1])].sum(axis=1) > IN_PEAK
    return len(set(np.abs(changes[peaked]).argmax(axis=1).tolist())) > 1


def pursue(offsets: Array, changes: Array) -> tuple[Array, Array]:
    """The parameters that explain each entry, and the squared changes that they leave.

    Their number minimises the extended Bayesian information criterion (Chen and Chen, 2008).
    """
    (n, d), entries = offsets.shape, np.arange(changes.shape[1])
    found = selections(offsets, changes, np.ones((len(entries), d), bool))
    taken, left = map(np.array, zip(*islice(found, n // PROBES_PER_PARAMETER + 1), strict=True))
    prices = np.arange(len(left))[:, None] * np.log(n * d)
    sizes = (n * np.log(left + 1e-4 * left[0] + TINY) + prices).argmin(axis=0)
    # A term that the noise hides costs more when it is missing than when it is spare.
    return taken[np.minimum(sizes + 1, len(left) - 1), entries], left[sizes, entries]


class NoisyPattern(Pattern):
    """``noise`` is how each entry changed when a trial was repeated."""

    is_noisy = True

    def __init__(self, noise: Array, axes: Array, signed: bool = True) -> None:
        super().__init__(len(noise), axes, signed)
        self._noise = noise**2 + np.median(noise**2)
        self.group_size, self._noise_weight = len(axes), 0.0
        self.is_too_large = self.possible.size > MOST_SLOPES

    def observe(self, offset: Array, before: Array, after: Array) -> None:
        if self.is_too_large:
            return
        self._keep(offset[self.axes], after - before)
        self._noise_weight += lengths(offset[self.axes]) ** -2
        self.n_probes += 1
        changes = np.array(self._changes)
        supports, left = pursue(np.array(self._offsets), changes)
        allowed = np.maximum(
            UNEXPLAINED * lengths(changes.T) ** 2, self._noise_weight * self._noise
        )
        self.possible = self.likely = supports | (left > allowed)[:, None]
        self._check_size()

    def refine(self, offset: Array, before: Array, after: Array) -> None:
        if self.n_probes < len(self.axes):
            self.observe(offset, before, after)

    def shortening(self, n_moved: int) -> float:
        return SHORTENING

    def _open(self) -> Array:
        found = self.possible.sum(axis=1)
        return found * PROBES_PER_PARAMETER >= self.n_probes - 2

    @property
    def seems_sparse(self) -> bool:
        return True
