"""Random spaces, objectives, failures and orders of ask and tell."""

import zlib

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from optuna_janus import (
    JanusMooCmixSampler,
    JanusSampler,
    MetaLearnTPESampler,
    estimate_uncertainty,
    report,
)
from optuna_janus.study.space import Space
from tests.problems import params

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

distributions = st.sampled_from([
    FloatDistribution(-1, 1), FloatDistribution(0, 1e-10), FloatDistribution(1e9, 1e9 + 1),
    FloatDistribution(1e-8, 1, log=True), FloatDistribution(-1, 1, step=0.25),
    FloatDistribution(2, 2), IntDistribution(0, 1), IntDistribution(-6, 9, step=3),
    IntDistribution(1, 1000, log=True), CategoricalDistribution(["a", None, 2.5]),
    CategoricalDistribution([True, False]),
])  # fmt: skip
problems = st.fixed_dictionaries({
    "space": st.lists(distributions, min_size=1, max_size=5),
    "shape": st.sampled_from(["smooth", "flat", "steps", "noise", "explosive"]),
    "vector": st.sampled_from([None, "residuals", "component_losses"]),
    "scale": st.sampled_from([1.0, 1e-150, 1e150]),
    "failures": st.sampled_from([0, 0, 0.3]),
    "conditional": st.booleans(),
    "constrained": st.booleans(),
    "direction": st.sampled_from(["minimize", "maximize"]),
})  # fmt: skip
kinds = st.sampled_from(["janus", "janus", "host", "moo", "meta", "meta2"])


def suggest(trial, name, distribution):
    if isinstance(distribution, CategoricalDistribution):
        value = trial.suggest_categorical(name, distribution.choices)
        return distribution.choices.index(value) / 2
    method = trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
    low, high = distribution.low, distribution.high
    value = method(name, low, high, log=distribution.log, step=distribution.step)
    assert low <= value <= high
    assert trial.relative_params.get(name, value) == value  # Optuna replaces an illegal proposal
    return (value - low) / ((high - low) or 1)


def evaluate(trial, problem, n_objectives):
    """The values, or None for a failure; a function of the parameters alone."""
    x = np.zeros(len(problem["space"]))
    for i, distribution in enumerate(problem["space"]):
        if not (problem["conditional"] and i % 2 and x[i - 1] > 0.4):
            x[i] = suggest(trial, f"p{i}", distribution)
    rng = np.random.default_rng(zlib.crc32(x.tobytes()))
    r = {
        "smooth": np.sin(3 * x - 1), "flat": np.ones(2), "steps": np.floor(4 * x) - 1,
        "noise": rng.standard_normal(3), "explosive": np.exp(80 * x) - 9,
    }[problem["shape"]] * problem["scale"] ** 0.5  # fmt: skip
    if problem["vector"] and rng.random() >= problem["failures"]:
        trial.set_user_attr(
            problem["vector"], (r if problem["vector"] == "residuals" else r * r).tolist()
        )
    if problem["constrained"] and rng.random() >= problem["failures"]:
        trial.set_constraint("sum", float(x.mean() - 0.4))
    if rng.random() < problem["failures"]:
        return None if rng.random() < 0.7 else [np.inf] * n_objectives
    return [float(r @ r), float(x.sum())][:n_objectives]


def finish(study, trial, values):
    study.tell(trial, values, TrialState.FAIL if values is None else TrialState.COMPLETE)


def setup(kind, problem):
    """A factory of equal samplers, and the directions."""
    directions = [problem["direction"]] * (2 if kind in ("moo", "meta2") else 1)
    if kind == "moo":
        return lambda: JanusMooCmixSampler(
            seed=1, population_size=4, cmix_start_trial=3
        ), directions
    if kind in ("janus", "host"):
        return lambda: JanusSampler(seed=1, fuse_every=2 if kind == "host" else "auto"), directions
    source = optuna.create_study(directions=directions, sampler=optuna.samplers.RandomSampler(0))
    for _ in range(12):
        finish(source, trial := source.ask(), evaluate(trial, problem, len(directions)))
    return lambda: MetaLearnTPESampler(
        source_studies=[source], seed=1, n_startup_trials=4
    ), directions


@settings(max_examples=120)
@given(kinds, problems, st.integers(0, 1000))
def test_no_legal_study_raises_or_leaves_its_distributions(kind, problem, seed):
    factory, directions = setup(kind, problem)
    study = optuna.create_study(sampler=factory(), directions=directions)
    rng, running = np.random.default_rng(seed), []
    workers = rng.choice([1, 3, 9])
    for _ in range(60):
        running.append((trial := study.ask(), evaluate(trial, problem, len(directions))))
        while running and (len(running) >= workers or rng.random() < 0.2):
            finish(study, *running.pop(rng.integers(len(running))))
    assert sum(count.trials for count in report(study).origins.values()) == 60 - len(running)
    if len(directions) == 1:
        assert all(error > 0 for error in estimate_uncertainty(study).stderr.values())


@settings(max_examples=80)
@given(kinds, problems, st.sets(st.integers(1, 69), min_size=2, max_size=6))
def test_a_resumed_serial_run_equals_an_uninterrupted_one(kind, problem, stops):
    factory, directions = setup(kind, problem)
    runs = []
    for interruptions in ((), stops):
        study = optuna.create_study(sampler=factory(), directions=directions)
        for number in range(70):
            if number in interruptions:
                study.sampler = factory()
            finish(study, trial := study.ask(), evaluate(trial, problem, len(directions)))
        runs.append(params(study))
    assert runs[0] == runs[1]


@given(distributions, st.floats(-0.5, 1.5))
def test_the_codec_gives_legal_values_that_survive_a_round_trip(distribution, coordinate):
    space = Space({"p": distribution})
    decoded = space.params(np.full(len(space.names), coordinate))
    optuna.create_trial(params=decoded, distributions=space.distributions, value=0)  # validates
    again = space.params(space.locate(decoded)[0])
    assert again == decoded or again["p"] == pytest.approx(decoded["p"], rel=1e-13, abs=1e-26)
