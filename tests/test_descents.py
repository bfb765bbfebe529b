"""What descents learn about the space, how they restart, and how they use several workers."""

import heapq
import itertools

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from optuna_janus import JanusSampler, report, set_residuals
from optuna_janus.models.stretch import Stretch
from optuna_janus.models.trust_region import bounded_step, quadratic_spectrum
from tests.problems import MIXING, TRUTH, errors, origins, params, point, run, trials, trials_to


def test_a_stretch_grows_until_the_bowl_is_round():
    rotation = np.linalg.qr(MIXING[:4])[0]
    hessian, stretch = rotation * [1, 10, 1e3, 1e5] @ rotation.T, Stretch(np.ones(4))
    for _ in range(200):
        inverse = stretch.undo(np.eye(4))
        stretch = stretch.rounder(np.zeros(4), inverse @ hessian @ inverse.T, 1.0)
    matrix = stretch(np.eye(4))
    assert matrix @ matrix.T == pytest.approx(hessian / np.linalg.det(hessian) ** 0.25, rel=1e-3)


@given(st.integers(0, 1000))
def test_a_step_in_an_ellipsoid_and_a_box_is_the_minimum(seed):
    rng = np.random.default_rng(seed)
    root, slope, mixing = rng.normal(size=(4, 4)), 5 * rng.normal(size=4), rng.normal(size=(4, 4))
    hessian, shape = root @ root.T + 0.1 * np.eye(4), (mixing @ mixing.T + np.eye(4)) / 5
    low, high = -rng.random(4), rng.random(4)

    def height(u):
        return slope @ u + u @ hessian @ u / 2

    step = bounded_step(quadratic_spectrum(slope, hessian), low, high, shape=shape)
    inside = {"type": "ineq", "fun": lambda u: 1 - np.sum((u @ shape) ** 2)}
    exact = minimize(height, np.zeros(4), bounds=np.transpose([low, high]), constraints=inside)
    assert np.linalg.norm(step @ shape) <= 1.03
    assert height(step) <= 0.99 * exact.fun


def median_trials(objective, goal, budget):
    studies = (run(JanusSampler(seed=seed), objective, budget) for seed in range(3))
    return np.median([trials_to(study, goal) for study in studies])


def test_steps_on_values_follow_an_oblique_valley():
    rotation = np.linalg.qr(MIXING[:4])[0]

    def objective(trial):
        z = (point(trial) - TRUTH) @ rotation
        return float(np.sum(np.abs(z) ** [2, 3, 4, 6]) ** 0.5)

    assert median_trials(objective, 1e-4, 160) < 160


def test_steps_find_each_parameter_s_own_scale():
    def objective(trial):
        x = point(trial, 8) - np.tile(TRUTH, 2)
        return set_residuals(trial, np.append(np.sinh(4 * x[:2]) / 50, x[2:] / 10 + x[0] * x[1]))

    assert median_trials(objective, 1e-8, 40) <= 30


def test_a_start_is_not_thrown_away_by_a_long_first_step():
    def objective(trial):
        x = point(trial, 2)
        return set_residuals(trial, np.append(np.sin(6 * (x - 1)), 0.3 * (x - 1)))

    study = run(JanusSampler(x0={"x0": 1.15, "x1": 0.85}, seed=0), objective, 12)
    assert study.best_value < 1e-6


def wells(trial):
    """Four wells, of which the middle of the space leads to a poor one."""
    x = point(trial, 4)
    return set_residuals(trial, [*(x[:2] ** 2 - 1.44), *(0.2 * (x[:2] + 1.2)), *np.sin(x[2:]), 0.3])


def test_restarts_reach_other_wells_and_are_dropped_once_they_cannot_lead():
    study = run(JanusSampler(x0=dict.fromkeys(["x0", "x1"], -1.0), seed=0), wells, 300)
    starts = [number for number, origin in enumerate(origins(study)) if origin == "restart"]
    assert len(report(study).optima) >= 3
    assert np.median(np.diff(starts)) < 16


def test_a_restart_steps_by_its_own_trials():
    def with_altered_past(shift):
        past = run(JanusSampler(seed=0), wells, 60)
        start = origins(past).index("restart")
        study = optuna.create_study(sampler=JanusSampler(seed=0))
        study.add_trials(past.trials[: start + 1])
        for trial in trials(study)[:5]:  # far trials, whose residuals change sign but not size
            trial.user_attrs["residuals"] = [shift * r for r in trial.user_attrs["residuals"]]
        study.optimize(wells, 7)
        assert origins(study)[-1] == "step"
        return trials(study)[-1].params

    assert with_altered_past(1) == with_altered_past(-1)


def finished_before_goal(seed, durations):
    """Eight workers; with equal durations, whole batches finish before the next are asked for."""
    study, clock, running = optuna.create_study(sampler=JanusSampler(seed=seed)), 0.0, []
    for finished in itertools.count():
        while len(running) < 8 and not (running and running[0][0] == clock):
            trial = study.ask()
            value = set_residuals(trial, errors(point(trial)))
            heapq.heappush(running, (clock + durations(), trial.number, value))
        clock, number, value = heapq.heappop(running)
        study.tell(number, value)
        if value < 1e-6 or finished > 300:
            return finished + 1
    raise AssertionError


def test_a_queue_does_as_well_as_batches_and_both_beat_one_worker():
    rng = np.random.default_rng(0)
    batches, queue = (
        np.mean([finished_before_goal(seed, durations) for seed in range(6)]) / 8
        for durations in (lambda: 1.0, lambda: rng.lognormal(0, 0.5))
    )
    assert queue <= 1.1 * batches
    assert batches < median_trials(lambda t: set_residuals(t, errors(point(t))), 1e-6, 40) / 2


def test_turns_on_bare_values_are_the_same_after_resuming():
    def rosenbrock(trial):
        x = point(trial, 3)
        return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))

    resumed = run(JanusSampler(seed=0), rosenbrock, 0)
    for _ in range(12):
        resumed.sampler = JanusSampler(seed=0)
        resumed.optimize(rosenbrock, 9)
    assert params(resumed) == params(run(JanusSampler(seed=0), rosenbrock, 108))
