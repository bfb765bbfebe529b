"""Declared losses: their values, their derivatives, and the search on them."""

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.stats import norm

from optuna_janus import JanusSampler, estimate_uncertainty, report, set_residuals
from optuna_janus.models.loss import ABSOLUTE, RHO, Likelihood, declared_loss
from tests.problems import params, run, trials, trials_to

TIMES = np.linspace(0, 5, 40)
NOISE = np.random.default_rng(2).standard_normal((2, 40))
SPIKES = 3 * (np.arange(40) % 9 == 4)


def value(*arguments, **options):
    return set_residuals(optuna.create_study().ask(), *arguments, **options)


def rates(trial):
    return trial.suggest_float("gain", 0.1, 30, log=True), trial.suggest_float(
        "rate", 0.03, 5, log=True
    )


def decay(gain, rate):
    return gain * np.exp(-rate * TIMES)


@pytest.mark.parametrize("loss", RHO)
def test_the_value_is_twice_scipys_cost(loss):
    cost = least_squares(lambda _: NOISE[0] + SPIKES, [0], loss=loss, f_scale=0.7, max_nfev=1).cost
    assert value(NOISE[0] + SPIKES, loss=loss, scale=0.7) == pytest.approx(2 * cost)


@pytest.mark.parametrize("sigma", [0.3, np.linspace(1, 2, 40), np.array([[0.5], [4.0]])])
def test_with_sigma_it_is_twice_the_negative_log_likelihood(sigma):
    expected = -2 * norm.logpdf(NOISE, scale=sigma).sum() - NOISE.size * np.log(2 * np.pi)
    assert value(NOISE, sigma=sigma) == pytest.approx(expected)
    groups = dict(zip("ab", NOISE, strict=True))
    by_group = dict(zip("ba", np.broadcast_to(sigma, NOISE.shape)[::-1], strict=True))
    assert value(groups, sigma=by_group) == pytest.approx(expected)


def test_gaps_and_complex_entries_in_the_value():
    assert value([3.0, np.nan, 4.0], sigma=[1, np.nan, 1]) == 25
    assert value(np.array([3 + 4j, 1j]), sigma=[1.0, 0.5]) == pytest.approx(29 + 4 * np.log(0.5))


def test_groups_are_stored_as_one_plain_list(storage):
    study = optuna.create_study(storage=storage)
    set_residuals(study.ask(), {"a": np.array([1.0, 2.0]), "b": 3}, sigma={"a": 2, "b": None})
    assert study.trials[0].user_attrs["residuals"] == [1.0, 2.0, 3.0]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"loss": "arctan"}, "loss"), ({"scale": 0}, "scale"), ({"sigma": 0}, "sigma"),
        ({"sigma": [1, 2, 3]}, "sigma"), ({"sigma": {"b": 1}}, "sigma"),
        ({"sigma": "wide"}, "sigma"),
    ],
)  # fmt: skip
def test_a_wrong_declaration_is_refused_by_name(options, name):
    with pytest.raises((TypeError, ValueError), match=f"{name} must"):
        value({"a": [1.0, 2.0]}, **options)


@given(st.sampled_from([*RHO, "absolute"]), st.booleans(), st.integers(0, 999))
def test_the_least_squares_forms_have_the_losss_gradient(name, estimated, seed):
    loss = ABSOLUTE if name == "absolute" else declared_loss(name, 0.8)
    s = 1 + np.random.default_rng(seed).random(7 + 2 * estimated)
    loss = Likelihood(loss, np.array([3, 4])) if estimated else loss
    axes = np.eye(len(s))
    gradient = (loss(s + 1e-6 * axes) - loss(s - 1e-6 * axes)) / 2e-6
    r, jacobian = loss.as_squares(s, axes)
    np.testing.assert_allclose(2 * r @ jacobian, gradient, rtol=1e-2, atol=1e-5)
    if name != "absolute":
        np.testing.assert_allclose(2 * np.prod(loss.information(s), 0), gradient, atol=1e-5)


def median_trials(objective, goal):
    return np.median([trials_to(run(JanusSampler(seed=s), objective, 90), goal) for s in range(5)])


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_a_robust_loss_takes_no_more_trials_than_its_rewrite(loss):
    data = decay(3, 0.8) + 0.1 * NOISE[0] + SPIKES
    fit = least_squares(lambda x: decay(*x) - data, [3, 0.8], loss=loss, f_scale=0.2)

    def declared(trial):
        return set_residuals(trial, decay(*rates(trial)) - data, loss=loss, scale=0.2)

    def rewritten(trial):
        r = decay(*rates(trial)) - data
        return set_residuals(trial, np.sign(r) * declared_loss(loss, 0.2).terms(r) ** 0.5)

    goal = 2.002 * fit.cost
    assert median_trials(declared, goal) <= median_trials(rewritten, goal) < 90


DATA = np.array([decay(3, 0.8) + 0.02 * NOISE[0], 3 - decay(3, 0.8) + 0.5 * NOISE[1]])


def errors_and_sigmas(trial):
    gain, rate = rates(trial)
    sigmas = [trial.suggest_float(f"sigma_{name}", 1e-3, 100, log=True) for name in "ab"]
    return np.array([decay(gain, rate), gain - decay(gain, rate)]) - DATA, np.array(sigmas)


def likelihood(trial):
    r, sigmas = (dict(zip("ab", rows, strict=True)) for rows in errors_and_sigmas(trial))
    return set_residuals(trial, r, sigma=sigmas)


def test_a_likelihood_takes_no_more_trials_than_its_rewrite():
    def rewritten(trial):
        r, sigmas = errors_and_sigmas(trial)
        logs = np.sqrt(80 * np.log(sigmas).sum() + 2000)
        return set_residuals(trial, np.append(r / sigmas[:, None], logs)) - 2000

    goal = run(JanusSampler(seed=0), likelihood, 80).best_value + 0.5
    assert median_trials(likelihood, goal) <= min(median_trials(rewritten, goal), 30)


def test_a_likelihoods_errors_come_from_the_information_matrix():
    study = run(JanusSampler(seed=0), likelihood, 70)
    gain, rate, *sigmas = study.best_params.values()
    shape = decay(1, rate)
    slopes = [[shape, -gain * TIMES * shape], [1 - shape, gain * TIMES * shape]]
    jacobian = np.hstack(slopes / np.array(sigmas)[:, None, None])
    expected = [*np.linalg.inv(jacobian @ jacobian.T).diagonal() ** 0.5, *sigmas / np.sqrt(80)]
    assert list(estimate_uncertainty(study).stderr.values()) == pytest.approx(expected, rel=0.03)
    assert report(study).groups == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.01)


def test_maximising_half_the_log_likelihood_gives_the_same_trials():
    flipped = run(JanusSampler(seed=0), lambda t: -likelihood(t) / 2, 15, direction="maximize")
    assert params(flipped) == params(run(JanusSampler(seed=0), likelihood, 15))


def test_what_the_objective_adds_to_a_declared_loss_is_modelled():
    def objective(trial):
        x = trial.suggest_float("x", -5, 5)
        return set_residuals(trial, [x - 1, x - 1.2], loss="huber") + 2 * x**2

    study = run(JanusSampler(seed=0), objective, 25)
    assert study.best_params["x"] == pytest.approx(0.55, abs=1e-3)
    assert len(trials(study)) == 25
