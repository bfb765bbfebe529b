"""Forward selection: the few parameters whose slopes explain each entry's changes."""

from collections.abc import Iterator

import numpy as np

from optuna_janus.data.arrays import Array, lengths, unit_rows


def selections(offsets: Array, changes: Array, allowed: Array) -> Iterator[tuple[Array, Array]]:
    """With none, one, two ... parameters each: those taken, and the squared changes left.

    ``offsets`` and ``changes`` have a row per probe; ``allowed`` has one per entry. Each entry
    takes the parameter that lowers its least-squares misfit most.
    """
    entries, columns = np.arange(len(allowed)), unit_rows(offsets.T)
    rest, basis = changes.T.copy(), np.empty((len(entries), 0, len(offsets)))
    taken = np.zeros(allowed.shape, bool)
    unused = np.ones(allowed.shape)  # of each column, beside those that an entry has taken
    while True:
        yield taken & allowed, lengths(rest) ** 2
        gains = (rest @ columns.T) ** 2 / (unused + 1e-9)
        picks = np.where(allowed & ~taken, gains, -1).argmax(axis=1)
        taken[entries, picks], new = True, columns[picks][:, None]
        new = unit_rows(new - new @ basis.transpose(0, 2, 1) @ basis)
        unused = np.maximum(unused - (new[:, 0] @ columns.T) ** 2, 0)
        rest -= new[:, 0] * (new[:, 0] * rest).sum(axis=1, keepdims=True)
        basis = np.concatenate([basis, new], axis=1)
