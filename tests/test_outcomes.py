"""Trials without a proper result: failures, penalties, pruned trials and dead workers."""

import sys

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optuna_janus import JanusSampler, MetaLearnTPESampler, report
from optuna_janus.study.penalties import Penalties
from optuna_janus.study.pruned import estimate_value
from tests.problems import (
    KINDS,
    TRUTH,
    CrashError,
    all_differ,
    least,
    loss_study,
    origins,
    params,
    point,
    run,
    source,
    trials,
    trials_to,
    value_only,
)

RANDOM = optuna.samplers.RandomSampler


def crashing(penalty=None, normal=(-1, -1, 0, 0), sign=1):
    """A little over half of the box fails, the middle included."""

    def loss(trial):
        if (point(trial) - TRUTH) @ normal > 0.2:
            if penalty is None:
                raise CrashError
            return sign * penalty
        return sign * value_only(trial)

    return loss


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("penalty", [1e10, 1e6, 999_999, sys.float_info.max, np.inf])
def test_a_penalty_gives_the_trials_that_raising_gives(kind, penalty):
    returned, raised = (loss_study(kind, crashing(p), 50) for p in (penalty, None))
    assert params(returned) == params(raised)


def test_a_penalty_is_recognised_when_maximising_and_reported():
    study = run(JanusSampler(seed=0), crashing(1e10, sign=-1), 120, direction="maximize")
    assert study.best_value > -1e-4
    assert "[-10000000000.0], which was taken for a penalty" in str(report(study))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([3.21987, 1e10, 0.51234], {1e10}),
        ([3.21987, 1e10, 1e8, 0.51234], {1e8, 1e10}),
        ([1e6], {1e6}),
        ([1e6, 1.3e6, 2.71828e6], set()),
        ([-0.91234, 0, -0.52345, 0, -0.71234], {0}),
        ([4, 0, 9, 100, 9, 100, 1], set()),
        ([3.21987, 2.71828e13, 0.51234], set()),
    ],
)
def test_what_counts_as_a_penalty(values, expected):
    penalties = Penalties()
    for index, value in enumerate(values):
        penalties.add(float(value), {"x": float(index)})
    assert penalties.constants == expected


def test_a_warm_start_leaves_a_region_that_now_fails():
    def objective(trial):
        if np.linalg.norm(point(trial) - TRUTH) < 1.6:
            raise CrashError
        return value_only(trial)

    samplers = (MetaLearnTPESampler(source_studies=[source(0.1)], seed=seed) for seed in range(5))
    studies = [run(sampler, objective, 60) for sampler in samplers]
    assert all(map(all_differ, studies))
    assert max(sum(trial.values is None for trial in trials(study)) for study in studies) < 25
    at_random = [run(RANDOM(seed), objective, 60).best_value for seed in range(5)]
    assert np.mean([study.best_value for study in studies]) < np.mean(at_random) / 2
    assert all(origins(study).count("startup") <= 10 for study in studies)


def learning(trial):
    value = value_only(trial)
    for step in range(4):
        trial.report(value * (1 + 1 / (step + 1)) + 2 / (step + 1), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return value


@pytest.mark.parametrize("seed", range(4))
def test_the_default_pruner_hardly_delays_the_search(seed):
    pruned, plain = (run(JanusSampler(seed=seed), f, 160) for f in (learning, value_only))
    assert "pruned" in report(pruned).states
    assert trials_to(pruned, 1e-6) <= 1.5 * trials_to(plain, 1e-6) < np.inf


def test_a_pruned_trials_value_is_estimated_from_curves_or_from_cases():
    curves = [({0: 2 * value + 1, 1: value}, value) for value in (1.0, 2.0, 4.0)]
    assert estimate_value({0: 11.0}, curves) == pytest.approx(5)
    assert estimate_value({0: 0.0}, curves) == 1
    assert estimate_value({7: 1.0}, curves) is None
    cases = [({0: 1.0, 1: 5.0, 2: 9.0}, 5.0)]
    assert estimate_value({0: 2.0, 1: 8.0}, cases) == pytest.approx(7)


def test_a_dead_trial_is_soon_forgotten():
    study = optuna.create_study(sampler=JanusSampler(seed=0))
    point(study.ask())
    study.optimize(value_only, 70)
    notes = [trial.system_attrs["janus"] for trial in trials(study)[8:]]
    assert any(note["origin"] == "probe" and "axis" not in note for note in notes)
    assert all(note.get("expected") for note in notes if note["origin"] == "step")


def test_a_trial_that_breaks_off_between_parameters_rules_nothing_out():
    def objective(trial):
        kind = trial.suggest_categorical("kind", ["good", "bad"])
        if trial.number == 6:
            raise CrashError
        return value_only(trial) + (kind == "bad")

    study = run(JanusSampler(seed=0, warn_independent_sampling=False), objective, 100)
    assert study.best_value < 1e-4


@settings(max_examples=25)
@given(
    st.sampled_from(KINDS),
    st.sampled_from(["raise", "prune", "penalty", "nan"]),
    st.lists(st.sampled_from([-1, 0, 1]), min_size=4, max_size=4).filter(any),
    st.integers(0, 99),
)
def test_however_a_region_fails_the_search_beats_random_search(kind, how, normal, seed):
    def loss(trial):
        try:
            return crashing(normal=normal)(trial)
        except CrashError:
            if how in ("raise", "prune"):
                raise (CrashError if how == "raise" else optuna.TrialPruned) from None
            return 1e9 if how == "penalty" else np.nan

    study = loss_study(kind, loss, 90, seed)
    assert all_differ(study)
    assert None not in origins(study)
    assert least(study) < np.median([least(run(RANDOM(k), loss, 90)) for k in range(3)])
