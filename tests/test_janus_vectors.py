"""JanusSampler on vectors as users really record them, and on objectives built from them."""

import tracemalloc

import numpy as np
import optuna
import pandas as pd
import pytest

from optuna_janus import JanusSampler, report, set_component_losses, set_residuals
from tests.problems import (
    TRUTH,
    errors,
    origins,
    params,
    point,
    run,
    trials,
    trials_to,
    value_only,
    with_losses,
    with_residuals,
)


def janus(objective, n_trials, seed=0, **options):
    return run(JanusSampler(seed=seed), objective, n_trials, **options)


def best_point(study):
    return np.array(list(study.best_params.values()))


def test_ten_squared_losses_are_solved_within_100_trials():
    def objective(trial):
        losses = (point(trial, 10, -5, 5) - 0.5) ** 2
        trial.set_user_attr("component_losses", losses.tolist())
        return float(losses.sum())

    assert run(JanusSampler(seed=0, n_startup_trials=16), objective, 100).best_value < 1e-10


@pytest.mark.parametrize(
    ("objective", "budget"), [(with_residuals, 20), (with_losses, 30), (value_only, 130)]
)
def test_each_kind_of_feedback_converges(objective, budget):
    assert janus(objective, budget).best_value < 1e-8


@pytest.mark.parametrize("record", [set_residuals, set_component_losses])
def test_any_array_is_stored_as_the_same_list(record, storage):
    study, entries = optuna.create_study(storage=storage), np.array([0.5, 1.0, 2.0, 0.25])
    forms = [entries, entries.astype("float32"), pd.Series(entries), entries.reshape(2, 2)]
    for form in [*forms, tuple(entries), pd.DataFrame(entries.reshape(2, 2))]:
        record(study.ask(), form)
    assert [list(t.user_attrs.values()) for t in study.trials] == [[entries.tolist()]] * 6


def test_trials_are_the_same_in_every_storage(storage):
    assert params(janus(with_losses, 16, storage=storage)) == params(janus(with_losses, 16))


def test_an_array_put_straight_into_the_attribute_works():
    def objective(trial):
        trial.set_user_attr("residuals", r := errors(point(trial)))
        return float(r @ r)

    assert params(janus(objective, 15)) == params(janus(with_residuals, 15))


@pytest.mark.parametrize("wrong", [None, [], ["a"], [[1], [1, 2]], {1: [1.0]}, np.zeros(10**6 + 1)])
def test_what_is_not_a_vector_is_refused(wrong):
    with pytest.raises((TypeError, ValueError), match="residuals must"):
        set_residuals(optuna.create_study().ask(), wrong)


def test_negative_losses_warn_once_and_leave_the_values_to_work():
    def objective(trial):
        set_component_losses(trial, errors(point(trial)) ** 2 - 1000)
        return value_only(trial)

    with pytest.warns(UserWarning, match="negative.*set_residuals") as caught:
        study = janus(objective, 40)
    assert len(caught) == 1
    assert params(study) == params(janus(value_only, 40))


def test_bad_vectors_and_values_stay_out_of_the_fit_and_are_counted():
    def objective(trial):
        r = errors(point(trial))
        spoilt = {0: r * np.nan, 3: r[:5], 7: None, 9: np.append(r[1:], np.inf)}
        if (vector := spoilt.get(trial.number, r)) is not None:
            set_residuals(trial, vector)
        return {1: np.inf, 11: np.nan}.get(trial.number, float(r @ r))

    study = janus(objective, 35)
    assert study.best_value < 1e-10
    assert report(study).skipped_vectors == {
        "not finite": 2, "missing": 1, "of another length or kind": 1, "with a non-finite value": 1,
    }  # fmt: skip


def scaled(record, factor, offset=0.0):
    def objective(trial):
        r = errors(point(trial))
        if record is not None:
            record(trial, r * factor if record is set_residuals else r * r * factor)
        return float(r @ r * factor + offset)

    return objective


@pytest.mark.parametrize("record", [set_residuals, set_component_losses, None])
@pytest.mark.parametrize("power", [-61, 60])
def test_scaling_by_a_power_of_two_gives_the_same_trials(record, power):
    assert params(janus(scaled(record, 2.0**power), 90)) == params(janus(scaled(record, 1.0), 90))


@pytest.mark.parametrize(("factor", "offset"), [(1e-18, 0), (1e18, 0), (1, 1e6)])
def test_units_and_offsets_cost_nothing(factor, offset):
    study = janus(scaled(set_residuals, factor, offset), 18)
    np.testing.assert_allclose(best_point(study), TRUTH, atol=1e-4)


WEIGHTS = np.logspace(-1, 1, 9)


@pytest.mark.parametrize(
    "formula",
    [
        lambda r, x: np.mean(r * r),
        lambda r, x: np.sqrt(np.mean(r * r)),
        lambda r, x: WEIGHTS @ r**2,
        lambda r, x: np.sqrt(WEIGHTS @ r**2),
        lambda r, x: r @ r + 3 * (x - TRUTH) @ (x - TRUTH),
        lambda r, x: np.abs(r).max(),
        lambda r, x: np.abs(r).mean(),
    ],
    ids=["mean", "rmse", "weights", "weighted rmse", "penalty", "worst case", "mean absolute"],
)
@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_objectives_other_than_the_sum_are_as_fast(formula, direction):
    def objective(trial):
        set_residuals(trial, r := errors(x := point(trial)))
        return float(formula(r, x)) * (1 if direction == "minimize" else -1)

    np.testing.assert_allclose(
        best_point(janus(objective, 28, direction=direction)), TRUTH, atol=1e-4
    )


def test_a_penalty_moves_the_optimum_to_the_ridge_solution():
    matrix, target = np.random.default_rng(0).standard_normal((9, 4)), np.linspace(-1, 2, 9)

    def objective(trial):
        set_residuals(trial, r := matrix @ (x := point(trial)) - target)
        return float(r @ r + 2 * x @ x)

    ridge = np.linalg.solve(matrix.T @ matrix + 2 * np.eye(4), matrix.T @ target)
    np.testing.assert_allclose(best_point(janus(objective, 35)), ridge, atol=1e-3)


def test_absolute_errors_as_losses_are_recognised():
    def objective(trial):
        set_component_losses(trial, losses := np.abs(errors(point(trial))))
        return float(losses.mean())

    assert janus(objective, 35).best_value < 1e-6


def test_cross_validation_scores_are_maximised_through_their_shortfalls():
    def objective(trial):
        scores = 0.95 - 0.01 * errors(point(trial)) ** 2
        set_component_losses(trial, 1 - scores)
        return float(scores.mean())

    assert janus(objective, 60, direction="maximize").best_value > 0.95 - 1e-5


def test_a_vector_that_says_nothing_does_no_harm():
    def objective(trial):
        set_residuals(trial, np.random.default_rng(trial.number).standard_normal(6))
        return value_only(trial)

    needed = [
        [trials_to(janus(f, 150, s), 1e-6) for s in range(5)] for f in (objective, value_only)
    ]
    assert np.median(needed[0]) <= 1.25 * np.median(needed[1]) < np.inf


def test_noisy_residuals_do_not_trap_the_search():
    rng = np.random.default_rng(0)

    def objective(trial):
        set_residuals(trial, r := errors(point(trial)) + 0.05 * rng.standard_normal(9))
        return float(r @ r)

    np.testing.assert_allclose(best_point(janus(objective, 50)), TRUTH, atol=0.06)


def test_long_vectors_take_about_their_own_size_in_memory():
    matrix = np.random.default_rng(0).standard_normal((10_000, 4))

    def objective(trial):
        trial.set_user_attr("residuals", r := np.tanh(matrix @ (point(trial) - TRUTH)))
        return float(r @ r)

    janus(with_residuals, 60)  # imports are not the study's memory
    tracemalloc.start()
    study = janus(objective, 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert study.best_value < 1e-10
    assert peak < 3 * 200 * 10_000 * 8  # the study's copy, ours, and one window


def test_many_parameters_improve_long_before_trial_d():
    matrix = np.random.default_rng(0).standard_normal((12, 200))

    def objective(trial):
        set_residuals(trial, r := matrix @ point(trial, 200, -1, 1) - 3)
        return float(r @ r)

    study = janus(objective, 50)
    assert "step" in origins(study)
    assert study.best_value < 1e-6 * trials(study)[1].value
