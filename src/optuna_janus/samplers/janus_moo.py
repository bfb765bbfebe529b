"""The multi-objective sampler."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from optuna import Study
from optuna.samplers import NSGAIISampler
from optuna.trial import FrozenTrial

from optuna_janus.data.note import Basis
from optuna_janus.models.local import SURROGATES, FitOptions
from optuna_janus.samplers import checks
from optuna_janus.samplers.base import LOG_EVERY, StorageBackedSampler, logger
from optuna_janus.samplers.nsga import Nsga
from optuna_janus.search.bayes.proposer import Bayes
from optuna_janus.search.engine import Search
from optuna_janus.search.front.infill import Infill, InfillOptions, Jump
from optuna_janus.search.plain.guesses import Middle
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.shares import fading
from optuna_janus.search.transfer.opening import Portfolio
from optuna_janus.study.history import History
from optuna_janus.study.vectors import COMPONENT_LOSSES

JUMP_SHARE = 0.45  # of the replaced children, before gains
NSGA_SHARE, NSGA_SHARE_WITH_CATEGORIES = 0.25, 0.75  # only NSGA-II can change a category

BAYES_CLAIM = 10.0  # in a short study, against 1 for all the others, unless infill has a vector
GREED = 8.0  # a proposer that makes all the gains has nine times its claim
LAST_RESORT = 1e-9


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
        cmix_start_trial: Complete trials before any model is used; "auto" is d + 2.
        component_attr: User attribute that holds the component losses.
        scalar_fallback: Form of the fit, as ``JanusSampler``'s ``pseudo_mode``.
        verbose: Log infill statistics through Optuna's logger.
        source_studies: Earlier studies, or tables read by :func:`load_source`, to learn from.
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
        cmix_start_trial: int | Literal["auto"] | None = "auto",
        component_attr: str = COMPONENT_LOSSES,
        scalar_fallback: str = "auto",
        verbose: bool = False,
        source_studies: Sequence[Study] | None = None,
        **kwargs: Any,
    ) -> None:
        size = checks.integer("population_size", population_size, 2)
        checks.instance("component_attr", component_attr, str, "the name of a user attribute")
        StorageBackedSampler.__init__(self, seed, component_attr, source_studies)
        NSGAIISampler.__init__(self, population_size=size, **kwargs)
        self._start: int | None = size * checks.integer(
            "cmix_start_generation", cmix_start_generation, 0
        )
        if cmix_start_trial is not None:
            self._start = checks.integer_or_auto("cmix_start_trial", cmix_start_trial, 0)
        self._verbose = checks.flag("verbose", verbose)
        self._share = checks.number_or_auto("cmix_prob", cmix_prob, 1)
        self._options = InfillOptions(
            start=0,
            sigma=checks.number_or_auto("cmix_sigma", cmix_sigma, 1, zero=False),
            damping=checks.number("cmix_lambda", cmix_lambda, zero=False),
            fit=FitOptions(
                window=checks.integer_or_auto("cmix_window", cmix_window, 2),
                ridge=checks.number_or_auto("cmix_ridge", cmix_ridge) or 0.0,
                surrogate=checks.choice("scalar_fallback", scalar_fallback, SURROGATES),
            ),
        )

    def _new_search(self, study: Study, history: History, first: list[Proposer]) -> Search:
        archive, share, gatherer = history.archive, self._share, self._gatherer(study, history)
        if len(study.directions) == 1:
            self._warn_once(
                "objectives", "This study has one objective: JanusSampler needs far fewer trials."
            )
        start = archive.cube.dimension + 2 if self._start is None else self._start
        options = replace(self._options, start=start)
        if share is None:
            share = 1 - (
                NSGA_SHARE_WITH_CATEGORIES if archive.cube.categorical.any() else NSGA_SHARE
            )
        jumps = JUMP_SHARE if options.sigma is None else 0.0
        sharing: list[Proposer] = [
            Nsga(self, study, history.regime, 1 - share + LAST_RESORT),
            Infill(archive, options, share * (1 - jumps)),
            Jump(archive, options, share * jumps),
        ]

        needed = 2 if gatherer.prior and self._start is None else start

        def claim(count: int) -> float:
            usable = np.count_nonzero(archive.usable[:count])
            explained = count and archive.basis[count - 1] == Basis.WEIGHTED
            return (1 if explained else BAYES_CLAIM) * fading(count) * (usable >= needed)

        if self._share is None:
            sharing.append(Bayes(gatherer, claim))
        if gatherer.prior is not None:
            first.append(Portfolio(gatherer, self._n_opening))
        elif self._start is None:
            first.append(Middle(archive))
        return Search(archive, sharing, first, GREED if self._share is None else 0.0)

    def _propose(self, study: Study, history: History, context: Context) -> Candidate:
        candidate = super()._propose(study, history, context)
        if self._verbose and context.number % LOG_EVERY == 0:
            shares = self._current_search(study, history).schedule.shares(len(history.archive))
            logger.info(
                f"JanusMooCmixSampler, trial {context.number}: infill share {1 - shares[0]:.2f}, "
                f"{len(history.archive.front.rows)} trials on the front"
            )
        return candidate

    # NSGA-II's own lookups skip trials that it did not propose, and store parents by trial id,
    # which copy_study does not preserve.

    def _nsga(self, study: Study) -> Nsga:
        with self._lock:
            search = self._current_search(study, self._sync(study))
            search.catch_up()
        nsga = search.schedule.proposers[0]
        assert isinstance(nsga, Nsga)
        return nsga

    def get_trial_generation(self, study: Study, trial: FrozenTrial) -> int:
        return self._nsga(study).generation_of(trial)

    def get_population(self, study: Study, generation: int) -> list[FrozenTrial]:
        return self._nsga(study).population(generation)

    def get_parent_population(self, study: Study, generation: int) -> list[FrozenTrial]:
        parents = self._nsga(study).parents
        return list(parents[min(generation, len(parents) - 1)])
