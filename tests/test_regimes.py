"""The objective changes in mid-study, or only seems to."""

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from optuna_janus import JanusSampler, estimate_uncertainty, report, set_residuals
from optuna_janus.data.archive import Archive
from optuna_janus.data.cube import Cube
from optuna_janus.data.note import Note
from optuna_janus.models.change import first_changed
from tests.problems import (
    KINDS,
    TRUTH,
    go_on,
    least,
    loss_study,
    make_sampler,
    make_study,
    origins,
    params,
    point,
    run,
    trials,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*Skipping source")
every_sampler = pytest.mark.parametrize("kind", KINDS)
TIMES = np.linspace(0, 5, 60)
DATA = 2 * np.exp(-0.8 * TIMES) + 0.3 + np.random.default_rng(0).normal(0, 0.02, 60)


def decay(times, gain, rate, level):
    return gain * np.exp(-rate * times) + level


def fitting(data, record=True, level=(-1, 2)):
    def objective(trial):
        gain, rate = trial.suggest_float("gain", 0, 9), trial.suggest_float("rate", 0.05, 4)
        r = decay(TIMES[: len(data)], gain, rate, trial.suggest_float("level", *level)) - data
        if record:
            set_residuals(trial, r)
        return float(r @ r)

    return objective


def bowl(shift=0.0, offset=0.0, limit=None):
    def loss(trial):
        x = point(trial)
        if limit is not None:
            trial.set_constraint("limit", float(x[0] - limit))
        return float((x - TRUTH - shift) @ (x - TRUTH - shift) + offset)

    return loss


@pytest.mark.parametrize("n_before", [18, 40, 77])
@pytest.mark.parametrize(
    ("before", "after"),
    [(DATA, 1.3 * DATA), (DATA, DATA + 0.01 * (TIMES > 4)), (DATA[:40], DATA), (DATA, 0.5 * DATA)],
    ids=["rescaled", "corrected", "appended", "lower"],
)
def test_the_search_the_report_and_the_errors_follow_revised_data(n_before, before, after):
    study = run(JanusSampler(seed=0), fitting(before), n_before)
    study.optimize(fitting(after), 3 * 4 + 2)
    assert n_before <= report(study).since <= n_before + 3 * 4
    study.optimize(fitting(after), 25)
    optimum, covariance = curve_fit(decay, TIMES, after, [2, 1, 0])
    summary, uncertainty = report(study), estimate_uncertainty(study)
    assert list(summary.best[0].params.values()) == pytest.approx(optimum, rel=1e-3)
    assert list(uncertainty.stderr.values()) == pytest.approx(covariance.diagonal() ** 0.5, rel=0.3)
    assert f"trials from {summary.since} on" in str(summary)
    assert f"trials from {summary.since} on" in str(uncertainty)


@every_sampler
@pytest.mark.parametrize("offset", [1.0, -1.0])
def test_bare_values_with_another_optimum(kind, offset):
    study = loss_study(kind, bowl(), 80)
    go_on(study, bowl(-0.6, offset), 90)
    summary = report(study)
    assert 80 <= summary.since < 100
    assert summary.best[0].values[0] == pytest.approx(offset, abs=0.05)


@every_sampler
@pytest.mark.parametrize("noise", ["additive", "shared", "grid"])
@pytest.mark.parametrize("seed", range(2))
def test_noise_is_no_change(kind, noise, seed):
    rng = np.random.default_rng(seed)

    def loss(trial):
        r = point(trial) - TRUTH + 0.1 * rng.standard_normal(1 if noise == "shared" else 4)
        if noise == "grid":
            return round(float(r @ r) * 5) / 37
        set_residuals(trial, r)
        return float(r @ r)

    study = loss_study(kind, loss, 150, seed)
    assert report(study).since == 0
    assert origins(study).count("check") <= 18


def test_two_noisy_repeats_that_agree_by_chance_prove_no_change():
    def changed(values):
        archive = Archive(Cube.continuous(1))
        for x, value in enumerate([3.0, 2.0, 0.389]):
            archive.append(np.array([x / 4]), [value])
        for k, value in enumerate(values):
            note = Note("check", anchor=3, since=3 + min(k, 3))
            archive.append(np.array([0.5]), [value], note=note)
        return first_changed(archive, len(archive) - 1)

    assert changed([0.388, 0.400, 0.394, 0.588, 0.581]) is None
    assert changed([0.388, 0.400, 0.394, 0.588, 0.581, 0.585]) == 6
    assert changed([0.389, 0.389, 0.389, 0.588, 0.588]) == 6


def test_checks_spare_a_search_that_is_gaining():
    assert "check" not in origins(run(JanusSampler(seed=0), fitting(DATA), 18))


def test_fixing_and_freeing_twice_does_as_well_as_a_fresh_study():
    study = optuna.create_study(sampler=JanusSampler(seed=0))
    for level in [(-1, 2), (0, 0), (-1, 2), (0.5, 0.5)]:
        study.optimize(fitting(DATA, level=level), 25)
    fresh = run(JanusSampler(seed=0), fitting(DATA, level=(0.5, 0.5)), 25)
    assert report(study).since == 75
    assert report(study).best[0].values[0] <= fresh.best_value * (1 + 1e-4)


@every_sampler
@pytest.mark.parametrize(("before", "after"), [(None, -0.3), (-0.3, None), (0.2, -0.3)])
def test_a_constraint_that_appears_vanishes_or_moves(kind, before, after):
    study = loss_study(kind, bowl(limit=before), 60)
    go_on(study, bowl(limit=after), 90)
    (best, *_), optimum = report(study).best, 0 if after is None else (TRUTH[0] - after) ** 2
    assert best.number >= 60
    assert optimum <= best.values[0] < optimum + 0.15


def test_a_condition_on_a_float_is_no_edit():
    def objective(trial):
        x = point(trial, 2)
        extra = trial.suggest_float("extra", 0, 1) - 0.7 if x[0] > 0.5 else 1
        return float((x - 1) @ (x - 1) + extra**2)

    study = run(make_sampler("janus"), objective, 100)
    assert report(study).since == 0
    assert study.best_value < 1e-6


EDITS = {
    "shift": lambda stage: {"shift": -0.3 * stage, "offset": stage},
    "constraint": lambda stage: {"limit": 0.0 if stage % 2 else None},
}


@settings(max_examples=25)
@given(
    st.sampled_from(KINDS),
    st.sampled_from(list(EDITS)),
    st.lists(st.integers(25, 45), min_size=2, max_size=3),
    st.integers(0, 99),
)
def test_any_series_of_edits_is_dated_and_resumes_alike(kind, edit, lengths, seed):
    runs = []
    for resumed in (False, True):
        study = make_study(kind, seed)
        for stage, length in enumerate(lengths):
            for part in (length // 2, length - length // 2):
                study.sampler = make_sampler(kind, seed) if resumed else study.sampler
                go_on(study, bowl(**EDITS[edit](stage)), part)
        runs.append(params(study))
    start, summary = sum(lengths[:-1]), report(study)
    assert runs[0] == runs[1]
    assert start <= summary.since <= start + 3 * 5
    assert summary.best[0].number >= start
    assert least(study, summary.since) <= trials(study)[summary.best[0].number].values[0]
