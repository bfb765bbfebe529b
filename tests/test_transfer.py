"""MetaLearnTPESampler."""

import numpy as np
import optuna
import pytest

from optuna_janus import MetaLearnTPESampler, report
from optuna_janus.samplers import warm_start
from tests.problems import TRUTH, errors, origins, params, point, run, source, trials, value_only

RANDOM = optuna.samplers.RandomSampler


def warm(sources, objective=value_only, n_trials=30, seed=0, directions=("minimize",), **options):
    sampler = MetaLearnTPESampler(source_studies=sources, seed=seed, **options)
    return run(sampler, objective, n_trials, directions=list(directions))


def cold_median(n_trials, objective=value_only):
    samplers = (optuna.samplers.TPESampler(seed=seed) for seed in range(5))
    return np.median([run(sampler, objective, n_trials).best_value for sampler in samplers])


def test_sources_pay_from_trial_0():
    studies = [warm([source(0.1), source(-0.1)], n_trials=15, seed=seed) for seed in range(5)]
    assert origins(studies[0])[:3] == ["opening"] * 3
    assert np.median([trials(study)[0].value for study in studies]) < cold_median(15)
    assert np.median([study.best_value for study in studies]) < cold_median(60)


def test_the_arguments_have_their_effects():
    assert origins(warm([source(0.1)], n_startup_trials=2)).index("transfer") == 2
    assert "opening" not in origins(warm([source(0.1)], n_startup_trials=0))
    assert origins(warm([], n_startup_trials=14)).index("tpe") == 14
    assert params(warm([source(0.1)], n_ei_candidates=3)) != params(warm([source(0.1)]))


def test_two_objectives():
    def both(trial, truth=TRUTH):
        x = point(trial)
        return float((x + truth) @ (x + truth)), -float((x - truth) @ (x - truth))

    directions = ["minimize", "maximize"]
    earlier = run(RANDOM(0), lambda trial: both(trial, TRUTH + 0.1), 80, directions=directions)
    study = warm([earlier], both, 40, directions=directions)
    excess = [
        np.sqrt(np.abs(t.values)).sum() - 2 * np.linalg.norm(TRUTH) for t in study.best_trials
    ]
    assert len(excess) > 15
    assert np.median(excess) < 0.1


def test_the_other_direction_transfers_alike():
    flipped = run(RANDOM(100), lambda t: -value_only(t, TRUTH + 0.1), 50, direction="maximize")
    assert params(warm([flipped])) == params(warm([source(0.1)]))


def test_a_misleading_source_loses_its_weight_and_does_no_harm():
    liar = run(RANDOM(0), lambda trial: -value_only(trial), 60, study_name="liar")
    weights = {s.name: s.weight for s in report(warm([liar, source(0.1)])).sources}
    assert weights["liar"] < 0.05 * weights["shifted by 0.1"]
    assert np.median(
        [warm([liar], n_trials=50, seed=s).best_value for s in range(5)]
    ) < cold_median(50)


def test_a_source_with_another_space_transfers_on_the_overlap():
    def earlier(trial):
        rate = np.log10(trial.suggest_float("rate", 1e-6, 10, log=True))
        kind = trial.suggest_categorical("kind", ["retired", "b", "a"])
        width = trial.suggest_categorical("width", [8, 16, 32, 64])
        return (
            (rate + 1) ** 2
            + 3 * (kind != "a")
            + abs(width - 32) / 8
            + 0.1 * trial.suggest_float("gone", 0, 1)
        )

    def target(trial):
        rate = np.log10(trial.suggest_float("rate", 0.001, 1))
        cost = {"a": 1, "b": 3, "novel": 0}[trial.suggest_categorical("kind", ["a", "novel", "b"])]
        width = trial.suggest_int("width", 20, 200)
        return (rate + 1) ** 2 + cost + abs(width - 32) / 8 + trial.suggest_float("extra", 0, 0.1)

    study = warm([run(RANDOM(0), earlier, 150)], target, 20)
    assert params(study)[0]["kind"] == "a"
    assert params(study)[0]["width"] < 50
    assert study.best_params["kind"] == "novel"
    assert report(study).sources[0].ignored == ["gone", "kind=retired"]


def test_choices_in_one_source_do_not_spoil_the_range_in_another():
    def objective(trial):
        return (trial.suggest_float("gamma", 0, 1) - 0.8) ** 2

    listed = run(
        RANDOM(0), lambda t: float(t.suggest_categorical("gamma", ["auto", 0.5]) == 0.5), 10
    )
    study = warm([run(RANDOM(0), objective, 40), listed], objective, 3)
    assert study.best_value < 0.01


def test_conditional_parameters_transfer():
    def objective(trial):
        if trial.suggest_categorical("model", ["tree", "net"]) == "tree":
            return 1 + (trial.suggest_int("depth", 1, 20) - 4) ** 2 / 50
        return (np.log10(trial.suggest_float("rate", 1e-6, 1, log=True)) + 4) ** 2

    study = warm([run(RANDOM(0), objective, 80)], objective, 3)
    assert study.best_params["model"] == "net"
    assert study.best_value < 0.05


@pytest.mark.parametrize(
    ("objective", "n_trials", "reason"),
    [
        (value_only, 0, "0 complete"),
        (value_only, 2, "2 complete"),
        (lambda trial: value_only(trial) * np.nan, 9, "0 complete"),
        (lambda trial: value_only(trial) * 0, 9, "same value"),
        (lambda trial: trial.suggest_float("other", 0, 1), 9, "shares no parameter"),
        (lambda trial: [value_only(trial)] * 2, 9, "2 objectives"),
    ],
)
def test_an_unusable_source_is_skipped_with_one_warning(objective, n_trials, reason):
    directions = ["minimize"] * (2 if "objectives" in reason else 1)
    useless = run(RANDOM(0), objective, n_trials, study_name="useless", directions=directions)
    with pytest.warns(UserWarning, match=f"'useless'.*{reason}") as caught:
        study = warm([useless], n_trials=40)
    assert len(caught) == 1
    assert reason in report(study).sources[0].skipped
    assert study.best_value < cold_median(40)


def test_three_related_sources_among_200_get_the_weight_and_each_is_fitted_once(monkeypatch):
    def unrelated(k):
        rng = np.random.default_rng(k)
        truth, mixing = rng.uniform(-2, 2, 4), rng.standard_normal((2, 4))
        return run(RANDOM(k), lambda t: float(np.sin(mixing @ (point(t) - truth)).sum()), 25)

    huge = run(RANDOM(1), lambda t: float(np.sum(errors(point(t)) ** 2)), 10_000, study_name="huge")
    sources = [*map(unrelated, range(197)), source(0.1), source(-0.1), huge]
    fits, fit_source = [], warm_start.fit_source
    monkeypatch.setattr(warm_start, "fit_source", lambda *a: fits.append(a) or fit_source(*a))
    ranked = sorted(report(warm(sources, n_trials=40)).sources, key=lambda s: -s.mean_weight)
    assert {s.name for s in ranked[:3]} == {"shifted by 0.1", "shifted by -0.1", "huge"}
    assert len(fits) == 200


def test_running_trials_spread_a_batch_out():
    study = warm([source(0.1)], n_trials=8)
    points = np.array([point(study.ask()) for _ in range(6)])
    gaps = np.linalg.norm(points[:, None] - points, axis=2) + np.eye(6)
    assert gaps.min() > 0.05


def test_first_trials_differ_although_the_sources_share_their_best():
    sampler = MetaLearnTPESampler(source_studies=[source(0.1), source(0.1)], seed=0)
    study = optuna.create_study(sampler=sampler)
    asked = [study.ask() for _ in range(4)]
    assert not any(trial.relative_params for trial in asked)  # all begin before the space is known
    assert len({tuple(point(trial)) for trial in asked}) == 4
