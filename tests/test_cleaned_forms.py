"""Ordinary vectors and constraints give what their cleaned forms give."""

import numpy as np
import optuna
import pandas as pd
import pytest

from optuna_janus import JanusSampler, estimate_uncertainty, recommend, report, set_residuals
from optuna_janus.models.constraints import smooth_constraints
from tests.problems import TRUTH, errors, least, loss_study, params, point, run

MISFIT = 0.1 * np.cos(np.arange(9.0))
GAPS = np.isin(np.arange(12), [0, 5, 6])


def fit(spoil, **options):
    def objective(trial):
        r = errors(point(trial)) + MISFIT
        set_residuals(trial, spoil(r))
        return float(r @ r)

    return run(JanusSampler(seed=0), objective, 25, **options)


def with_gaps(r, filler=np.nan):
    padded = np.full(12, filler)
    padded[~GAPS] = r
    return padded


@pytest.mark.parametrize(
    "spoil",
    [
        with_gaps,
        lambda r: np.ma.masked_array(with_gaps(r, 7.0), GAPS),
        lambda r: pd.Series(with_gaps(r), dtype="Float64"),
        lambda r: [None if gap else e for gap, e in zip(GAPS, with_gaps(r), strict=True)],
    ],
    ids=["nan", "masked", "pandas", "none"],
)
def test_missing_observations(spoil, storage):
    gappy, clean = fit(spoil, storage=storage), fit(lambda r: r)
    assert params(gappy) == params(clean)
    assert estimate_uncertainty(gappy).stderr == estimate_uncertainty(clean).stderr
    positions = np.flatnonzero(~GAPS)
    shares = report(clean).dominant_components
    assert report(gappy).dominant_components == {positions[k]: s for k, s in shares.items()}


def test_complex_residuals_are_their_real_and_imaginary_parts():
    def halves(r):
        return np.append(r[:5], np.nan) + 1j * np.append(r[5:], [0, 0])

    assert params(fit(halves)) == params(fit(lambda r: np.append(r, 0)))


def test_the_sign_and_the_tolerance_of_an_equality_are_recovered():
    offsets = np.random.default_rng(0).normal(0, 0.1, (15, 3))
    h = np.append(0, offsets @ [1.0, -2.0, 0.5]) + 0.05
    pair = smooth_constraints((np.abs(h) - 0.01)[:, None], offsets) * (np.abs(h).max() - 0.01)
    np.testing.assert_allclose(np.sort(pair), np.sort([h - 0.01, -h - 0.01], 0).T, atol=1e-4)
    assert smooth_constraints((h + h * h)[:, None], offsets).shape == (16, 1)


def on_a_surface(h):
    def loss(trial):
        x = point(trial)
        trial.set_constraint("surface", float(abs(h(x))) - 0.01)
        return float((x - TRUTH) @ (x - TRUTH))

    return loss


@pytest.mark.parametrize(("kind", "tolerance"), [("janus", 1e-3), ("moo", 0.1), ("meta", 0.2)])
@pytest.mark.parametrize(
    ("h", "optimum"),
    [
        (lambda x: x.sum() + 1, (TRUTH.sum() + 0.99) ** 2 / 4),
        (lambda x: x @ x - 0.25, (np.linalg.norm(TRUTH) - 0.26**0.5) ** 2),
    ],
    ids=["plane", "sphere"],
)
def test_an_equality_written_with_abs_is_followed(kind, tolerance, h, optimum):
    found = [least(loss_study(kind, on_a_surface(h), 120, seed)) for seed in range(3)]
    assert np.median(found) < optimum + tolerance


@pytest.mark.parametrize("seed", range(3))
def test_a_solver_that_gives_up_cannot_win_by_its_missing_residuals(seed):
    times = np.linspace(0, 4, 30)
    measured = np.exp(-times) + np.random.default_rng(0).normal(0, 0.05, 30)

    def objective(trial):
        rate = trial.suggest_float("rate", 0, 5)
        modelled = np.where(times * (rate - 1.5) > 1, np.nan, np.exp(-rate * times))
        return set_residuals(trial, {"level": modelled - measured, "prior": [0.0]})

    with pytest.warns(UserWarning, match="end in NaN"):
        study = run(JanusSampler(seed=seed), objective, 40)
    assert study.best_params["rate"] == pytest.approx(1, abs=0.1)


def test_masked_data_may_end_in_gaps():
    study = optuna.create_study()
    study.optimize(lambda trial: set_residuals(trial, [1.0, 2.0, 3.0]), 1)
    assert set_residuals(study.ask(), 3 - np.ma.masked_invalid([1.0, np.nan, np.nan])) == 4


def scattered_nan(trial):
    """Above a rate of 2, the largest errors are missing, and the loss is the lowest of all."""
    rate = trial.suggest_float("rate", 0, 5)
    r = np.array([3.0, 0, 3, 0, 0, 0]) + 0.1 * (rate - 1) * np.array([0, 1, 0, 1, 1, 1])
    return set_residuals(trial, np.where((rate > 2) & (r == 3), np.nan, r))


@pytest.mark.parametrize("first", [0.5, 4.0])
def test_gaps_that_depend_on_the_parameters_cannot_win(first):
    study = optuna.create_study(sampler=JanusSampler(seed=0))
    for rate in (first, 1.5, 3.0):
        study.enqueue_trial({"rate": rate})
    with pytest.warns(UserWarning, match="NaN where earlier trials had numbers"):
        study.optimize(scattered_nan, 30)
    assert recommend(study)["rate"] == pytest.approx(1, abs=0.01)
    assert report(study).since == (first > 2)


def test_observations_that_are_struck_out_later_become_the_new_objective():
    def objective(trial):
        r = errors(point(trial)) + 5 * (np.arange(9) == 2)
        return set_residuals(trial, r * mask)

    mask, study = np.ones(9), optuna.create_study(sampler=JanusSampler(seed=0))
    study.optimize(objective, 30)
    mask[2] = np.nan
    with pytest.warns(UserWarning, match="mask them"):
        study.optimize(objective, 40)
    assert list(recommend(study).values()) == pytest.approx(TRUTH, abs=1e-3)


@pytest.mark.filterwarnings("ignore:The residuals")
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 2, 0)])
def test_gaps_of_parallel_first_trials_cannot_win(order):
    study = optuna.create_study(sampler=JanusSampler(seed=0))
    for rate in (4.0, 1.5, 3.0):
        study.enqueue_trial({"rate": rate})
    values = [scattered_nan(study.ask()) for _ in range(3)]
    for number in order:
        study.tell(number, values[number])
    study.optimize(scattered_nan, 30)
    assert recommend(study)["rate"] == pytest.approx(1, abs=0.01)


@pytest.mark.filterwarnings("ignore:The residuals")
@pytest.mark.parametrize("seed", range(3))
def test_a_solver_that_loses_points_now_and_then_cannot_win_in_a_check(seed):
    rng = np.random.default_rng(seed)

    def objective(trial):
        lost = (np.arange(9) % 4 == 1) & (trial.number > 0 and rng.random() < 0.2)
        return set_residuals(trial, np.where(lost, np.nan, errors(point(trial)) + MISFIT))

    study = run(JanusSampler(seed=seed), objective, 120)
    complete = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    assert not np.isnan([trial.user_attrs["residuals"] for trial in complete]).any()
