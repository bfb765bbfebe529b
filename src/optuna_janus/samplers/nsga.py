"""Optuna's own NSGA-II as a proposer."""

from collections.abc import Iterator

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import NSGAIISampler
from optuna.trial import FrozenTrial

from optuna_janus.data.note import Note, Origin
from optuna_janus.search.plain.guesses import random_candidates
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.study import private
from optuna_janus.study.regime import Regime

BREEDING_TRIES = 5


class Nsga(Proposer):
    """Generation g is the g-th block of ``population_size`` complete trials, from any proposer."""

    origins = (Origin.NSGA,)

    def __init__(self, sampler: NSGAIISampler, study: Study, regime: Regime, claim: float) -> None:
        super().__init__(regime.archive)
        assert sampler.population_size is not None
        self._sampler, self._study, self._regime, self._claim = sampler, study, regime, claim
        self._size = sampler.population_size
        self._members: list[FrozenTrial] = []
        self.parents: list[list[FrozenTrial]] = [[]]
        self._heritable: dict[str, BaseDistribution] = {}

    def share(self, count: int) -> float:
        return self._claim

    def generation_of(self, trial: FrozenTrial) -> int:
        numbers = [member.number for member in self._members]
        return [*numbers, trial.number].index(trial.number) // self._size

    def population(self, generation: int) -> list[FrozenTrial]:
        return self._members[generation * self._size : (generation + 1) * self._size]

    def observe(self, row: int) -> None:
        if not self.archive.inside[row]:
            return
        self._members.append(self._regime.records[row].trial)
        if len(self._members) % self._size == 0:
            contestants = self._members[-self._size :] + self.parents[-1]
            self.parents.append(
                parents := private.survivors(self._sampler, self._study, contestants)
            )
            # Optuna's crossover retries for ever if the parents' values are not legal.
            space = self._regime.space
            self._heritable = {
                name: distribution
                for name, distribution in space.distributions.items()
                if name not in space.relative
                and all(
                    name in p.params and private.contains(distribution, p.params[name])
                    for p in parents
                )
            }

    def propose(self, context: Context) -> Iterator[Candidate]:
        note, parents, rng = Note(Origin.NSGA), self.parents[-1], context.rng
        space = self._regime.space
        for _ in range(BREEDING_TRIES if parents else 0):
            seed = int(rng.integers(2**32))
            genes = private.breed(self._sampler, self._study, self._heritable, parents, seed)
            point, drawn = space.locate(genes)[0], rng.random(space.cube.dimension)
            # What crossover cannot handle comes from one parent, or mutates as often as the rest.
            others = np.array([name not in self._heritable for name in space.names], bool)
            if others.any():
                parent = self.archive.row_of[parents[rng.integers(len(parents))].number]
                inherited = others & (rng.random(len(point)) * len(point) > 1)
                point = np.where(inherited, self.archive.points[parent], point)
            yield Candidate(np.where(np.isnan(point), drawn, point), note)
        yield from random_candidates(self.archive, context, note)
