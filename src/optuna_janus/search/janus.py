"""Decides whose turn it is: a sweep's, a descent's or the host's."""

import dataclasses
import math

import numpy as np

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.arrays import Array, lengths
from optuna_janus.models.note import Note, Origin, Proposal
from optuna_janus.search.cma_adapter import default_popsize
from optuna_janus.search.descent import Descent
from optuna_janus.search.host import Birth, Host
from optuna_janus.search.novelty import nearest_new, nudged, random_point, risky
from optuna_janus.search.options import JanusOptions, shared_rng
from optuna_janus.search.progress import Patience
from optuna_janus.search.sweep import Sweep
from optuna_janus.search.window import numeric_axes, window_around

# The host's trials per trial of the descent before it. With a vector, descents are so cheap that
# restarting them is the better global search.
HOST_SHARE_WITH_VECTOR, HOST_SHARE_WITH_VALUES = 0.25, 4.0
MOST_TURNS_PER_TRIAL = 6
RESTART_ATTEMPTS = 30
RESTART_MARGIN = 0.15


class JanusSearch:
    """A fold over the archive's rows.

    A turn lasts until its owner has nothing to propose, and ``_next_turn`` depends on the rows
    alone. Each note holds its turn's number, so a new process takes the same turns without
    fitting anything, and arrives at the same state.
    """

    def __init__(self, archive: Archive, options: JanusOptions, x0: Array | None) -> None:
        self.archive, self.options, self._x0 = archive, options, x0
        self._count = self._turn = 0
        self._best: int | None = None
        self._sweep: Sweep | None = None
        self._descent: Descent | None = None
        self._descent_turn = 0
        self._hosts: dict[int, Host] = {}
        self._host_trials_left, self._host_bonus = 0.0, 1.0
        self._sweep_due = 0 if archive.cube.categorical.any() else math.inf
        self._leads: dict[int, int] = {}  # the best trial of each branch that the sweeps tried
        self._descended: set[int] = set()  # branches
        self._worth_descending = (math.inf, math.inf)
        self._returns, self._unfinished, self._just_returned = 0, False, False
        self._heirloom: int | None = None  # the best trial from before the parameters changed
        self._filler = np.full(archive.cube.dimension, np.nan)  # for conditional parameters

    def propose(self, number: int, pending: Pending, rng: np.random.Generator) -> Proposal:
        while self._count < len(self.archive):
            self._observe(self._count)
            self._count += 1
        proposal = self._first_guess(pending) or self._from_turn(number, pending, rng)
        point = np.where(np.isnan(proposal.point), self._filler, proposal.point)
        if np.isnan(point).any():
            point = np.where(np.isnan(point), self.archive.cube.uniform(1, rng)[0], point)
        if pending.racing and proposal.note.origin in (Origin.PROBE, Origin.STEP, Origin.NEIGHBOUR):
            point = nudged(point, self.archive, 1e-6 * max(proposal.note.radius, 1e-5), rng)
        note = dataclasses.replace(proposal.note, turn=self._turn)
        return Proposal(nearest_new(point, self.archive, pending, rng), note)

    def _first_guess(self, pending: Pending) -> Proposal | None:
        """The best trial from before the parameters changed; or, early on, the middle."""
        archive = self.archive
        if self._best is None or pending.racing:
            return None
        if self._heirloom is not None:
            point = archive.points[self._heirloom]
            point = archive.cube.snap(np.where(np.isnan(point), archive.points[self._best], point))
        elif self._x0 is None and not self._turn and not self._has_many_trials():
            point = self._middle()
        else:
            return None
        return Proposal(point, Note(Origin.STARTUP)) if archive.is_new(point, pending) else None

    def _has_many_trials(self) -> bool:
        return self._count > 2 * (len(self.archive.cube.numeric) + 1)

    def _from_turn(self, number: int, pending: Pending, rng: np.random.Generator) -> Proposal:
        for _ in range(MOST_TURNS_PER_TRIAL if self._best is not None else 0):
            assert self._best is not None
            proposal = None
            if self._sweep is not None:
                proposal = self._sweep.propose(self._best, self._filler, pending, rng)
            elif self._count >= self._sweep_due:
                pass
            elif self._descent is not None:
                proposal = self._restart(self._descent, pending, rng)
                proposal = proposal or self._descent.propose(self._turn, pending, rng)
            elif self._host_trials_left > 0:
                proposal = self._from_host(number % self.options.n_hosts, pending, rng)
            if proposal is not None:
                return proposal
            self._next_turn()
        return Proposal(random_point(self.archive, pending, rng), Note(Origin.STARTUP))

    def _next_turn(self) -> None:
        assert self._best is not None
        self._turn += 1
        cube, swept, self._sweep = self.archive.cube, self._sweep is not None, None
        if self._count >= self._sweep_due:  # ever more rarely; the descent only pauses
            self._sweep = Sweep(self.archive, self.options, self._best, integers=False)
            choices = int(cube.levels[cube.categorical].sum())
            self._sweep_due = 2 * self._count + choices + 4 * (len(cube.numeric) + 1)
        elif self._descent is not None:
            if not swept:
                self._end_descent(self._descent)
        elif self.options.fuse_every is not None or self._count < self.options.fuse_start:
            self._host_trials_left = default_popsize(max(len(cube.numeric), 1))
        else:
            self._begin_descent()

    def _observe(self, row: int) -> None:
        archive, note = self.archive, self.archive.notes[row]
        state = int(archive.numbers[row]) % self.options.n_hosts
        if self._best is not None:
            for _ in range(min(note.turn - self._turn, MOST_TURNS_PER_TRIAL)):
                self._next_turn()
            if note.era > (self._hosts[state].birth.era if state in self._hosts else 0):
                self._begin_host(state, note.era)
        self._turn = max(self._turn, note.turn)
        self._observe_outdated(row)
        improves = archive.standing(row) < self._standing()
        self._route(row, state, improves)
        if improves:
            self._best = row
        if archive.usable[row]:
            point = archive.points[row]
            taken = ~np.isnan(point) & (improves | np.isnan(self._filler))
            self._filler[taken] = np.minimum(np.maximum(point[taken], 0), 1)

    def _standing(self) -> tuple[float, float]:
        return (math.inf, math.inf) if self._best is None else self.archive.standing(self._best)

    def _observe_outdated(self, row: int) -> None:
        archive, heirloom = self.archive, self._heirloom
        if not archive.usable[row] and not archive.failed[row]:
            if heirloom is None or archive.values[row, 0] < archive.values[heirloom, 0]:
                self._heirloom = row
        elif archive.notes[row].origin == Origin.STARTUP and self._best is not None:
            self._heirloom = None

    def _route(self, row: int, state: int, improves: bool) -> None:
        """Hand a finished trial to its owner, and a new best one to the others too."""
        archive, note, descent = self.archive, self.archive.notes[row], self._descent
        branch = int(archive.branch[row])
        own = note.origin in (Origin.RESTART, Origin.PROBE, Origin.STEP)
        if descent is not None and own and note.turn >= self._descent_turn:
            descent.observe(row)
        elif descent is not None and improves:
            if descent.centre is not None and branch == archive.branch[descent.centre]:
                descent.adopt(row)
            else:
                self._descent = None
        if note.origin == Origin.NEIGHBOUR:
            lead = self._leads.get(branch)
            if archive.inside[row] and (
                lead is None or archive.standing(row) < archive.standing(lead)
            ):
                self._leads[branch] = row
            if self._sweep is not None:
                self._sweep.observe(row)
        self._host_trials_left -= bool(note.era)
        for host in self._hosts.values():
            owns = host.birth.state == state and host.birth.era == note.era
            if owns or (improves and not note.era and host.branch == branch):
                host.observe(row)

    def _open_leads(self) -> Array:
        return np.array([r for b, r in self._leads.items() if b not in self._descended], int)

    def _begin_descent(self) -> None:
        """From a new best trial; else from another category's; else, in turn, from a new place
        and from the best trial again, if the last descent there stalled short of convergence."""
        archive, best, standing = self.archive, self._best, self._standing()
        assert best is not None
        start, radius, returning = archive.best(self._open_leads()), self.options.sigma0, False
        if standing < self._worth_descending or archive.branch[best] not in self._descended:
            start = best
            if archive.notes[best].era:  # the host found it, so it earns more trials
                self._host_bonus = min(2 * self._host_bonus, 1e6)
                near = window_around(archive, self._count, best, archive.cube.dimension, 0.0)
                radius = (
                    min(radius, float(lengths(near.offsets).mean())) if len(near.rows) else radius
                )
        elif start is None and self._unfinished and not self._just_returned:
            start, returning, self._returns = best, True, self._returns + 1
            radius *= 0.1 ** (1 + self._returns % 3)
        self._just_returned = start == best
        rival = math.inf if start == best or standing[0] > 0 else standing[1]
        patience = Patience(rival, thoroughness=min(self._returns, 3) if returning else 0)
        self._descent = Descent(archive, self.options, radius, patience)
        self._descent_turn, self._host_trials_left = self._turn, 0
        if start is not None:
            self._descent.adopt(start)
            self._descended.add(int(archive.branch[start]))

    def _end_descent(self, descent: Descent) -> None:
        archive, patience, self._descent = self.archive, descent.patience, None
        assert self._best is not None
        dimension = len(numeric_axes(archive, archive.points[self._best]))
        if self._best in descent.rows:
            violation, value = self._standing()
            news = self._standing() < self._worth_descending
            self._worth_descending = violation, value - 1e-4 * patience.remaining
            self._unfinished = patience.remaining > 0 and patience.has_stalled(dimension)
            self._descended.add(int(archive.branch[self._best]))
            if archive.cube.has_discrete and news:
                self._sweep = Sweep(archive, self.options, self._best, integers=True)
        if self._sweep is None and not len(self._open_leads()):
            share = HOST_SHARE_WITH_VECTOR if patience.remaining else HOST_SHARE_WITH_VALUES
            trials = share * self._host_bonus * len(descent.rows)
            self._host_trials_left = max(trials, default_popsize(max(dimension, 1)))

    def _middle(self) -> Array:
        return self._in_best_branch(np.full(self.archive.cube.dimension, 0.5))

    def _in_best_branch(self, point: Array) -> Array:
        """``point`` with the categories and the conditional parameters of the best trial."""
        assert self._best is not None
        cube, best = self.archive.cube, self.archive.points[self._best]
        return cube.snap(np.where(cube.categorical | np.isnan(best), best, point))

    def _restart(
        self, descent: Descent, pending: Pending, rng: np.random.Generator
    ) -> Proposal | None:
        """A first trial for a descent that has none: the middle if untried, or a new place."""
        if descent.centre is not None or len(descent.rows) >= RESTART_ATTEMPTS:
            return None
        cube, point = self.archive.cube, self._middle()
        if pending.notes or cube.has_discrete or not self.archive.is_new(point):
            points = rng.random((20, cube.dimension))
            inset = RESTART_MARGIN + (1 - 2 * RESTART_MARGIN) * points
            points = cube.snap(np.where(cube.discrete, points, inset))
            point = points[risky(self.archive, points, self._count).argmin()]
        return Proposal(point, Note(Origin.RESTART))

    def _from_host(self, state: int, pending: Pending, rng: np.random.Generator) -> Proposal | None:
        assert self._best is not None
        if not len(numeric_axes(self.archive, self.archive.points[self._best])):
            return None
        host = self._hosts.get(state)
        if host is None or host.branch != self.archive.branch[self._best] or not host.catch_up():
            host = self._begin_host(state, host.birth.era + 1 if host else 1)
            host.catch_up()
        return host.propose(pending, rng)

    def _begin_host(self, state: int, era: int) -> Host:
        """At the best trial after any search, else at x0 or the middle; on a restart, anywhere."""
        archive, best, previous = self.archive, self._best, self._hosts.get(state)
        assert best is not None
        restarting = previous is not None and previous.branch == archive.branch[best]
        if restarting:
            rng = shared_rng(self.options.seed, state, era)
            point = rng.uniform(RESTART_MARGIN, 1 - RESTART_MARGIN, archive.cube.dimension)
        elif self._descended or self._has_many_trials():
            point = archive.points[best]
        else:
            point = self._middle() if self._x0 is None else np.nan_to_num(self._x0, nan=0.5)
        birth = Birth(state, era, self._in_best_branch(point), self._count)
        host = self._hosts[state] = Host(archive, self.options, birth)
        if not restarting and not archive.notes[best].era:
            host.observe(best)
        return host
