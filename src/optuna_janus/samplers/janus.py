"""The single-objective sampler."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from optuna_janus.data.note import Note, Origin
from optuna_janus.data.outcome import Outcome
from optuna_janus.models.local import SURROGATES, TARGETS, FitOptions
from optuna_janus.models.trend import VectorSource
from optuna_janus.samplers import checks
from optuna_janus.samplers.base import LOG_EVERY, StorageBackedSampler, logger
from optuna_janus.search import options as settings
from optuna_janus.search.bayes.evidence import Gatherer
from optuna_janus.search.bayes.proposer import Bayes
from optuna_janus.search.cma.proposer import CmaEs
from optuna_janus.search.cma.pycma import LEGAL_OPTIONS
from optuna_janus.search.descent.measure import Measure
from optuna_janus.search.descent.restarts import Descents
from optuna_janus.search.engine import Search
from optuna_janus.search.plain.guesses import Middle, RandomStart
from optuna_janus.search.proposer import Candidate, Context, Proposer
from optuna_janus.search.shares import SHORT_STUDY, bayes_claim
from optuna_janus.search.sweep.proposer import CategorySweep, IntegerSweep
from optuna_janus.search.transfer.opening import Portfolio
from optuna_janus.study import private
from optuna_janus.study.history import History
from optuna_janus.study.notes import read_note
from optuna_janus.study.running import enqueued
from optuna_janus.study.sources import Source
from optuna_janus.study.space import value_at
from optuna_janus.study.vectors import COMPONENT_LOSSES

Auto = Literal["auto"]

MAX_PARAMETERS = 5000
X0_ATTEMPTS = 2  # a failure may be an interrupt or a crash
GREED = 4.0  # a proposer that makes all the gains has five times its claim
MOST_BAYES_PARAMETERS = 40  # a short study cannot fill more


def _checked_cma_options(cma_opts: Mapping[str, Any] | None) -> dict[str, Any]:
    if cma_opts is None:
        return {}
    options = dict(checks.instance("cma_opts", cma_opts, Mapping, "a dict or None"))
    for key in options:
        checks.choice("each key of cma_opts", key, LEGAL_OPTIONS)
    if "popsize" in options:
        checks.integer('cma_opts["popsize"]', options["popsize"], 3)
    return options


class JanusSampler(StorageBackedSampler):
    """CMA-ES plus Gauss-Newton geometry from each trial's errors, for one objective.

    Record the errors with :func:`set_residuals` or :func:`set_component_losses`. Without them,
    the sampler models the value itself. ``docs/reference.md`` has more on each argument.

    Args:
        x0: Starting point by name, in your units; evaluated first. Missing names take the middle.
        sigma0: First step size as a share of each range; None lets the steps find their own.
        seed: Seed of all randomness; None draws one.
        cma_opts: Options of the pycma host, such as ``"popsize"``.
        n_startup_trials: Complete trials before the method starts.
        independent_sampler: Draws the start-up trials, the categories at each restart, and a
            parameter on its first appearance. None is uniform, seeded per trial.
        warn_independent_sampling: Warn, once each, of parameters outside the geometry.
        n_jobs: Independent host states. Parallel workers do not need it.
        fuse_every: Generations between elites and metrics; "auto" steps on every trial while
            that pays.
        fuse_start: Trials before the first step or elite; "auto" is d + 1 or fewer.
        kappa: The host receives an elite with its whitened step clipped to ``kappa * sqrt(d)``.
        gn_window: Trials in a fit; "auto" is the nearest few d.
        gn_lambda: Least damping of a step, relative to the mean curvature; "auto" leaves it to
            the trust region.
        gn_ridge: Ridge of the regression, relative to one trial; "auto" goes by likelihood.
        cmix_w: Weight of the metric in a blend; "auto" is ``cmix_w_base * min(m, window) / d``,
            clipped to ``cmix_w_min`` and ``cmix_w_max``.
        cmix_lambda: Damping of the metric, relative to the mean curvature.
        cmix_w_base: See ``cmix_w``.
        cmix_w_min: See ``cmix_w``.
        cmix_w_max: See ``cmix_w``.
        pseudo_mode: Surrogate without a vector: "auto", "linear", "quadratic", "diag_quadratic",
            "pca_quadratic" or "diag_pca_quadratic".
        gn_pseudo_mode: ``pseudo_mode`` for steps and screening only.
        cmix_pseudo_mode: ``pseudo_mode`` for the metric only.
        pseudo_target: What that surrogate fits: "raw", "rank" or "log".
        pca_k: Principal directions of the PCA surrogates; "auto" is about ``sqrt(d)``.
        cmix_mode: "candidates" (a fixed share of CMIX draws), "portfolio" (the share follows
            their success), "reshape" (blend the metric into the host's covariance) or "auto" (a
            portfolio and reshaping, as far as the model predicts well).
        cmix_candidate_frac: That share, or its ceiling.
        cmix_candidate_center: Centre of CMIX draws: "mean", "best", "elite" or "archive".
        cmix_candidate_cov: Their covariance: "metric", "host" or "blend".
        verbose: Log diagnostics through Optuna's logger.
        source_studies: Earlier studies, or tables read by :func:`load_source`, to learn from.
    """

    def __init__(
        self,
        x0: Mapping[str, Any] | None = None,
        sigma0: float | None = None,
        seed: int | None = None,
        cma_opts: Mapping[str, Any] | None = None,
        n_startup_trials: int = 1,
        independent_sampler: BaseSampler | None = None,
        warn_independent_sampling: bool = True,
        n_jobs: int = 1,
        fuse_every: int | Auto = "auto",
        fuse_start: int | Auto = "auto",
        kappa: float = 1.0,
        gn_window: int | Auto = "auto",
        gn_lambda: float | Auto = "auto",
        gn_ridge: float | Auto = "auto",
        cmix_w: float | Auto = "auto",
        cmix_lambda: float = 1.0,
        cmix_w_base: float = 0.5,
        cmix_w_min: float = 0.01,
        cmix_w_max: float = 0.20,
        pseudo_mode: str = "auto",
        gn_pseudo_mode: str | None = None,
        cmix_pseudo_mode: str | None = None,
        pseudo_target: str = "raw",
        pca_k: int | Auto = "auto",
        cmix_mode: str = "auto",
        cmix_candidate_frac: float = 0.4,
        cmix_candidate_center: str = "mean",
        cmix_candidate_cov: str = "metric",
        verbose: bool = False,
        *,
        source_studies: Sequence[Study] | None = None,
    ) -> None:
        super().__init__(seed, COMPONENT_LOSSES, source_studies)
        self._x0 = {} if x0 is None else dict(checks.instance("x0", x0, Mapping, "a dict or None"))
        self._x0_checksum = zlib.crc32(str(sorted(map(str, self._x0.items()))).encode()) or 1
        self._n_startup_trials = checks.integer("n_startup_trials", n_startup_trials, 0)
        if independent_sampler is not None:
            checks.instance("independent_sampler", independent_sampler, BaseSampler, "a sampler")
        self._independent = independent_sampler
        self._warn_independent = checks.flag("warn_independent_sampling", warn_independent_sampling)
        self._verbose = checks.flag("verbose", verbose)
        fit = FitOptions(
            window=checks.integer_or_auto("gn_window", gn_window, 2),
            ridge=checks.number_or_auto("gn_ridge", gn_ridge) or 0.0,
            surrogate=checks.choice("pseudo_mode", pseudo_mode, SURROGATES),
            target=checks.choice("pseudo_target", pseudo_target, TARGETS),
            pca_k=checks.integer_or_auto("pca_k", pca_k, 1),
        )

        def fit_with(name: str, mode: str | None) -> FitOptions:
            if mode is None:
                return fit
            return replace(fit, surrogate=checks.choice(name, mode, SURROGATES))

        weight_max = checks.number("cmix_w_max", cmix_w_max, 1)
        cmix = settings.CmixOptions(
            fit=fit_with("cmix_pseudo_mode", cmix_pseudo_mode),
            mode=checks.choice("cmix_mode", cmix_mode, settings.CMIX_MODES),
            share=checks.number("cmix_candidate_frac", cmix_candidate_frac, 1),
            centre=checks.choice(
                "cmix_candidate_center", cmix_candidate_center, settings.CMIX_CENTRES
            ),
            covariance=checks.choice(
                "cmix_candidate_cov", cmix_candidate_cov, settings.CMIX_COVARIANCES
            ),
            damping=checks.number("cmix_lambda", cmix_lambda, zero=False),
            weight=checks.number_or_auto("cmix_w", cmix_w, 1),
            weight_base=checks.number("cmix_w_base", cmix_w_base),
            weight_min=checks.number("cmix_w_min (at most cmix_w_max)", cmix_w_min, weight_max),
            weight_max=weight_max,
        )
        self._options = settings.CmaOptions(
            seed=self._seed,
            pycma=_checked_cma_options(cma_opts),
            n_states=checks.integer("n_jobs", n_jobs, 1),
            fuse_every=checks.integer_or_auto("fuse_every", fuse_every, 1),
            kappa=checks.number("kappa", kappa, zero=False),
            steps=settings.StepOptions(
                probe=None if sigma0 is None else checks.number("sigma0", sigma0, 1, zero=False),
                damping=checks.number_or_auto("gn_lambda", gn_lambda) or 0.0,
                start=checks.integer_or_auto("fuse_start", fuse_start, 0) or 0,
                fit=fit_with("gn_pseudo_mode", gn_pseudo_mode),
            ),
            cmix=cmix,
        )

    def _new_search(self, study: Study, history: History, first: list[Proposer]) -> Search:
        self._check_x0_names(history)
        archive, options = history.archive, self._options
        x0 = history.space.locate(self._x0)[0] if self._x0 else None
        gatherer = self._gatherer(study, history)
        descents = Descents(archive, options.steps, self._vector_sources(history))
        if not history.regime.edit.start:
            first += self._opening(gatherer, descents)
        sharing: list[Proposer] = [CmaEs(archive, options, x0)]
        if options.fuse_every is None:
            sharing = [Measure(archive), descents, *sharing, IntegerSweep(archive, options.steps)]
        has_bayes = self._adapts and archive.cube.dimension <= MOST_BAYES_PARAMETERS
        if has_bayes:
            sharing.append(Bayes(gatherer, partial(bayes_claim, archive)))
        first.append(CategorySweep(archive, always=not has_bayes))
        return Search(archive, sharing, first, GREED)

    @property
    def _adapts(self) -> bool:
        """Whether the arguments leave the first trials to the sampler's own judgement."""
        return self._options.fuse_every is None and self._options.steps.start <= SHORT_STUDY

    def _vector_sources(self, history: History) -> list[VectorSource]:
        """Of the source studies, and of this study before its objective changed."""
        earlier = dict(enumerate(self._warm_start.sources if self._warm_start else ()))
        if records := history.previous_records():
            earlier[-1] = Source.of("", records)
        fits = (source.vector_source(key, history.space) for key, source in earlier.items())
        return [fit for fit in fits if fit is not None]

    def _opening(self, gatherer: Gatherer, descents: Descents) -> Iterator[Proposer]:
        archive = gatherer.archive

        def vectors_lead() -> bool:
            return bool(descents.sources_for(archive.leader()))

        if self._n_startup_trials > 1:
            yield RandomStart(archive, lambda: self._n_startup_trials)
        if gatherer.prior is not None:
            yield Portfolio(gatherer, self._n_opening, unless=vectors_lead)
        elif not self._x0:
            yield Middle(archive)

    @staticmethod
    def _require_one_objective(study: Study) -> None:
        if len(study.directions) > 1:
            raise ValueError(
                f"JanusSampler needs a study with one objective, got {len(study.directions)}. "
                "Use JanusMooCmixSampler for several."
            )

    def _propose(self, study: Study, history: History, context: Context) -> Candidate:
        self._require_one_objective(study)
        cube = history.space.cube
        if cube.dimension > MAX_PARAMETERS:
            raise ValueError(
                f"JanusSampler takes at most {MAX_PARAMETERS:,} parameters, got {cube.dimension:,}."
            )
        left_out = np.full(cube.dimension, np.nan)  # to ``sample_independent``
        if self._x0_is_due(history, context):
            return Candidate(left_out, Note(Origin.X0, checksum=self._x0_checksum))
        if self._independent is not None and history.n_complete < max(self._n_startup_trials, 1):
            return Candidate(left_out, Note(Origin.STARTUP))
        candidate = super()._propose(study, history, context)
        if self._independent is not None and candidate.note.origin == Origin.RESTART:
            candidate.point[cube.categorical] = np.nan
        if candidate.note.origin == Origin.NEIGHBOUR and not candidate.note.axis:
            self._warn_of_sweep(history)
        if self._verbose and context.number % LOG_EVERY == 0:
            logger.info(f"JanusSampler, trial {context.number}: {candidate.note.describe()}")
        return candidate

    def _x0_is_due(self, history: History, context: Context) -> bool:
        """Until it gives a result, unless it is running, or this trial is partly enqueued."""
        if not self._x0 or context.pending.unknown or enqueued(history.trials[context.number]):
            return False
        outcomes = history.outcomes_by_checksum.get(self._x0_checksum, [])
        running = any(note.checksum == self._x0_checksum for note in context.pending.notes)
        return not running and outcomes in [[Outcome.FAILED] * n for n in range(X0_ATTEMPTS)]

    def _check_x0_names(self, history: History) -> None:
        known = {name for trial in history.trials for name in trial.params}
        if unknown := sorted(map(str, self._x0.keys() - known)):
            self._warn_once("x0", f"x0 names {unknown}, which no trial has suggested so far.")

    def _warn_of_sweep(self, history: History) -> None:
        for name, distribution in history.distributions.items():
            if isinstance(distribution, CategoricalDistribution):
                self._warn_of_fallback(
                    name,
                    "is categorical, so it is outside the geometry: its choices are tried in turn "
                    "at the best trial, and drawn independently at restarts. If they have an "
                    "order, suggest_int needs fewer trials.",
                )

    def _warn_of_fallback(self, name: str, cause_and_remedy: str) -> None:
        if self._warn_independent:
            self._warn_once(
                f"parameter {name}",
                f"{name!r} {cause_and_remedy} warn_independent_sampling=False hides this warning.",
            )

    def _unplanned_value(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Any:
        self._require_one_objective(study)
        plan = self._plans.get(trial.number)
        origin = (plan.note if plan else read_note(private.stored_trial(study, trial))).origin
        if origin == Origin.X0:
            if name in self._x0:
                return self._x0_value(name, distribution)
            if not isinstance(distribution, CategoricalDistribution):
                return value_at(0.5, distribution)
        elif origin not in (Origin.STARTUP, Origin.OPENING, Origin.OTHER):
            self._warn_of_fallback(
                name,
                "is new, so the model cannot propose it in this trial. It joins the search once "
                "a trial with it completes.",
            )
        if self._independent is None:
            return super()._unplanned_value(study, trial, name, distribution)
        return self._independent.sample_independent(study, trial, name, distribution)

    def _x0_value(self, name: str, distribution: BaseDistribution) -> Any:
        value = self._x0[name]
        if not private.contains(distribution, value):
            raise ValueError(f"x0[{name!r}] must lie in {distribution}, got {value!r}.")
        return distribution.to_external_repr(distribution.to_internal_repr(value))

    def reseed_rng(self) -> None:
        if self._independent is not None:
            self._independent.reseed_rng()

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._require_one_objective(study)
        super().before_trial(study, trial)
        if self._independent is not None:
            self._independent.before_trial(study, trial)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        super().after_trial(study, trial, state, values)
        if self._independent is not None:
            self._independent.after_trial(study, trial, state, values)
