"""A search: proposers, one schedule and one admission step."""

from collections.abc import Sequence
from dataclasses import replace

from optuna_janus.data.archive import Archive
from optuna_janus.search.admit import Admission
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.schedule import Schedule


class Search:
    """Asks each of ``first`` on every trial, then those of ``sharing`` as the schedule says."""

    def __init__(
        self,
        archive: Archive,
        sharing: Sequence[Proposer],
        first: Sequence[Proposer] = (),
        greed: float = 0.0,
    ) -> None:
        self.archive, self._first, self._count = archive, first, 0
        self.schedule, self._admission = Schedule(archive, sharing, greed), Admission(archive)

    def catch_up(self) -> None:
        proposers = (*self._first, *self.schedule.proposers)
        for row in range(self._count, len(self.archive)):
            self.schedule.observe(row)
            self._admission.observe(row)
            for proposer in proposers:
                proposer.observe(row)
        self._count = len(self.archive)

    def propose(self, context: Context) -> Candidate:
        """The point as it will be evaluated, with its note."""
        self.catch_up()
        for proposer in self._first:
            if (candidate := self._admission.admit(proposer.propose(context), context)) is not None:
                return candidate
        for proposer, turn, is_new in self.schedule.order(context.pending.notes):
            candidates = proposer.propose(replace(context, turn=turn, is_new_turn=is_new))
            if (candidate := self._admission.admit(candidates, context, turn)) is not None:
                return candidate
        return self._admission.anywhere(context)
