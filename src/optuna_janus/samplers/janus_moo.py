"""The multi-objective sampler."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import NSGAIISampler
from optuna.trial import FrozenTrial

from optuna_janus.models.archive import Archive, Pending
from optuna_janus.models.note import Note, Origin, Proposal
from optuna_janus.samplers import checks
from optuna_janus.samplers.base import LOG_EVERY, StorageBackedSampler, logger
from optuna_janus.search.infill import Infill, InfillOptions
from optuna_janus.search.novelty import nearest_new, nudged, risky
from optuna_janus.search.options import SURROGATES, FitOptions
from optuna_janus.study import private
from optuna_janus.study.history import History
from optuna_janus.study.vectors import COMPONENT_LOSSES

BREEDING_TRIES = 5


@dataclass
class _Search:
    """Generation g is the g-th block of ``population_size`` usable trials, from any sampler."""

    archive: Archive
    infill: Infill
    members: list[FrozenTrial] = field(default_factory=list)
    parents: list[list[FrozenTrial]] = field(default_factory=lambda: [[]])
    heritable: dict[str, BaseDistribution] | None = None
    count: int = 0


class JanusMooCmixSampler(StorageBackedSampler, NSGAIISampler):
    """NSGA-II in which some children are replaced by model-guided steps from the Pareto front.

    ``docs/reference.md`` has more on each argument.

    Args:
        population_size: Passed to NSGA-II.
        seed: Seed of all randomness; None draws one.
        cmix_prob: Chance that a child is replaced; "auto" follows the success of infill.
        cmix_window: Trials in a fit; "auto" is the nearest 6d.
        cmix_ridge: Ridge of the fit, relative to one trial; "auto" goes by likelihood.
        cmix_lambda: Damping of the metric, relative to the mean curvature.
        cmix_sigma: Step size per parameter in the unit cube; "auto" follows the trials' spacing.
        cmix_start_generation: Generations before infill, if ``cmix_start_trial`` is None.
        cmix_start_trial: Complete trials before infill.
        component_attr: User attribute that holds the component losses.
        scalar_fallback: Form of the fit, as ``JanusSampler``'s ``pseudo_mode``.
        verbose: Log infill statistics through Optuna's logger.
        **kwargs: Passed to ``NSGAIISampler``.
    """

    def __init__(
        self,
        *,
        population_size: int = 50,
        seed: int | None = None,
        cmix_prob: float | Literal["auto"] = "auto",
        cmix_window: int | Literal["auto"] = "auto",
        cmix_ridge: float | Literal["auto"] = "auto",
        cmix_lambda: float = 1.0,
        cmix_sigma: float | Literal["auto"] = "auto",
        cmix_start_generation: int = 3,
        cmix_start_trial: int | None = 20,
        component_attr: str = COMPONENT_LOSSES,
        scalar_fallback: str = "auto",
        verbose: bool = False,
        **kwargs: Any,
    ) -> None:
        size = checks.integer("population_size", population_size, 2)
        checks.instance("component_attr", component_attr, str, "the name of a user attribute")
        StorageBackedSampler.__init__(self, seed, component_attr)
        NSGAIISampler.__init__(self, population_size=size, **kwargs)
        self._start = size * checks.integer("cmix_start_generation", cmix_start_generation, 0)
        if cmix_start_trial is not None:
            self._start = checks.integer("cmix_start_trial", cmix_start_trial, 0)
        self._verbose = checks.flag("verbose", verbose)
        self._options = InfillOptions(
            share=checks.number_or_auto("cmix_prob", cmix_prob, 1),
            sigma=checks.number_or_auto("cmix_sigma", cmix_sigma, 1, zero=False),
            damping=checks.number("cmix_lambda", cmix_lambda, zero=False),
            fit=FitOptions(
                window=checks.integer_or_auto("cmix_window", cmix_window, 2),
                ridge=checks.number_or_auto("cmix_ridge", cmix_ridge) or 0.0,
                surrogate=checks.choice("scalar_fallback", scalar_fallback, SURROGATES),
            ),
        )

    def _current_search(self, study: Study, history: History) -> _Search:
        if self._search is None or self._search.archive is not history.archive:
            self._search = _Search(history.archive, Infill(history.archive, self._options))
        search: _Search = self._search
        for row in range(search.count, len(history.archive)):
            if history.archive.inside[row]:
                search.members.append(history.records[row].trial)
        search.count = len(history.archive)
        while len(search.members) >= len(search.parents) * self._size:
            block = self._block(search, len(search.parents) - 1)
            parents = private.survivors(self, study, block + search.parents[-1])
            search.parents.append(parents)
            search.heritable = None
        if search.heritable is None:
            # Optuna's crossover retries for ever if the parents' values are not legal.
            search.heritable = {
                name: distribution
                for name, distribution in history.space.distributions.items()
                if all(
                    name in parent.params and private.contains(distribution, parent.params[name])
                    for parent in search.parents[-1]
                )
            }
        return search

    @property
    def _size(self) -> int:
        assert self.population_size is not None
        return self.population_size

    def _block(self, search: _Search, generation: int) -> list[FrozenTrial]:
        return search.members[generation * self._size : (generation + 1) * self._size]

    # NSGA-II's own lookups skip trials that it did not propose, and store parents by trial id,
    # which copy_study does not preserve.

    def get_trial_generation(self, study: Study, trial: FrozenTrial) -> int:
        with self._lock:
            numbers = [m.number for m in self._current_search(study, self._sync(study)).members]
        return [*numbers, trial.number].index(trial.number) // self._size

    def get_population(self, study: Study, generation: int) -> list[FrozenTrial]:
        with self._lock:
            return self._block(self._current_search(study, self._sync(study)), generation)

    def get_parent_population(self, study: Study, generation: int) -> list[FrozenTrial]:
        with self._lock:
            parents = self._current_search(study, self._sync(study)).parents
        return list(parents[min(generation, len(parents) - 1)])

    def _propose(
        self, study: Study, trial: FrozenTrial, history: History, pending: Pending
    ) -> Proposal:
        search, rng = self._current_search(study, history), self._trial_rng(trial)
        share, generation = search.infill.share(), len(search.parents) - 1
        if self._verbose and trial.number % LOG_EVERY == 0:
            logger.info(
                f"JanusMooCmixSampler, trial {trial.number}: generation {generation}, infill "
                f"share {share:.2f}, {len(search.infill.front.rows)} trials on the front"
            )
        if len(search.members) >= self._start and rng.random() < share:
            proposal = search.infill.propose(pending, rng)
            if proposal is not None:
                return proposal
        if not generation or not history.space.names:
            proposal = self._random_proposal(trial, history, pending)
            return replace(proposal, note=Note(Origin.NSGA))
        return self._child(study, history, pending, rng)

    def _child(
        self, study: Study, history: History, pending: Pending, rng: np.random.Generator
    ) -> Proposal:
        """NSGA-II's child; bred again if it repeats a trial or lies among failures."""
        space, archive, search = history.space, history.archive, self._search
        for _ in range(BREEDING_TRIES):
            seed = int(rng.integers(2**32))
            genes = private.breed(self, study, search.heritable, search.parents[-1], seed)
            raw = space.raw(genes)
            legal = (raw >= space.cube.low) & (raw <= space.cube.high)
            raw = np.where(legal, space.cube.on_grid(raw), space.cube.decode(rng.random(len(raw))))
            point = space.cube.encode(raw)
            if (
                archive.is_new_raw(raw, pending)
                and not risky(archive, point[None], len(archive))[0]
            ):
                if pending.racing:
                    return Proposal(nudged(point, archive, 1e-9, rng), Note(Origin.NSGA))
                return Proposal(point, Note(Origin.NSGA), raw)
        return Proposal(nearest_new(point, archive, pending, rng), Note(Origin.NSGA))

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._fallback_value(trial, param_name, param_distribution)
