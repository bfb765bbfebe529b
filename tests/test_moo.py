"""JanusMooCmixSampler."""

import functools

import moocore
import numpy as np
import optuna
import pytest

from optuna_janus import JanusMooCmixSampler, set_component_losses, set_residuals
from tests.problems import (
    MIXING,
    TRUTH,
    distances,
    front_gap,
    origins,
    params,
    point,
    run,
    trials,
    two_objectives,
)

TWO = ["minimize", "minimize"]


@functools.cache
def moo(objective=two_objectives, n_trials=150, **options):
    return run(JanusMooCmixSampler(**{"seed": 0, **options}), objective, n_trials, directions=TWO)


def replaced(study):
    return [origin in ("infill", "jump") for origin in origins(study)]


def volume(study, reference):
    return moocore.hypervolume([t.values for t in study.best_trials], ref=reference)


def test_it_beats_plain_nsga2_with_a_third_of_the_trials():
    plain = run(optuna.samplers.NSGAIISampler(seed=0), two_objectives, 450, directions=TWO)
    assert isinstance(moo().sampler, optuna.samplers.NSGAIISampler)
    assert volume(moo(), 2) > volume(plain, 2)


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_cmix_prob_fixes_the_share(share):
    assert np.mean(replaced(moo(n_trials=320, cmix_prob=share))[20:]) == pytest.approx(
        share, abs=0.06
    )
    assert any(replaced(moo(n_trials=320, cmix_prob=share))) == (share > 0)


def test_the_automatic_share_follows_success():
    def noise(trial):
        return np.random.default_rng(abs(hash(point(trial).sum()))).random(2).tolist()

    def share(objective):
        bred = [origin for origin in origins(moo(objective, 500))[20:] if origin != "bayes"]
        return 1 - bred.count("nsga2") / len(bred)

    assert share(two_objectives) > share(noise) + 0.05


def test_cmix_sigma_fixes_the_step_size():
    study = moo(cmix_sigma=1e-4, cmix_prob=1.0, n_trials=40)
    points = np.array([list(p.values()) for p in params(study)]) / 4
    gaps = [np.linalg.norm(points[:n] - points[n], axis=1).min() for n in range(20, 40)]
    assert 0 < min(gaps) <= max(gaps) <= 3 * 1e-4 * 2  # noise and descent together, times √d


def test_the_warm_up_counts_trials_or_else_generations():
    assert replaced(moo(cmix_prob=1.0, cmix_start_trial=33)).index(True) == 33
    by_generation = {"cmix_start_trial": None, "cmix_start_generation": 4, "population_size": 10}
    assert replaced(moo(cmix_prob=1.0, **by_generation)).index(True) == 40


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("seed", 1), ("population_size", 20), ("cmix_window", 9), ("cmix_ridge", 1.0),
        ("cmix_lambda", 0.01), ("scalar_fallback", "diag_quadratic"), ("scalar_fallback", "linear"),
    ],
)  # fmt: skip
def test_each_argument_changes_the_trials(name, value):
    assert params(moo(**{name: value})) != params(moo())


@pytest.mark.parametrize("options", [{"crossover_prob": 0.2}, {"mutation_prob": 0.9}])
def test_further_arguments_reach_nsga2(options):
    assert params(moo(cmix_prob=0.75, **options)) != params(moo(cmix_prob=0.75))


def test_infill_trials_join_the_population_and_survive():
    study = moo(cmix_prob=0.75)
    infill = {number for number, flag in enumerate(replaced(study)) if flag}
    sampler = study.sampler
    assert [t.number for t in sampler.get_population(study, 1)] == list(range(50, 100))
    assert sampler.get_trial_generation(study, trials(study)[120]) == 2
    assert len(infill & {t.number for t in sampler.get_parent_population(study, 2)}) > 20


def groups(trial, record=None):
    x = point(trial)
    r = np.array([MIXING @ x, 3 * MIXING[::-1] @ (x - TRUTH)]) * np.logspace(0, -1.5, 9)
    r = r + 0.3 * r * r
    if record:
        record(trial, r)
    return (r * r).sum(axis=1).tolist()


def test_residuals_sharpen_the_model():
    sharp = functools.partial(groups, record=set_residuals)
    studies = [[moo(f, 100, seed=seed) for seed in range(3)] for f in (sharp, groups)]
    volumes = [np.median([volume(study, [3, 20]) for study in own]) for own in studies]
    assert volumes[0] > volumes[1]
    by_process = [sum(origins(study).count("bayes") for study in own) for own in studies]
    assert by_process[0] < 0.9 * by_process[1]


def test_component_attr_names_the_vector():
    custom = functools.partial(groups, record=lambda t, r: t.set_user_attr("parts", r * r))
    usual = functools.partial(groups, record=lambda t, r: set_component_losses(t, r * r))
    assert params(moo(custom, component_attr="parts")) == params(moo(usual)) != params(moo(custom))


def test_a_vector_that_repeats_the_objectives_changes_nothing():
    def objective(trial):
        set_component_losses(trial, values := two_objectives(trial))
        return values

    assert params(moo(objective)) == params(moo())


def test_directions_and_scales_do_not_matter():
    def objective(trial):
        a, b = two_objectives(trial)
        return a * 2.0**-50, -b * 2.0**40

    sampler = JanusMooCmixSampler(seed=0, cmix_prob=1.0)
    study = run(sampler, objective, 49, directions=["minimize", "maximize"])
    assert params(study) == params(moo(cmix_prob=1.0, n_trials=49))


def test_the_front_follows_a_constraint():
    def objective(trial):
        x = point(trial)
        trial.set_constraint("floor", float(1 - x[1]))
        return distances(x)

    study = moo(objective, 300)
    heights = [trial.params["x1"] for trial in study.best_trials]
    assert 1 <= min(heights) <= np.median(heights) < 1.02
    assert all(t.params["x1"] >= 1 for t in study.sampler.get_parent_population(study, 5))


def test_the_deprecated_constraints_func_is_honoured():
    with pytest.warns(FutureWarning):
        sampler = JanusMooCmixSampler(seed=0, constraints_func=lambda t: [1 - t.params["x1"]])
    study = run(sampler, two_objectives, 200, directions=TWO)
    assert 1 <= np.median([trial.params["x1"] for trial in study.best_trials]) < 1.05


def test_infill_works_beside_categories_integers_and_log_ranges():
    def objective(trial):
        x = [*point(trial, 2), trial.suggest_int("n", -20, 20) / 10]
        x.append(np.log10(trial.suggest_float("rate", 0.01, 100, log=True)))
        cost = {"good": 0, "fair": 1, "bad": 2}[
            trial.suggest_categorical("c", ["bad", "good", "fair"])
        ]
        return [value + cost for value in distances(np.array(x))]

    assert front_gap(moo(objective, 250)) < 0.03


def test_ten_objectives():
    corners = np.random.default_rng(0).uniform(-0.3, 0.3, (10, 4))

    def objective(trial):
        return ((point(trial) - corners) ** 2).sum(axis=1).tolist()

    def closeness(sampler):
        study = run(sampler, objective, 150, directions=["minimize"] * 10)
        return np.min([trial.values for trial in trials(study)], axis=0).mean()

    assert (
        closeness(JanusMooCmixSampler(seed=0))
        < closeness(optuna.samplers.NSGAIISampler(seed=0)) / 5
    )
