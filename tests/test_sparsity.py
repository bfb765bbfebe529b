"""Fits in which each entry depends on few parameters."""

import re

import numpy as np
import optuna
import pytest

from optuna_janus import JanusSampler, plots, set_component_losses, set_residuals
from optuna_janus.analysis.sensitivity import _first_pattern, sensitivity
from optuna_janus.models.noisy_sparsity import pursue
from optuna_janus.models.sparsity import Pattern
from optuna_janus.search.descent.progress import Batches
from optuna_janus.study.history import History
from tests.problems import origins, params, point, run, trials

TRUTH = 0.4 * np.cos(np.arange(60.0))


def test_group_tests_never_rule_out_a_true_dependence():
    rng = np.random.default_rng(0)
    matrix = (rng.random((80, 60)) < 0.04) * rng.standard_normal((80, 60))
    pattern = Pattern(80, np.arange(60))
    while not pattern.is_measured:
        offset = np.bincount(group := pattern.group(rng), rng.random(len(group)) + 1, 60)
        pattern.observe(offset, np.ones(80), 1 + matrix @ offset)
    assert pattern.seems_sparse
    assert pattern.n_probes < 35
    assert pattern.possible[matrix != 0].all()


def test_the_sizes_of_the_changes_single_out_the_true_dependences():
    rng = np.random.default_rng(0)
    matrix = sum(np.roll(np.diag(rng.uniform(1, 3, 100)), k, axis=1) for k in (-1, 0, 1))
    pattern = Pattern(100, np.arange(100))
    while not pattern.is_measured:
        offset = np.bincount(group := pattern.group(rng), rng.random(len(group)) + 1, 100)
        pattern.observe(offset, np.ones(100), 1 + matrix @ offset)
    assert (pattern.likely == (matrix != 0)).all(axis=1).mean() > 0.7
    assert pattern.likely[matrix != 0].mean() > 0.99
    assert pattern.possible.sum() > 2 * pattern.likely.sum()
    assert (pattern.weights()[matrix != 0] > 0).all()


def test_a_later_probe_of_a_group_drops_and_adds_dependences():
    pattern = Pattern(2, np.arange(3))
    pattern.refine(np.array([1, 1, 0]), np.ones(2), np.array([1, 2]))
    assert pattern.possible.tolist() == [[False, False, True], [True, True, True]]
    pattern.refine(np.array([0, 1, 0]), np.ones(2), np.array([2, 1]))
    assert pattern.possible.tolist() == [[False, True, True], [True, False, True]]


@pytest.mark.parametrize("seed", range(3))
def test_probes_of_small_losses_are_short_enough_to_keep_the_signs(seed):
    def objective(trial):
        r = chain(point(trial, 60)) - chain(TRUTH / 30)
        set_component_losses(trial, r * r)
        return float(r @ r)

    study = run(JanusSampler(x0={"x0": 0}, seed=seed), objective, 45)
    assert study.best_value < 1e-5 * trials(study)[0].value


def chain(x):
    return np.sin(x) + 0.5 * np.roll(x, 1) + 0.3 * x * np.roll(x, -1)


VARIANTS = {
    "signed": lambda x: chain(x),
    "a dense residual": lambda x: np.append(chain(x), x.mean()),
    "a shared parameter": lambda x: np.append(chain(x) + 0.5 * x[0], x[0]),
    "waking up": lambda x: chain(x) + 3 * np.maximum(np.roll(x, 7) - 0.2, 0) ** 2,
}


@pytest.mark.parametrize(
    ("variant", "mode", "most"),
    [
        *((v, "signed", 120 if v == "waking up" else 50) for v in VARIANTS),
        ("signed", "losses", 80),
        ("signed", "crashes", 60),
    ],
)
def test_sixty_sparse_parameters_need_few_trials(variant, mode, most):
    model = VARIANTS[variant]

    def objective(trial):
        r = model(point(trial, 60)) - model(TRUTH)
        if mode == "crashes" and trial.number % 8 == 5:
            raise optuna.TrialPruned
        set_component_losses(trial, r * r) if mode == "losses" else set_residuals(trial, r)
        return float(r @ r)

    study = run(JanusSampler(x0={"x0": 0}, seed=0), objective, most)
    assert study.best_value < 1e-5 * trials(study)[0].value


def test_forward_selection_finds_the_terms_under_noise():
    rng = np.random.default_rng(0)
    matrix = np.eye(60) + 0.5 * np.eye(60, k=7)
    offsets = rng.standard_normal((24, 60))
    supports = pursue(offsets, offsets @ matrix.T + rng.normal(0, 0.03, (24, 60)))[0]
    assert supports[matrix != 0].all()
    assert supports.mean() < 0.07


@pytest.mark.parametrize("crashes", [0, 0.15])
def test_noise_does_not_hide_the_pattern(crashes):
    rng, true_losses = np.random.default_rng(0), []

    def objective(trial):
        r = chain(point(trial, 60)) - chain(TRUTH)
        if trial.number > 4 and rng.random() < crashes:
            raise optuna.TrialPruned
        true_losses.append(r @ r)
        return set_residuals(trial, r + rng.normal(0, 0.001, 60))

    run(JanusSampler(x0={"x0": 0}, seed=0), objective, 55 + round(100 * crashes))
    assert min(true_losses) < 1e-3 * true_losses[0]


def test_a_dense_fit_takes_one_probe_per_parameter():
    matrix = np.random.default_rng(0).standard_normal((40, 20))
    study = run(
        JanusSampler(x0={"x0": 0}, seed=0),
        lambda trial: set_residuals(trial, np.tanh(matrix @ (point(trial, 20) - TRUTH[:20]) / 4)),
        23,
    )
    assert origins(study).index("step") == 21


def test_roundings_of_the_held_parameters_are_no_dependence():
    def objective(trial):
        x = point(trial, 60, -7.3, 11.9)
        return set_residuals(trial, 1e4 * np.diff(x, 2, prepend=0, append=0) + 1e-3 * np.cos(x))

    start = {f"x{i}": 1e-7 * np.sin(i) for i in range(60)}
    assert "step" in origins(run(JanusSampler(x0=start, seed=0), objective, 40))


def test_group_probes_that_fail_become_shorter():
    def objective(trial):
        if np.abs((x := point(trial, 60)) - TRUTH).max() > 0.08 * (trial.number < 4) + 0.082:
            raise optuna.TrialPruned
        return set_residuals(trial, chain(x) - chain(TRUTH))

    start = {f"x{i}": x + 0.08 * (-1) ** i for i, x in enumerate(TRUTH)}
    assert "step" in origins(run(JanusSampler(x0=start, seed=0), objective, 70))


def test_the_plot_shows_the_pattern_with_fewer_trials_than_parameters():
    study = run(
        JanusSampler(x0={f"x{i}": x + 0.05 for i, x in enumerate(TRUTH)}, seed=0),
        lambda trial: set_residuals(trial, chain(point(trial, 60)) - chain(TRUTH)),
        45,
    )
    shown = plots.plot_sensitivity(study).images[0].get_array().T
    slopes = np.array([chain(TRUTH + 1e-6 * e) - chain(TRUTH) for e in np.eye(60)]).T * 4 / 1e-6
    assert shown.mask.mean() > 0.8
    assert shown.filled(0) == pytest.approx(slopes, abs=0.25)


def test_a_large_pattern_is_renewed_by_batches_of_probes_also_after_resuming(monkeypatch):
    monkeypatch.setattr("optuna_janus.models.sparsity.LARGE_KERNELS", 1e4)
    rng = np.random.default_rng(0)
    weights = (rng.random((30, 1, 120)) < 0.1) * rng.standard_normal((30, 3, 120)) / 4
    target = np.tanh(weights @ rng.uniform(-1, 1, 120))

    def distances(trial):
        losses = np.linalg.norm(np.tanh(weights @ point(trial, 120)) - target, axis=1)
        set_component_losses(trial, losses)
        return losses.mean()

    whole = run(JanusSampler(x0={"x0": 0}, seed=0), distances, 115)
    letters = "".join(origin[0] for origin in origins(whole))
    batch = re.search("sp{10,20}s", letters)
    assert batch
    assert whole.best_value < 0.4 * trials(whole)[0].value
    resumed = run(JanusSampler(x0={"x0": 0}, seed=0), distances, batch.start() + 5)
    resumed.sampler = JanusSampler(x0={"x0": 0}, seed=0)
    resumed.optimize(distances, 115 - len(resumed.trials))
    assert params(resumed) == params(whole)


MIXING = (np.random.default_rng(0).random((80, 60)) < 0.1) * np.cos(np.arange(4800)).reshape(80, 60)


def mixed(x):
    return np.tanh(MIXING @ x)


@pytest.mark.parametrize("most_slopes", [300_000, 0])
@pytest.mark.parametrize("decimals", [2, 3])
def test_rounded_output_hides_no_dependence(decimals, most_slopes, monkeypatch):
    monkeypatch.setattr("optuna_janus.search.descent.opening.MOST_SLOPES", most_slopes)

    def objective(trial):
        return set_residuals(trial, mixed(point(trial, 60)).round(decimals) - mixed(TRUTH))

    study = run(JanusSampler(x0={"x0": 0}, seed=0), objective, 100)
    assert study.best_value < 3 * 80 * 100.0**-decimals / 12  # three times the rounding's own


def test_workers_that_ask_at_once_find_the_pattern_without_a_warning(recwarn):
    study = optuna.create_study(sampler=JanusSampler(x0={"x0": 0}, seed=0))
    for _ in range(15):
        for trial in [study.ask() for _ in range(4)][::-1]:  # the first ones have no points yet
            study.tell(trial, set_residuals(trial, chain(point(trial, 60)) - chain(TRUTH)))
    assert study.best_value < 1e-2 * trials(study)[0].value
    assert not [w for w in recwarn if "x0 names" in str(w.message)]


def test_an_outage_ends_a_batch():
    batches = Batches()
    batches.observe_step(False, 10)
    batches.observe_step(True, 10)
    for _ in range(20):
        assert batches.left
        batches.observe_probe(is_modelled=False)
    assert not batches.left


@pytest.mark.parametrize("seed", [0, 2])
def test_the_slopes_of_a_dense_entry_are_measured_too(seed, monkeypatch):
    monkeypatch.setattr("optuna_janus.models.sparsity.LARGE_KERNELS", 1e4)

    def objective(trial):
        x = point(trial, 60)
        return set_residuals(trial, np.append(mixed(x) - mixed(TRUTH), (x - TRUTH).sum()))

    study = run(JanusSampler(x0={"x0": 0}, seed=seed), objective, 150)
    slopes = sensitivity(History.of(study).archive).slopes
    assert np.isnan(slopes).mean() > 0.6
    assert slopes[-1] == pytest.approx(4, rel=0.05)


def test_a_flicker_in_the_last_bit_is_not_taken_for_rounded_output():
    def objective(trial):
        r = chain(point(trial, 60)) - chain(TRUTH)
        return set_residuals(trial, np.nextafter(r, np.inf) if trial.number % 2 else r)

    study = run(JanusSampler(x0={"x0": 0}, seed=0), objective, 50)
    assert not _first_pattern(History.of(study).archive).is_noisy
