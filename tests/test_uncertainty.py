"""estimate_uncertainty against SciPy and closed forms, and where no estimate is possible."""

import math

import numpy as np
import optuna
import pytest
from scipy.optimize import curve_fit

from optuna_janus import JanusSampler, estimate_uncertainty, set_component_losses, set_residuals
from tests.problems import run, value_only

TIMES = np.linspace(0, 4, 30)
NOISE = 0.05 * np.random.default_rng(0).standard_normal(30)


def decay(t, gain, rate, offset):
    return gain * np.exp(-rate * t) + offset


DATA = decay(TIMES, 300, 0.9, 20) + 100 * NOISE
LINE = 1.5 * TIMES + 0.5 + NOISE


def fit(residuals, n_trials=120, record=set_residuals, combine=np.sum, sampler=None):
    def objective(trial):
        r = residuals(trial)
        record(trial, r if record is set_residuals else r * r)
        return float(combine(r * r))

    sampler = sampler or JanusSampler(seed=0, warn_independent_sampling=False)
    return estimate_uncertainty(run(sampler, objective, n_trials))


def decay_residuals(trial):
    gain = trial.suggest_float("gain", 1, 1e4, log=True)
    rate = trial.suggest_float("rate", 0.01, 10, log=True)
    return decay(TIMES, gain, rate, trial.suggest_float("offset", -100, 100)) - DATA


def line(trial, low=-5.0):
    return trial.suggest_float("slope", -5, 5) * TIMES + trial.suggest_float("level", low, 5) - LINE


LINE_ERRORS = np.sqrt(np.polyfit(TIMES, LINE, 1, cov=True)[1].diagonal())


@pytest.mark.parametrize("record", [set_residuals, set_component_losses])
@pytest.mark.parametrize("combine", [np.sum, lambda squares: np.sqrt(squares.mean())])
def test_errors_and_correlations_match_scipy_in_the_users_units(record, combine):
    covariance = curve_fit(decay, TIMES, DATA, [300, 1, 20])[1]
    expected = np.sqrt(covariance.diagonal())
    result = fit(decay_residuals, record=record, combine=combine)
    assert result.converged
    assert not result.flags
    assert list(result.stderr.values()) == pytest.approx(expected, rel=0.01)
    assert result.correlation["rate"]["offset"] == pytest.approx(
        covariance[1, 2] / expected[1] / expected[2], abs=0.01
    )


def test_weights_in_the_objective_are_taken_into_account():
    weights = np.linspace(1, 9, 30)
    covariance = curve_fit(decay, TIMES, DATA, [300, 1, 20], sigma=weights**-0.5)[1]
    result = fit(decay_residuals, combine=lambda squares: weights @ squares)
    assert list(result.stderr.values()) == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.1)


def test_a_parameter_without_effect_is_named_and_the_others_keep_their_errors():
    result = fit(lambda trial: line(trial) + 0 * trial.suggest_float("idle", 0, 1))
    assert result.flags == {"idle": "no effect"}
    assert list(result.stderr.values()) == pytest.approx([*LINE_ERRORS, math.inf], rel=0.01)


def test_a_product_is_confounded():
    def residuals(trial):
        slope = trial.suggest_float("a", 0.1, 5) * trial.suggest_float("b", 0.1, 5)
        return slope * TIMES + trial.suggest_float("level", -5, 5) - LINE

    result = fit(residuals)
    assert result.flags == {"a": "confounded", "b": "confounded"}
    assert result.stderr == pytest.approx(
        {"a": math.inf, "b": math.inf, "level": LINE_ERRORS[1]}, rel=0.01
    )


def test_a_parameter_on_a_bound_is_held_fixed():
    result = fit(lambda trial: line(trial, low=1.0))
    expected = np.sqrt(curve_fit(lambda t, a: a * t + 1, TIMES, LINE)[1][0, 0])
    assert result.flags == {"level": "on a bound"}
    assert result.classical_stderr == pytest.approx(
        {"slope": expected, "level": math.inf}, rel=0.01
    )


def test_trials_from_before_a_parameter_was_fixed_are_left_out():
    def residuals(trial):
        level = trial.suggest_float("level", *((-5, 5) if trial.number < 30 else (0, 0)))
        return trial.suggest_float("slope", -5, 5) * TIMES + level - LINE

    (slope,), covariance = curve_fit(lambda t, a: a * t, TIMES, LINE)
    result = fit(residuals)
    assert result.params == pytest.approx({"slope": slope})
    assert result.classical_stderr == pytest.approx({"slope": np.sqrt(covariance[0, 0])}, rel=0.01)


def test_a_fine_grid_converges_as_closely_as_it_can():
    def residuals(trial):
        slope = trial.suggest_float("slope", -5.04, 5.96, step=0.1)
        return slope * TIMES + trial.suggest_float("level", -5, 5) - LINE

    assert fit(residuals).converged


@pytest.mark.parametrize("seed", range(6))
def test_an_idle_parameter_beside_a_product_is_not_confounded(seed):
    def residuals(trial):
        slope = trial.suggest_float("a", 0.1, 5) * trial.suggest_float("b", 0.1, 5)
        return slope * TIMES + 0.5 - LINE + 0 * trial.suggest_float("idle", 0, 1)

    flags = fit(residuals, sampler=JanusSampler(seed=seed)).flags
    assert flags == {"idle": "no effect", "a": "confounded", "b": "confounded"}


def test_a_category_is_held_fixed():
    result = fit(lambda t: line(t) + t.suggest_categorical("wobble", [0, 1]) * np.sin(5 * TIMES))
    assert result.flags == {"wobble": "discrete"}
    assert result.stderr["slope"] == pytest.approx(LINE_ERRORS[0], rel=0.01)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"n_trials": 3}, {"too few trials"}),
        ({"n_trials": 60, "sampler": optuna.samplers.RandomSampler(0)}, {"not converged"}),
        ({"combine": np.max}, {"no estimate"}),
    ],
)
def test_no_number_is_given_without_support(options, flags):
    result = fit(decay_residuals, **options)
    assert set(result.flags.values()) == flags
    assert set(result.stderr.values()) == {math.inf}
    assert not result.converged


@pytest.mark.parametrize(
    ("objective", "message"),
    [(value_only, "set_residuals"), (lambda trial: value_only(trial) * np.nan, "failed")],
)
def test_missing_residuals_and_failed_trials_are_named(objective, message):
    result = estimate_uncertainty(run(JanusSampler(seed=0), objective, 12))
    assert message in str(result)
    assert set(result.stderr.values()) == {math.inf}


def test_an_exact_fit_says_so_and_gives_no_zero():
    result = fit(lambda trial: line(trial) + NOISE)
    assert "exact" in str(result)
    assert all(0 < error < 1e-9 for error in result.stderr.values())
