"""The single-objective sampler."""

import difflib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from optuna_janus.models.archive import Pending
from optuna_janus.models.note import Note, Origin, Proposal
from optuna_janus.samplers import checks
from optuna_janus.samplers.base import LOG_EVERY, StorageBackedSampler, logger
from optuna_janus.search import cma_adapter
from optuna_janus.search import options as settings
from optuna_janus.search.janus import JanusSearch
from optuna_janus.study import private
from optuna_janus.study.history import History
from optuna_janus.study.vectors import COMPONENT_LOSSES

Auto = Literal["auto"]
DEFAULT_SIGMA = 0.2
MAX_PARAMETERS = 5000


def _checked_cma_options(cma_opts: Mapping[str, Any] | None) -> dict[str, Any]:
    if cma_opts is None:
        return {}
    options = dict(checks.instance("cma_opts", cma_opts, Mapping, "a dict or None"))
    legal = cma_adapter.option_names()
    for key in options:
        if key not in legal:
            guesses = difflib.get_close_matches(str(key), legal, n=1)
            raise ValueError(
                f"cma_opts cannot hold {key!r}. Legal keys are those of cma.CMAOptions(), such "
                f"as {(guesses or ['popsize'])[0]!r}, except {cma_adapter.RESERVED_OPTIONS}."
            )
    if "popsize" in options:
        checks.integer('cma_opts["popsize"]', options["popsize"], 3)
    return options


class JanusSampler(StorageBackedSampler):
    """CMA-ES plus Gauss-Newton geometry from each trial's errors, for one objective.

    Record the errors with :func:`set_residuals` or :func:`set_component_losses`. Without them,
    the sampler models the value itself. ``docs/reference.md`` has more on each argument.

    Args:
        x0: Starting point by name, in your units; evaluated first. Missing names take the middle.
        sigma0: First step size as a share of each range; None is 0.2.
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
            their success) or "reshape" (blend the metric into the host's covariance).
        cmix_candidate_frac: That share, or its ceiling.
        cmix_candidate_center: Centre of CMIX draws: "mean", "best", "elite" or "archive".
        cmix_candidate_cov: Their covariance: "metric", "host" or "blend".
        verbose: Log diagnostics through Optuna's logger.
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
        cmix_mode: str = "portfolio",
        cmix_candidate_frac: float = 0.4,
        cmix_candidate_center: str = "mean",
        cmix_candidate_cov: str = "metric",
        verbose: bool = False,
    ) -> None:
        super().__init__(seed, COMPONENT_LOSSES)
        self._x0 = {} if x0 is None else dict(checks.instance("x0", x0, Mapping, "a dict or None"))
        self._x0_checksum = zlib.crc32(str(sorted(map(str, self._x0.items()))).encode()) or 1
        self._n_startup_trials = checks.integer("n_startup_trials", n_startup_trials, 0)
        if independent_sampler is not None:
            checks.instance("independent_sampler", independent_sampler, BaseSampler, "a sampler")
        self._independent = independent_sampler
        self._warn_independent = checks.flag("warn_independent_sampling", warn_independent_sampling)
        self._verbose = checks.flag("verbose", verbose)
        fit = settings.FitOptions(
            window=checks.integer_or_auto("gn_window", gn_window, 2),
            ridge=checks.number_or_auto("gn_ridge", gn_ridge) or 0.0,
            surrogate=checks.choice("pseudo_mode", pseudo_mode, settings.SURROGATES),
            target=checks.choice("pseudo_target", pseudo_target, settings.TARGETS),
            pca_k=checks.integer_or_auto("pca_k", pca_k, 1),
        )

        def fit_with(name: str, mode: str | None) -> settings.FitOptions:
            if mode is None:
                return fit
            return replace(fit, surrogate=checks.choice(name, mode, settings.SURROGATES))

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
        self._options = settings.JanusOptions(
            seed=self._seed,
            sigma0=checks.number(
                "sigma0", DEFAULT_SIGMA if sigma0 is None else sigma0, 1, zero=False
            ),
            cma=_checked_cma_options(cma_opts),
            n_hosts=checks.integer("n_jobs", n_jobs, 1),
            fuse_every=checks.integer_or_auto("fuse_every", fuse_every, 1),
            fuse_start=checks.integer_or_auto("fuse_start", fuse_start, 0) or 0,
            kappa=checks.number("kappa", kappa, zero=False),
            damping=checks.number_or_auto("gn_lambda", gn_lambda) or 0.0,
            fit=fit_with("gn_pseudo_mode", gn_pseudo_mode),
            cmix=cmix,
        )

    def _forget(self) -> None:
        super()._forget()
        self._origins: dict[int, Origin] = {}  # of running trials, for ``sample_independent``

    @staticmethod
    def _require_one_objective(study: Study) -> None:
        if len(study.directions) > 1:
            raise ValueError(
                f"JanusSampler needs a study with one objective, got {len(study.directions)}. "
                "Use JanusMooCmixSampler for several."
            )

    def _propose(
        self, study: Study, trial: FrozenTrial, history: History, pending: Pending
    ) -> Proposal:
        self._require_one_objective(study)
        if len(history.space.names) > MAX_PARAMETERS:
            raise ValueError(
                f"JanusSampler takes at most {MAX_PARAMETERS:,} parameters, "
                f"got {len(history.space.names):,}."
            )
        cube = history.space.cube
        left_out = np.full(cube.dimension, np.nan)
        if self._x0_is_due(history, pending):
            proposal = Proposal(left_out, Note(Origin.X0, checksum=self._x0_checksum))
        elif history.n_complete < max(self._n_startup_trials, 1) or not cube.dimension:
            proposal = self._random_proposal(trial, history, pending)
            if self._independent is not None:
                proposal = Proposal(left_out, proposal.note)
        else:
            proposal = self._current_search(history).propose(
                trial.number, pending, self._trial_rng(trial)
            )
            if self._independent is not None and proposal.note.origin == Origin.RESTART:
                proposal.point[cube.categorical] = np.nan
        self._origins[trial.number] = proposal.note.origin
        if self._verbose and trial.number % LOG_EVERY == 0:
            logger.info(f"JanusSampler, trial {trial.number}: {proposal.note.describe()}")
        return proposal

    def _x0_is_due(self, history: History, pending: Pending) -> bool:
        if not self._x0 or self._x0_checksum in history.checksums or pending.unknown:
            return False
        if Origin.X0 in self._origins.values():
            return False
        return all(note.checksum != self._x0_checksum for note in pending.notes)

    def _current_search(self, history: History) -> JanusSearch:
        if self._search is None or self._search.archive is not history.archive:
            self._check_space(history)
            x0 = history.space.encode(self._x0) if self._x0 else None
            self._search = JanusSearch(history.archive, self._options, x0)
        return self._search

    def _check_space(self, history: History) -> None:
        known = {name for record in history.records for name in record.trial.params}
        if unknown := sorted(map(str, self._x0.keys() - known)):
            self._warn_once("x0", f"x0 names {unknown}, which no trial has suggested so far.")
        for name, distribution in history.space.distributions.items():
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

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._require_one_objective(study)
        origin = self._origins.get(trial.number, Origin.STARTUP)
        if origin == Origin.X0:
            if param_name in self._x0:
                return self._x0_value(param_name, param_distribution)
            if not isinstance(param_distribution, CategoricalDistribution):
                return self._value_at(0.5, param_distribution)
        elif origin != Origin.STARTUP:
            self._warn_of_fallback(
                param_name,
                "is new or has a new range, so the model cannot propose it in this trial. It "
                "joins the search once a trial with it completes.",
            )
        if self._independent is None:
            return self._fallback_value(trial, param_name, param_distribution)
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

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
        if self._independent is not None:
            self._independent.before_trial(study, trial)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        with self._lock:
            self._origins.pop(trial.number, None)
        if self._independent is not None:
            self._independent.after_trial(study, trial, state, values)
