"""What a suite declares."""

import dataclasses
import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from benchmarks.harness.measure import KnownLevels, PeerResults
from benchmarks.runners.job import OURS, Job


@dataclass(frozen=True)
class Case:
    """One problem of a group.

    ``run(job)`` is a partial of a runner, whose arguments are plain data or again partials, so
    that the cache can name it. ``peer_run`` replaces it where the peers work in another setting.
    """

    name: str
    run: partial
    budget: int
    measure: KnownLevels | PeerResults
    peers: Sequence[str]
    set_aside: bool = False
    peer_run: partial | None = None

    def our_calls(self, solver, seeds):
        level = self.measure.last_level
        return [(self.run, Job(solver, seed, self.budget, level)) for seed in range(seeds)]

    def peer_calls(self, peer, seeds):
        run, level = self.peer_run or self.run, self.measure.last_level
        budget = max(self.measure.counts) if isinstance(self.measure, PeerResults) else self.budget
        return [(run, Job(peer, seed, budget, level)) for seed in range(seeds)]


@dataclass(frozen=True)
class Group:
    """One row of a suite's summary. With ``quick_seeds=0`` it is left out of the check."""

    name: str
    cases: Sequence[Case]
    seeds: int
    quick_seeds: int = 0
    ours: str = OURS
    unit: str = "trials"  # any other is counted by the runner, as its ``effort``
    fewer_seeds: Mapping[str, int] = field(default_factory=dict)  # for slow peers

    def seeds_of(self, peer):
        return min(self.seeds, self.fewer_seeds.get(peer, self.seeds))


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence]


@dataclass(frozen=True)
class Suite:
    """Groups that count trials, and functions of a ``Cache`` for whatever else is measured."""

    groups: Sequence[Group] = ()
    tables: Callable | None = None  # further tables of the suite's page
    figures: Callable | None = None  # further figures for the check, by name; higher is better
    long_tables: Callable | None = None  # the tables of ``--long``
    shows_cpu: bool = False


@dataclass(frozen=True)
class Selection:
    """A part of a suite. Names are shell patterns."""

    groups: Sequence[str] = ("*",)
    problems: Sequence[str] = ("*",)
    seeds: int | None = None
    tuned_only: bool = False

    @property
    def is_whole(self):
        return self == Selection()

    def of(self, suite):
        groups = []
        for group in suite.groups:
            cases = [case for case in group.cases if self._takes(case)]
            if cases and _matches(group.name, self.groups):
                seeds = self.seeds or group.seeds
                groups.append(dataclasses.replace(group, cases=cases, seeds=seeds))
        return groups

    def _takes(self, case):
        return _matches(case.name, self.problems) and not (self.tuned_only and case.set_aside)


def _matches(name, patterns):
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
