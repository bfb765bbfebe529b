"""Runs of CMA-ES, one after another for each of the ``n_jobs`` states."""

from collections.abc import Iterator

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Origin
from optuna_janus.search.cma.run import Birth, CmaRun
from optuna_janus.search.options import CmaOptions, shared_rng
from optuna_janus.search.plain.guesses import has_many_trials, in_branch_of
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.shares import fading, steps_lead

# Trials per trial of the descents. With a vector those are so cheap that restarting them is the
# better global search.
SHARE_WITH_VECTOR, SHARE_WITH_VALUES = 0.1, 4.0


class CmaEs(Proposer):
    """A run starts at the best trial after any search, else at ``x0``; a restart, anywhere."""

    origins = (Origin.CMA, Origin.CMIX, Origin.ELITE)

    def __init__(self, archive: Archive, options: CmaOptions, x0: Array | None = None) -> None:
        super().__init__(archive)
        self._options = options
        self._x0 = (
            np.full(archive.cube.dimension, 0.5) if x0 is None else np.nan_to_num(x0, nan=0.5)
        )
        self._runs: dict[int, CmaRun] = {}
        self._has_searched = False

    def share(self, count: int) -> float:
        archive, best = self.archive, self.archive.leader(count)
        if best is None or not len(archive.numeric_axes(archive.points[best])):
            return 0.0
        if steps_lead(archive, count):
            return SHARE_WITH_VECTOR
        # Its first generations gain little, so it comes in only as the Gaussian process leaves.
        return SHARE_WITH_VALUES * (1 - fading(count)) ** 3

    def observe(self, row: int) -> None:
        archive, note = self.archive, self.archive.notes[row]
        if not self.owns(note):
            self._has_searched |= note.turn > 0
            for run in self._runs.values():
                if archive.gain[row] and run.branch == archive.branch[row]:
                    run.observe(row)
            return
        state = int(archive.numbers[row]) % self._options.n_states
        own = self._runs.get(state)
        if archive.leader(row) is not None and note.restart > (own.birth.restart if own else 0):
            own = self._runs[state] = self._new_run(state, note.restart, row)
        if own is not None and own.birth.restart == note.restart:
            own.observe(row)

    def _new_run(self, state: int, restart: int, count: int) -> CmaRun:
        archive, best, previous = self.archive, self.archive.leader(count), self._runs.get(state)
        assert best is not None
        converged = previous is not None and previous.branch == archive.branch[best]
        if converged:
            rng = shared_rng(self._options.seed, state, restart)
            point = rng.random(archive.cube.dimension)
        elif self._has_searched or has_many_trials(archive, count):
            point = archive.points[best]
        else:
            point = self._x0
        birth = Birth(state, restart, in_branch_of(archive, best, point))
        run = CmaRun(archive, self._options, birth)
        if not converged:
            run.observe(best)
        return run

    def propose(self, context: Context) -> Iterator[Candidate]:
        best, state = self.archive.leader(), context.number % self._options.n_states
        assert best is not None
        run = self._runs.get(state)
        if run is None or run.branch != self.archive.branch[best] or not run.catch_up():
            run = self._new_run(state, run.birth.restart + 1 if run else 1, len(self.archive))
            run.catch_up()
        return run.propose(context)
