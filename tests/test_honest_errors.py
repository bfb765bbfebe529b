"""Standard errors cover the truth about as often as they claim, or there is no number."""

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from optuna_janus import (
    JanusSampler,
    estimate_uncertainty,
    plots,
    report,
    set_component_losses,
    set_residuals,
)
from optuna_janus.models.scatter import scatter_of
from tests.problems import origins, point, run

X = np.linspace(0, 1, 200)
BASIS = np.column_stack([np.ones(200), X, np.sin(5 * X)])
NOISE = np.random.default_rng(5).normal(0, 0.05, 200)
CLASSICAL = 0.05 * np.linalg.inv(BASIS.T @ BASIS).diagonal() ** 0.5
KINDS = {
    "independent": np.eye(200),
    "unequal": np.diag(np.exp(-6 * X)),
    "autocorrelated": toeplitz(0.8 ** np.arange(200)),
    "interleaved": np.kron(toeplitz(0.8 ** np.arange(100)), np.eye(2)),
    "both": toeplitz(0.8 ** np.arange(200)) * np.exp(-X - X[:, None]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_scatter_covers_the_truth_without_being_inflated(kind):
    rng, influence, basis = np.random.default_rng(0), np.linalg.pinv(BASIS), np.linalg.qr(BASIS)[0]
    noises = rng.multivariate_normal(np.zeros(200), KINDS[kind], 150)
    roots = [
        scatter_of(e - basis @ (e @ basis), basis, influence, [slice(0, 200)]).root for e in noises
    ]
    stderr = np.linalg.norm(roots, axis=2)
    exact = np.sqrt((influence @ KINDS[kind] @ influence.T).diagonal())
    assert np.mean(np.abs(noises @ influence.T) < 2 * stderr) > 0.9
    assert np.median(stderr, axis=0) == pytest.approx(exact, rel=0.3)


def fitted(record, n_trials=40):
    study = run(JanusSampler(seed=0), lambda t: record(t, BASIS @ (point(t, 3) - 0.5)), n_trials)
    return study, estimate_uncertainty(study)


def listed(errors):
    return np.array(list(errors.values()))


@pytest.mark.parametrize("as_losses", [False, True])
def test_autocorrelation_widens_the_errors_and_is_named(as_losses):
    def record(trial, r):
        r = r - lfilter([0.6], [1, -0.8], NOISE)
        (set_component_losses if as_losses else set_residuals)(trial, r * r if as_losses else r)
        return r @ r

    result = fitted(record, 60)[1]
    assert listed(result.stderr) == pytest.approx(3 * CLASSICAL, rel=0.35)
    assert listed(result.classical_stderr) == pytest.approx(CLASSICAL, rel=0.25)
    assert "autocorrelated" in str(result)


def test_a_known_sigma_counts_unless_the_residuals_refute_it():
    generous, tight = (
        fitted(lambda t, r, s=s: set_residuals(t, r - NOISE, sigma=s))[1] for s in (0.1, 0.01)
    )
    assert listed(generous.stderr) == pytest.approx(2 * CLASSICAL, rel=1e-3)
    assert listed(tight.stderr) == pytest.approx(CLASSICAL, rel=0.1)
    assert "times their sigma" in str(tight)


@pytest.mark.parametrize("named", [False, True])
def test_a_penalty_is_no_scatter(named):
    def record(trial, r):
        pull = 0.3 * (np.array(list(trial.params.values())) + 5)
        return set_residuals(
            trial, {"prior": pull, "data": r - NOISE} if named else np.append(r - NOISE, pull)
        )

    assert listed(fitted(record)[1].stderr) == pytest.approx(CLASSICAL, rel=0.2)


@pytest.mark.parametrize("n_losses", [3, 5, 40])
def test_losses_that_are_sums_give_no_errors_and_no_false_flag(n_losses):
    def record(trial, r):
        set_component_losses(
            trial, [part.sum() for part in np.array_split((r - NOISE) ** 2, n_losses)]
        )
        return np.sum((r - NOISE) ** 2)

    assert set(fitted(record, 80)[1].flags.values()) == {"no estimate"}


def test_single_squared_errors_keep_their_errors_in_a_long_study():
    def record(trial, r):
        set_component_losses(trial, (r - NOISE) ** 2)
        return np.sum((r - NOISE) ** 2)

    assert listed(fitted(record, 300)[1].stderr) == pytest.approx(CLASSICAL, rel=0.15)


def test_errors_that_the_model_could_absorb_whole_still_have_a_scatter():
    basis = np.linalg.qr(BASIS)[0]
    assert np.isfinite(scatter_of(basis[:, 1], basis, basis.T, [slice(0, 200)]).root).all()


@pytest.mark.parametrize("digits", [2, 3, 4])
def test_rounded_output_gets_its_errors(digits):
    result = fitted(lambda t, r: set_residuals(t, r.round(digits) - NOISE), 50)[1]
    assert listed(result.stderr) == pytest.approx(CLASSICAL, rel=0.15)


def test_a_crowd_of_trials_around_the_best_does_not_blur_the_errors_of_rounded_output():
    rng = np.random.default_rng(0)
    matrix = np.random.default_rng(1).standard_normal((60, 2)) @ [[1, 1], [0, 0.15]]
    data, study = 0.05 * rng.standard_normal(60), optuna.create_study()
    offsets = np.vstack([rng.normal(0, 0.3, (30, 2)), rng.normal(0, 0.04, (120, 2))])
    for x in np.linalg.lstsq(matrix, data, rcond=None)[0] + offsets:
        study.enqueue_trial({"x0": x[0], "x1": x[1]})
    study.optimize(lambda t: set_residuals(t, (matrix @ point(t, 2)).round(2) - data), 150)
    exact = data.std() * np.linalg.inv(matrix.T @ matrix).diagonal() ** 0.5
    assert listed(estimate_uncertainty(study).classical_stderr) == pytest.approx(exact, rel=0.03)


def test_twenty_parameters_get_their_errors():
    matrix = np.random.default_rng(0).standard_normal((200, 20)) * np.logspace(0, -1, 20)

    def objective(trial):
        return set_residuals(trial, np.tanh(matrix @ point(trial, 20) - 0.3 * matrix[:, 0]) - NOISE)

    study = run(JanusSampler(seed=0), objective, 140)
    assert not estimate_uncertainty(study).flags
    assert origins(study).count("measure") <= 42


def test_the_errors_of_fitted_observations_by_group_and_their_plot():
    study, result = fitted(
        lambda t, r: set_residuals(t, {"$a": (r - NOISE)[:50], "b": (r - NOISE)[50:]})
    )
    leverages = (np.linalg.qr(BASIS)[0] ** 2).sum(axis=1)
    expected = np.sqrt(study.best_value / 197 * leverages)
    np.testing.assert_allclose(
        np.concatenate(list(result.fitted_stderr.values())), expected, rtol=0.01
    )
    ax = plots.plot_residuals(study)
    assert [len(line.get_xdata()) for line in ax.lines[:2]] == [50, 150]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$a", "b"]
    assert "strongest of 200" in plots.plot_sensitivity(study).get_xlabel()
    plt.close("all")


@pytest.mark.parametrize("d", [1, 3])
def test_dominant_components_are_weighted(d):
    weights = np.array([1e-4, 1, 1, 1])

    def objective(trial):
        x = np.resize(point(trial, d), 3)
        set_residuals(trial, r := np.array([40 + x[0], 5 + x[1], x[2] - 1, x[2] + 1]))
        return float(weights @ r**2)

    named = list(report(run(JanusSampler(seed=0), objective, 40)).dominant_components)
    assert named[:1] == ([1] if d > 1 else [])  # one parameter cannot determine four weights
