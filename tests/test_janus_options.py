"""Every argument of JanusSampler is checked, and has an effect."""

import functools
import inspect
import logging

import numpy as np
import optuna
import pytest

from optuna_janus import JanusMooCmixSampler, JanusSampler, MetaLearnTPESampler, set_residuals
from tests.problems import (
    origins,
    params,
    point,
    rugged,
    run,
    trials,
    value_only,
    with_losses,
    with_residuals,
)

PUBLISHED_ORDER = """x0 sigma0 seed cma_opts n_startup_trials independent_sampler
warn_independent_sampling n_jobs fuse_every fuse_start kappa gn_window gn_lambda gn_ridge cmix_w
cmix_lambda cmix_w_base cmix_w_min cmix_w_max pseudo_mode gn_pseudo_mode cmix_pseudo_mode
pseudo_target pca_k cmix_mode cmix_candidate_frac cmix_candidate_center cmix_candidate_cov
verbose"""
SURROGATES = ["linear", "quadratic", "diag_quadratic", "pca_quadratic", "diag_pca_quadratic"]
RESHAPE = {"cmix_mode": "reshape"}


@functools.cache
def hosted(objective=value_only, n_trials=90, **options):
    """A study in which the host runs from the start."""
    sampler = JanusSampler(**{"seed": 0, "fuse_every": 1, "cmix_mode": "candidates", **options})
    return run(sampler, objective, n_trials)


def test_the_published_arguments_keep_their_order():
    assert list(inspect.signature(JanusSampler).parameters)[:-1] == PUBLISHED_ORDER.split()


@pytest.mark.parametrize(
    ("context", "name", "values"),
    [
        ({}, "seed", [0, 1]),
        ({}, "n_jobs", [1, 2]),
        ({}, "kappa", [1.0, 0.1]),
        ({}, "gn_window", ["auto", 8]),
        ({}, "gn_lambda", ["auto", 1.0]),
        ({}, "gn_ridge", ["auto", 1.0]),
        ({}, "cmix_lambda", [1.0, 0.01]),
        (RESHAPE, "cmix_w", ["auto", 0.6]),
        (RESHAPE, "cmix_w_base", [0.5, 0.05]),
        (RESHAPE | {"cmix_w_base": 0}, "cmix_w_min", [0.01, 0.1]),
        (RESHAPE, "cmix_w_max", [0.2, 0.4]),
        ({}, "pseudo_mode", ["auto", *SURROGATES]),
        ({}, "gn_pseudo_mode", [None, *SURROGATES]),
        ({}, "cmix_pseudo_mode", [None, *SURROGATES]),
        ({}, "pseudo_target", ["raw", "rank", "log"]),
        ({"pseudo_mode": "pca_quadratic"}, "pca_k", ["auto", 1, 3]),
        ({"objective": rugged}, "cmix_mode", ["candidates", "portfolio", "reshape"]),
        ({}, "cmix_candidate_center", ["mean", "best", "elite", "archive"]),
        ({"objective": with_losses}, "cmix_candidate_center", ["best", "archive"]),
        ({}, "cmix_candidate_cov", ["metric", "host", "blend"]),
    ],
)
def test_each_value_gives_other_trials_and_still_descends(context, name, values):
    studies = [hosted(**context, **{name: value}) for value in values]
    assert len({str(params(study)) for study in studies}) == len(values)
    for study in studies:
        assert study.best_value < min(trial.value for trial in trials(study)[:10])


def test_x0_is_evaluated_first_and_missing_names_take_the_middle():
    study = run(JanusSampler(x0={"x0": 1.25, "x2": -1}, seed=0), with_residuals, 3)
    assert params(study)[0] == {"x0": 1.25, "x1": 0.0, "x2": -1.0, "x3": 0.0}
    assert origins(study).count("x0") == 1


def test_enqueued_values_come_before_x0_which_then_runs_once():
    study = optuna.create_study(sampler=JanusSampler(x0={"x0": 1.25}, seed=0))
    study.enqueue_trial(dict.fromkeys(["x0", "x1", "x2", "x3"], 0.3))
    study.optimize(with_residuals, 4)
    study.sampler = JanusSampler(x0={"x0": 1.25}, seed=0)
    study.optimize(with_residuals, 2)
    assert origins(study)[:2] == [None, "x0"]
    assert origins(study).count("x0") == 1


def test_x0_outside_its_range_or_misspelt_is_named():
    with pytest.raises(ValueError, match=r"x0\['x1'\] must lie in .*got 9"):
        run(JanusSampler(x0={"x1": 9}), with_residuals, 1)
    with pytest.warns(UserWarning, match="x0 names .*'xl'"):
        run(JanusSampler(x0={"xl": 1}), with_residuals, 3)


@pytest.mark.parametrize("sigma0", [0.01, 0.1])
def test_sigma0_is_the_first_step_as_a_share_of_the_range(sigma0):
    study = run(JanusSampler(x0={"x0": 0}, sigma0=sigma0), with_residuals, 2)
    assert params(study)[1]["x0"] == pytest.approx(4 * sigma0)


def test_popsize_sets_the_length_of_a_generation():
    sampler = JanusSampler(seed=0, cma_opts={"popsize": 13}, fuse_start=10**6)
    notes = [trial.system_attrs["janus"] for trial in trials(run(sampler, value_only, 50))]
    assert [note.get("generation") for note in notes].count(1) == 13


def test_the_host_can_be_diagonal():
    sampler = JanusSampler(seed=0, cma_opts={"CMA_diagonal": True}, fuse_every=1)
    assert run(sampler, value_only, 150).best_value < 1e-3


def test_start_up_trials_come_from_the_independent_sampler():
    sampler = JanusSampler(n_startup_trials=6, independent_sampler=optuna.samplers.RandomSampler(5))
    ours, plain = (run(s, value_only, 7) for s in (sampler, optuna.samplers.RandomSampler(5)))
    assert params(ours)[:6] == params(plain)[:6]
    assert params(ours)[6] != params(plain)[6]


def test_a_categorical_warns_once_if_it_is_swept_and_not_silenced(recwarn):
    def bare(trial):
        return (point(trial, 2) ** 2).sum() + trial.suggest_categorical("c", [0, 1, 2])

    def objective(trial):
        return set_residuals(trial, [*point(trial, 2), trial.suggest_categorical("c", [0, 1, 2])])

    run(JanusSampler(seed=0), bare, 40)
    run(JanusSampler(seed=0, warn_independent_sampling=False), objective, 40)
    assert not recwarn
    run(JanusSampler(seed=0), objective, 40)
    assert ["'c' is categorical" in str(warning.message) for warning in recwarn] == [True]


def test_fuse_every_spaces_the_elites_and_fuse_start_delays_them():
    study = hosted(with_residuals, 200, fuse_every=4, gn_lambda=1.0, gn_ridge=1.0)
    notes = [trial.system_attrs["janus"] for trial in trials(study)]
    assert {note["generation"] % 4 for note in notes if note["origin"] == "elite"} == {1}
    assert origins(hosted(fuse_start=50)).index("elite") >= 50 > origins(hosted()).index("elite")
    assert origins(run(JanusSampler(seed=0, fuse_start=30), with_residuals, 60)).index("step") >= 30


@pytest.mark.parametrize("share", [0.0, 0.25, 0.5])
def test_the_candidate_share_is_met(share):
    drawn = origins(hosted(n_trials=170, cmix_candidate_frac=share, fuse_start=10**6))[10:]
    assert drawn.count("cmix") / (len(drawn) - drawn.count("check")) == pytest.approx(
        share, abs=0.02
    )


@pytest.mark.parametrize("kind", [JanusSampler, JanusMooCmixSampler])
def test_verbose_logs_through_optuna(kind, caplog):
    logger = optuna.logging.get_logger("optuna.janus")
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, "optuna.janus"):
        run(kind(seed=0), value_only, 30)
        assert not caplog.text
        run(kind(seed=0, verbose=True), value_only, 30)
    logger.removeHandler(caplog.handler)
    assert f"{kind.__name__}, trial 25" in caplog.text


WRONG = {
    JanusSampler: {
        "x0": [[0.5]], "sigma0": [0, 2.0, "big"], "seed": [-1, 0.5], "n_startup_trials": [-1],
        "cma_opts": [{"popsze": 8}, {"bounds": [0, 1]}, {"popsize": 1}, 3], "n_jobs": [0],
        "independent_sampler": ["tpe"], "warn_independent_sampling": ["no"], "kappa": [0, np.nan],
        "fuse_every": [0, "always"], "fuse_start": [1.5], "gn_window": [1], "gn_lambda": [-1],
        "gn_ridge": [None], "cmix_w": [2], "cmix_lambda": [0], "cmix_w_base": [-1],
        "cmix_w_min": [0.5], "cmix_w_max": [1.5], "pseudo_mode": ["cubic"], "pca_k": [0],
        "gn_pseudo_mode": ["x"], "cmix_pseudo_mode": [1], "pseudo_target": ["Rank"],
        "cmix_mode": ["mix"], "cmix_candidate_frac": [1.1], "cmix_candidate_center": ["centre"],
        "cmix_candidate_cov": ["T"], "verbose": [2],
    },
    JanusMooCmixSampler: {
        "population_size": [1], "cmix_prob": [1.5, "often"], "cmix_window": [0], "cmix_ridge": [-1],
        "cmix_lambda": [0], "cmix_sigma": [0], "cmix_start_generation": [-1], "mutation_prob": [3],
        "cmix_start_trial": [2.5], "component_attr": [None], "scalar_fallback": ["cubic"],
    },
    MetaLearnTPESampler: {
        "source_studies": [3, ["old.csv"]], "n_startup_trials": [-1], "n_ei_candidates": [0],
    },
}  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(kind, name, v) for kind, cases in WRONG.items() for name, vs in cases.items() for v in vs],
)
def test_a_wrong_argument_is_refused_by_name(kind, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        kind(**{name: value})


def test_two_objectives_are_refused_even_when_errors_are_caught():
    study = optuna.create_study(sampler=JanusSampler(), directions=["minimize"] * 2)
    with pytest.raises(ValueError, match=r"one objective, got 2.*JanusMooCmixSampler"):
        study.optimize(lambda trial: (0, 0), 3, catch=ValueError)
