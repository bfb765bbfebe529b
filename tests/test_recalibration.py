"""Earlier studies' vectors as the prior of JanusSampler's model."""

import functools

import numpy as np
import pytest

from optuna_janus import JanusSampler, load_source, report, set_component_losses, set_residuals
from tests.problems import origins, point, run, trials, trials_to

D = 8
MIXING = np.random.default_rng(0).standard_normal((30, D)) * np.logspace(0, -0.7, D)
OLD = np.linspace(-0.8, 0.9, D)
NEW = OLD + 0.15 * np.cos(np.arange(D))


def simulate(x):
    return MIXING @ x + 0.3 * np.sin(MIXING @ x)


def subject(truth, form=lambda r: r, d=D, box=(-2, 2), losses=False):
    def objective(trial):
        r = simulate(np.append(point(trial, d, *box), truth[d:])) - simulate(truth)
        if losses:
            set_component_losses(trial, r * r)
            return float(r @ r)
        return set_residuals(trial, form(r))

    return objective


@functools.cache
def earlier(name="old", **options):
    return run(JanusSampler(seed=0), subject(OLD, **options), 60, study_name=name)


def needed(sources, objective, goal=1e-4):
    return trials_to(run(JanusSampler(seed=1, source_studies=sources), objective, 50), goal)


def test_steps_begin_at_trial_1():
    study = run(JanusSampler(seed=1, source_studies=[earlier()]), subject(NEW), 6)
    assert origins(study)[:3] == ["opening", "step", "step"]
    assert study.best_value < 1e-4
    assert report(study).sources[0].weight > 0.9


def halves(*names):
    return lambda r: dict(zip(names, np.split(r, [22]), strict=True))


@pytest.mark.parametrize(
    ("source", "target", "most"),
    [
        ({"losses": True}, {"losses": True}, 10),
        ({"d": D - 1}, {}, 8),
        ({}, {"d": D - 1}, 7),
        ({"box": (-3, 1.5)}, {}, 7),
        (
            {"form": halves("a", "b")},
            {"form": lambda r: dict(reversed(halves("a", "new")(r).items()))},
            14,
        ),
    ],
    ids=["losses", "added", "dropped", "other ranges", "some groups"],
)
def test_sources_that_differ(source, target, most):
    assert needed([earlier(**source)], subject(NEW, **target)) <= most


@pytest.mark.parametrize("phase", range(4))
def test_the_signs_of_a_source_whose_losses_all_vanish_are_recovered(phase):
    objective = subject(OLD + 0.15 * np.cos(np.arange(D) + phase), losses=True)
    assert needed([earlier(losses=True)], objective) < D


def test_a_table_with_residuals_is_such_a_source(tmp_path):
    earlier().trials_dataframe().to_csv(tmp_path / "old.csv")
    for table in (earlier().trials_dataframe(), tmp_path / "old.csv"):
        assert needed([load_source(table, direction="minimize")], subject(NEW)) <= 6


def test_a_useless_source_loses_its_weight_and_costs_little():
    useless = earlier("useless", form=lambda r: r[::-1])
    study = run(JanusSampler(seed=1, source_studies=[useless, earlier()]), subject(NEW), 8)
    assert [source.weight for source in report(study).sources] == pytest.approx([0, 1], abs=0.1)
    cold = run(JanusSampler(seed=1, x0=useless.best_params), subject(NEW), 50)
    assert needed([useless], subject(NEW)) <= trials_to(cold, 1e-4) + 3


def test_a_study_whose_data_changed_learns_from_its_own_past():
    study = run(JanusSampler(seed=0), subject(OLD), 60)
    study.optimize(subject(NEW), 35)
    since = report(study).since
    checked = max(
        n for n, origin in enumerate(origins(study)) if origin == "check" and n < since + 4
    )
    assert min(trial.value for trial in trials(study)[since : checked + 8]) < 1e-4
