"""What is evaluated is what the search reckons with: dependent ranges, fixed and absent
parameters, retries and x0."""

import pickle

import numpy as np
import optuna
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from optuna.storages import RetryHeartbeatStaleTrialCallback
from optuna.trial import TrialState

from optuna_janus import JanusSampler, report, set_residuals
from tests.problems import (
    KINDS,
    TRUTH,
    all_differ,
    least,
    loss_study,
    make_sampler,
    make_study,
    n_repeats,
    params,
    point,
    run,
    trials,
    value_only,
    with_residuals,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*Skipping source", "ignore::optuna.exceptions.ExperimentalWarning"
)
every_sampler = pytest.mark.parametrize("kind", KINDS)


def triangle(trial):
    """136 legal points; the best is 2, at (9, 9)."""
    rows = trial.suggest_int("rows", 1, 16)
    return (rows - 8) ** 2 + (trial.suggest_int("kept", 1, rows) - 10) ** 2


@every_sampler
def test_a_dependent_integer_range_is_searched_without_repeats(kind):
    study = loss_study(kind, triangle, 90)
    assert all_differ(study)
    assert least(study) == 2


@pytest.mark.parametrize(("kind", "tolerance"), [("janus", 1e-10), ("moo", 1e-3), ("meta", 3e-3)])
def test_shares_that_must_add_up_are_optimised(kind, tolerance):
    def loss(trial):
        left, shares = 1.0, []
        for i in range(3):
            shares.append(trial.suggest_float(f"share{i}", 0, max(left, 0)))
            left -= shares[-1]
        set_residuals(trial, r := np.array(shares) - [0.5, 0.1, 0.35])
        return float(r @ r)

    assert least(loss_study(kind, loss, 100)) < tolerance


def test_a_narrow_range_that_follows_another_parameter_over_decades():
    def objective(trial):
        mean = trial.suggest_float("mean", 1e-3, 1e3, log=True)
        peak = trial.suggest_float("peak", mean, 1.1 * mean)
        set_residuals(trial, r := np.array([np.log(mean / 0.02), 10 * (peak / mean - 1.03)]))
        return float(r @ r)

    assert run(JanusSampler(seed=0), objective, 20).best_value < 1e-12


@every_sampler
def test_a_range_that_is_narrowed_again_and_again(kind):
    study = make_study(kind)
    for low, high in [(-6, 6), (-3, 5), (-1, 5), (1.2, 4), (2.5, 3)]:

        def loss(trial, low=low, high=high):
            a, b = trial.suggest_float("a", low, high), trial.suggest_float("b", -5, 5)
            return [(a - 0.5) ** 2 + (a - b) ** 2] * len(study.directions)

        study.optimize(loss, 30)
    assert least(study, since=120) < 4.3
    assert report(study).since == 0


@every_sampler
@pytest.mark.parametrize("how", ["wrapped", "wrapped later", "enqueued"])
def test_fixed_parameters_leave_the_others_to_be_optimised(kind, how):
    def loss(trial):
        x = point(trial) - TRUTH
        return [float(x @ x)] * len(study.directions)

    study, start = make_study(kind), 0 if how == "wrapped" else 25
    study.optimize(loss, start)
    if how == "enqueued":
        for _ in range(70):
            study.enqueue_trial({"x0": -1.0})
    else:
        study.sampler = optuna.samplers.PartialFixedSampler({"x0": -1.0}, study.sampler)
    study.optimize(loss, 70)
    assert all_differ(study)
    assert least(study, since=start) - (TRUTH[0] + 1) ** 2 < (1e-6 if kind == "janus" else 0.1)


def test_a_partly_enqueued_trial_is_new_has_no_false_note_and_leaves_x0():
    study = optuna.create_study(sampler=JanusSampler(x0={"x0": 1.0, "x1": 1.0}, seed=0))
    study.enqueue_trial({"x1": -1.0})
    study.optimize(with_residuals, 2)
    assert params(study)[1] == {"x0": 1.0, "x1": 1.0, "x2": 0.0, "x3": 0.0}
    centre = study.best_params
    study.enqueue_trial({"x0": centre["x0"]})  # the axis that is due to be probed
    study.optimize(with_residuals, 1)
    moved = [name for name, value in params(study)[2].items() if value != centre[name]]
    assert moved == ["x1"]
    assert trials(study)[2].system_attrs["janus"]["axis"] == 2


@pytest.mark.parametrize("seed", range(4))
def test_the_number_of_layers_and_each_layer_are_optimised(seed):
    def objective(trial):
        layers = trial.suggest_int("layers", 1, 4)
        widths = np.array([trial.suggest_int(f"width{i}", 0, 500) for i in range(layers)])
        return float(
            np.sum((widths / 250 - [0.4, 1.6, 0.9, 0.2][:layers]) ** 2) + 0.2 * (4 - layers)
        )

    study = run(make_sampler("janus", seed), objective, 170)
    assert study.best_value < 0.01
    assert report(study).since == 0


@every_sampler
def test_a_retry_carries_no_note_of_the_trial_that_it_replaces(kind):
    study = loss_study(kind, value_only, 12)
    point(dead := study.ask())
    RetryHeartbeatStaleTrialCallback()(study, study.tell(dead, state=TrialState.FAIL))
    study.optimize(lambda trial: [value_only(trial)] * len(study.directions), 1)
    assert params(study)[-1] == params(study)[-2]
    assert trials(study)[-1].system_attrs["janus"] == {"v": 2, "trial": 13, "origin": "other"}


def test_a_note_is_disowned_if_a_wrapper_evaluates_another_point():
    class Rounding(JanusSampler):
        def sample_relative(self, *arguments):
            return {n: round(v, 1) for n, v in super().sample_relative(*arguments).items()}

    step = next(t for t in trials(run(Rounding(seed=0), with_residuals, 9)) if t.number > 6)
    assert "expected" not in step.system_attrs["janus"]


@pytest.mark.parametrize("mishap", ["interrupt", "kill", "pickle"])
def test_x0_survives_a_mishap_in_the_first_trial(mishap):
    x0 = {f"x{i}": 1.0 for i in range(4)}
    study = optuna.create_study(sampler=JanusSampler(x0=x0, seed=0))
    (first := study.ask()).suggest_float("x0", -2, 2)
    study.sampler = pickle.loads(pickle.dumps(study.sampler))
    if mishap == "interrupt":
        study.tell(first, state=TrialState.FAIL)
    elif mishap == "pickle":
        study.tell(first, with_residuals(first))
    study.optimize(with_residuals, 10)
    assert [t.params for t in study.get_trials(states=[TrialState.COMPLETE])].count(x0) == 1


@settings(max_examples=40)
@example("janus", ["free", "if odd"], 3, 62)
@given(
    st.sampled_from(KINDS),
    st.lists(
        st.sampled_from(["below", "above", "if odd", "if large", "free"]), min_size=1, max_size=2
    ),
    st.sampled_from([1, 3]),
    st.integers(0, 99),
)
def test_no_point_is_repeated_whatever_depends_on_what(kind, links, workers, seed):
    def loss(trial):
        a = total = trial.suggest_int("a", 1, 40)
        for i, link in enumerate(links):
            low, high = {"below": (0, a), "above": (a, 60)}.get(link, (0, 20))
            if not ((link == "if odd" and a % 2 == 0) or (link == "if large" and a < 15)):
                total += trial.suggest_int(f"b{i}", low, high)
        return [abs(total - 33.3) + 0.1 * a] * len(study.directions)

    study = make_study(kind, seed)
    for _ in range(60 // workers):
        for trial, value in [(t := study.ask(), loss(t)) for _ in range(workers)]:
            study.tell(trial, value)
    # A dependence shows only after it has struck twice.
    assert n_repeats(study) <= 2
    assert report(study).since == 0
