"""Search spaces: scales, discrete and conditional parameters, changes, and what came before."""

import numpy as np
import optuna
import pytest

from optuna_janus import JanusSampler, set_residuals
from tests.problems import (
    KINDS,
    TRUTH,
    all_differ,
    errors,
    has_converged,
    loss_study,
    make_sampler,
    make_study,
    objective_for,
    origins,
    params,
    point,
    run,
    trials,
    trials_to,
    with_residuals,
)


def least_squares(trial, r):
    set_residuals(trial, r)
    return float(np.sum(np.square(r)))


def janus(objective, n_trials, seed=0):
    return run(make_sampler("janus", seed), objective, n_trials)


def best(study):
    return min(trials(study), key=lambda trial: trial.values[0])


def test_every_scale_is_modelled_at_full_precision():
    def objective(trial):
        return least_squares(trial, [
            np.log(trial.suggest_float("log", 1e-8, 1, log=True) / 3e-7),
            trial.suggest_float("tiny", 0, 1e-10) * 1e10 - 0.123456789,
            trial.suggest_float("stepped", -1, 1, step=0.05) - 0.35,
            (trial.suggest_int("whole", -50, 50) - 17) / 10,
            np.log(trial.suggest_int("log whole", 1, 10_000, log=True) / 300),
        ])  # fmt: skip

    found = janus(objective, 30).best_params
    expected = {"log": 3e-7, "tiny": 1.23456789e-11, "stepped": 0.35, "whole": 17, "log whole": 300}
    assert found == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.filterwarnings("ignore:.*Skipping source")
@pytest.mark.parametrize("kind", KINDS)
def test_one_log_scaled_parameter(kind):
    study = loss_study(
        kind, lambda t: np.log(t.suggest_float("a", 1e-8, 1, log=True) / 1e-6) ** 2, 150
    )
    assert best(study).params["a"] == pytest.approx(1e-6, rel=0.05)


@pytest.mark.parametrize("truth", [[2, -0.4, 1.1, 0.2], [2, -2, 2, 2], [3, -3, 3, 3]])
def test_an_optimum_on_a_bound_is_reached_as_fast(truth):
    def objective(trial):
        x = point(trial) - truth
        return least_squares(trial, x + 0.3 * np.sin(x))

    assert list(janus(objective, 20).best_params.values()) == pytest.approx(np.clip(truth, -2, 2))


def branching(trial, spread=1.0, lowest=0.01, highest=10):
    """Solver "b" is best, but only at its own setting, and with its own parameter."""
    solver = trial.suggest_categorical("solver", ["a", "b", "c"])
    shift, floor = {"a": (0.0, 0.5), "b": (0.6, 0.0), "c": (-0.3, 1.0)}[solver]
    extra = (
        np.log(trial.suggest_float("damping", lowest, highest, log=True)) if solver == "b" else 0
    )
    return least_squares(trial, [*errors(point(trial), TRUTH - spread * shift), floor, extra])


@pytest.mark.parametrize("seed", range(3))
def test_the_best_category_and_its_conditional_parameter_are_found(seed):
    study = janus(branching, 90, seed)
    assert study.best_value < 1e-10
    assert study.best_params["damping"] == pytest.approx(1)


@pytest.mark.parametrize("kind", ["moo", "meta"])
def test_the_other_samplers_find_and_keep_the_best_category(kind):
    study = loss_study(kind, lambda trial: branching(trial, 0.1, 0.5, 2), 250)
    assert best(study).params["solver"] == "b"
    assert best(study).values[0] < 0.3


def test_parameters_that_an_integer_switches_on():
    def objective(trial):
        layers = trial.suggest_int("layers", 1, 3)
        widths = [trial.suggest_float(f"width{i}", 0, 1) - 0.3 for i in range(layers)]
        return float(np.sum(np.square(widths)) + (layers - 2) ** 2)

    assert janus(objective, 120).best_value < 1e-6


def added(trial):
    return least_squares(trial, [*errors(point(trial)), trial.suggest_float("new", 0, 1) - 0.8, 1])


def dropped(trial):
    return least_squares(trial, [*errors(np.append(point(trial, 3), TRUTH[3])), 1])


def fixed(trial):
    x = [*point(trial, 3), trial.suggest_float("x3", 1.5, 1.5) - 1.5 + TRUTH[3]]
    return least_squares(trial, [*errors(np.array(x), TRUTH - [0.3, 0, 0, 0]), 1])


def widened(trial):
    return least_squares(trial, [*errors(point(trial, 4, -5, 3)), 1])


@pytest.mark.parametrize("changed", [added, dropped, widened, fixed])
def test_a_change_of_space_keeps_what_was_learnt(changed):
    study = janus(lambda trial: least_squares(trial, [*errors(point(trial)), 1.001]), 40)
    study.optimize(changed, 25)
    later = min(trials(study)[40:], key=lambda trial: trial.value)
    assert later.value == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("kind", ["moo", "meta"])
@pytest.mark.parametrize("changed", [added, dropped, widened, fixed])
def test_the_other_samplers_go_on_after_a_change_of_space(kind, changed):
    study = loss_study(kind, lambda trial: with_residuals(trial) + 1, 80)
    study.optimize(lambda t: [changed(t)] * len(study.directions), 40)
    assert min(trial.values[0] for trial in trials(study)[80:]) < 2


def test_a_narrowed_range_gives_the_optimum_inside_it():
    study = janus(with_residuals, 30)
    study.optimize(lambda t: least_squares(t, point(t, 4, 1.5, 2) - TRUTH), 25)
    assert min(trials(study)[30:], key=lambda t: t.value).params == dict.fromkeys(
        params(study)[0], 1.5
    )


def test_a_range_that_depends_on_another_parameter():
    def objective(trial):
        upper = trial.suggest_float("upper", 0.1, 1)
        return least_squares(trial, [upper - 0.7, trial.suggest_float("lower", 0, upper) - 0.4])

    assert janus(objective, 60).best_value < 1e-12


@pytest.mark.filterwarnings("ignore:.*Skipping source")
@pytest.mark.parametrize("kind", KINDS)
def test_a_small_discrete_space_is_exhausted_before_any_repeat(kind):
    def loss(trial):
        a, b = trial.suggest_int("a", 0, 4), trial.suggest_float("b", 0, 0.3, step=0.1)
        return (a - 1) ** 2 + b + trial.suggest_categorical("c", [0, 1, 2])

    study = loss_study(kind, loss, 60)
    assert all_differ(study)
    study.optimize(lambda t: [loss(t)] * len(study.directions), 5)
    assert trials(study)[-1].state == optuna.trial.TrialState.COMPLETE


def test_a_converged_integer_problem_repeats_nothing():
    def objective(trial):
        return least_squares(trial, [trial.suggest_int(f"n{i}", 0, 30) - 7 * i for i in range(3)])

    study = janus(objective, 250)
    assert trials_to(study, 0) < 15
    assert all_differ(study)


@pytest.mark.parametrize("kind", KINDS)
def test_another_samplers_trials_are_used_at_once(kind):
    study = make_study(kind)
    ours, study.sampler = study.sampler, optuna.samplers.RandomSampler(0)
    study.optimize(objective_for(kind), 30)
    study.sampler = ours
    study.optimize(objective_for(kind), 1)
    assert origins(study)[-1] in ("step", "transfer", "infill", "jump", "nsga2", "bayes")
    if kind == "moo":
        assert {t.number for t in ours.get_parent_population(study, 3)} <= set(range(30))
    study.optimize(objective_for(kind), 100 if kind == "moo" else 25)
    assert has_converged(kind, study)


def test_an_enqueued_guess_centres_the_search_and_partial_ones_are_learnt_from():
    study = optuna.create_study(sampler=JanusSampler(seed=0))
    study.enqueue_trial({f"x{i}": value + 0.01 for i, value in enumerate(TRUTH)})
    study.optimize(with_residuals, 4)
    study.enqueue_trial({"x1": 1.5})
    study.optimize(with_residuals, 12)
    assert params(study)[2]["x3"] == pytest.approx(TRUTH[3] + 0.01)
    assert study.best_value < 1e-10


def test_a_converged_search_restarts_and_finds_a_better_basin():
    def objective(trial):
        x = point(trial, 2)
        return least_squares(trial, [*(x * x - 1.44), *(0.1 * (x + 1.2))])

    study = run(JanusSampler(x0={"x0": 1.5, "x1": 1.5}, seed=0), objective, 250)
    assert min(trial.value for trial in trials(study)[:15]) > 0.1
    assert "restart" in origins(study)
    assert study.best_value < 1e-10
