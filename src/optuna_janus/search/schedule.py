"""Shares the trials between proposers, by their claims and their recent gains."""

from collections.abc import Iterator, Sequence

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import TINY, Array
from optuna_janus.data.note import Note
from optuna_janus.search.proposer import Proposer

MEMORY = 0.97  # per trial: gains count for about 30 trials
FAINT = 0.02  # gain per trial; without it, the last proposer to gain would be favoured for ever
MOST_SAVED = 3.0  # trials of credit, so that one that has often passed cannot take over


class Schedule:
    """Each trial pays every proposer its share in credit, and costs its own proposer one.

    The next turn goes to the proposer with the most credit. A share is the proposer's claim
    times ``1 + greed * g``, where g is its part of the recent gain per trial.
    """

    def __init__(self, archive: Archive, proposers: Sequence[Proposer], greed: float) -> None:
        self._archive, self.proposers, self._greed = archive, proposers, greed
        self._credits, self._gains, self._trials = np.zeros((3, len(proposers)))
        self._turn, self._holder = 0, 0

    def _owner(self, note: Note) -> int | None:
        return next((k for k, proposer in enumerate(self.proposers) if proposer.owns(note)), None)

    def shares(self, count: int) -> Array:
        rates = self._gains / (self._trials + 1)
        shares = np.array([proposer.share(count) for proposer in self.proposers])
        shares = shares * (1 + self._greed * rates / (rates.sum() + FAINT))
        return shares / (shares.sum() + TINY)

    def observe(self, row: int) -> None:
        """Every outcome counts as a trial, so a proposer whose trials fail gives way."""
        note = self._archive.notes[row]
        if (owner := self._owner(note)) is None:
            return
        if (shares := self.shares(row))[owner]:
            self._credits += shares
            self._credits[owner] -= 1
            if not self.proposers[owner].keeps_turn(row):  # one that passes saves up no credit
                self._credits = np.minimum(self._credits, max(self._credits[owner], 0) + MOST_SAVED)
                self._credits -= self._credits[shares > 0].mean()
        self._gains *= MEMORY
        self._trials *= MEMORY
        self._gains[owner] += self._archive.gain[row]
        self._trials[owner] += 1
        self._turn, self._holder = max((self._turn, self._holder), (note.turn, owner))

    def order(self, running: Sequence[Note]) -> Iterator[tuple[Proposer, int, bool]]:
        """The proposers to ask, each with the turn that it would have, and whether it is new."""
        shares, credits = self.shares(len(self._archive)), self._credits.copy()
        turn, holder = self._turn, self._holder
        for note in running:
            if (owner := self._owner(note)) is not None:
                credits += shares
                credits[owner] -= 1
                turn, holder = max((turn, holder), (note.turn, owner))
        if turn and self.proposers[holder].keeps_turn(len(self._archive)):
            yield self.proposers[holder], turn, False
        urgent = np.array([proposer.is_urgent() for proposer in self.proposers], bool)
        for k in np.argsort(np.where(urgent, -np.inf, -credits - shares), kind="stable").tolist():
            if urgent[k] or shares[k]:
                yield self.proposers[k], turn + 1, True
