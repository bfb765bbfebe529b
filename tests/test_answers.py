"""Stopping, recommending, the optima, the status and the importances."""

import pickle

import numpy as np
import optuna
import pytest

from optuna_janus import (
    ImportanceEvaluator,
    JanusSampler,
    StopWhenConverged,
    estimate_uncertainty,
    recommend,
    report,
    set_residuals,
)
from optuna_janus.analysis.optima import Runs
from optuna_janus.data.archive import Archive
from optuna_janus.data.cube import Cube
from optuna_janus.data.note import Note, Origin
from tests.problems import (
    TRUTH,
    CrashError,
    errors,
    make_sampler,
    point,
    run,
    trials,
    value_only,
    with_residuals,
)

MISFIT = 0.1 * np.cos(np.arange(9.0) ** 2)


def with_misfit(trial):
    return set_residuals(trial, errors(point(trial)) + MISFIT)


def stopped(objective, callback, seed=0, **options):
    study = optuna.create_study(sampler=JanusSampler(seed=seed))
    study.optimize(objective, 2000, callbacks=[callback], **options)
    return study


@pytest.mark.parametrize("n_jobs", [1, 4])
@pytest.mark.parametrize(
    ("objective", "most"), [(with_residuals, 200), (with_misfit, 200), (value_only, 600)]
)
def test_a_study_stops_at_its_optimum(objective, most, n_jobs):
    study = stopped(objective, pickle.loads(pickle.dumps(StopWhenConverged())), n_jobs=n_jobs)
    assert len(trials(study)) < most * (1 + (n_jobs > 1))
    assert study.best_value <= 1.001 * run(JanusSampler(seed=0), objective, 150).best_value + 1e-8


def test_the_arguments_set_how_long_it_goes_on():
    studies = [stopped(with_misfit, StopWhenConverged(n_repeats=n)) for n in (0, 1, 4)]
    assert len(trials(studies[0])) < len(trials(studies[1])) < len(trials(studies[2]))
    assert [report(study).optima[0].found for study in studies] == [1, 2, 5]
    assert not estimate_uncertainty(studies[0]).flags
    loose, tight = (
        stopped(lambda t: value_only(t) ** 0.25 + 1, StopWhenConverged(tolerance, 0))
        for tolerance in (0.1, 1e-9)
    )
    assert len(trials(loose)) < len(trials(tight))
    assert tight.best_value < loose.best_value


@pytest.mark.parametrize("options", [{"tolerance": 0}, {"n_repeats": -1}, {"n_repeats": 1.5}])
def test_a_wrong_argument_is_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        StopWhenConverged(**options)


def test_a_callback_that_is_used_again_waits_for_revised_data_to_show():
    callback, truth = StopWhenConverged(n_repeats=0), TRUTH.copy()

    def objective(trial):
        return set_residuals(trial, errors(point(trial), truth) + MISFIT)

    length = len(trials(stopped(objective, callback)))
    study = optuna.create_study(sampler=JanusSampler(seed=0))
    study.optimize(objective, length - 1, callbacks=[callback])  # ends without being stopped
    truth += 0.001
    study.optimize(objective, 200, callbacks=[callback])
    assert report(study).since >= length - 1
    truth -= 0.001
    assert len(trials(stopped(objective, callback))) == length


def test_two_wells_are_listed_best_first():
    def objective(trial):
        x, y = point(trial, 2)
        return set_residuals(trial, [x * x - 1.44, y - 0.3, 0.2 * (x + 1.2), 0.3])

    summary = report(run(JanusSampler(seed=0), objective, 150))
    assert [optimum.params["x0"] for optimum in summary.optima] == pytest.approx(
        [-1.2, 1.18], abs=0.03
    )
    assert summary.optima[0].value == pytest.approx(0.09)
    assert min(optimum.found for optimum in summary.optima) > 1


def mostly_crashing(trial):
    if (value := value_only(trial)) and trial.number % 4:
        raise CrashError
    return value


@pytest.mark.parametrize(
    ("objective", "n_trials", "status"),
    [
        (with_misfit, 7, "searching"),
        (with_misfit, 40, "converged"),
        (lambda trial: min(value_only(trial), 0.123456), 20, "plateau"),
        (mostly_crashing, 40, "failing"),
    ],
)
def test_the_status(objective, n_trials, status):
    assert report(run(JanusSampler(seed=0), objective, n_trials)).status == status


def test_like_values_of_a_global_search_are_no_local_optimum():
    archive = Archive(Cube.continuous(1))
    for x, value, view in [(0.1, 1.0002, 1), (0.2, 1.0001, 1), (0.3, 1.0, 1), (0.9, 0.5, 2)]:
        archive.append(np.array([x]), [value], note=Note(Origin.TRANSFER, turn=1, view=view))
    assert not Runs(archive).catch_up().basins()


@pytest.mark.parametrize("objective", [with_misfit, value_only])
@pytest.mark.parametrize("n_trials", [3, 15, 60])
def test_without_noise_the_best_trial_is_recommended(objective, n_trials):
    study = run(JanusSampler(seed=0), objective, n_trials)
    assert recommend(study) == study.best_params


@pytest.mark.parametrize(("record", "n_trials"), [(True, 80), (False, 200)])
def test_under_noise_the_recommendation_halves_the_excess_loss(record, n_trials):
    excess = []
    for seed in range(5):
        rng = np.random.default_rng(seed)

        def objective(trial, rng=rng):
            r = errors(point(trial))
            return (
                set_residuals(trial, r + rng.normal(0, 0.2, 9))
                if record
                else r @ r + rng.normal(0, 0.3)
            )

        study = run(JanusSampler(seed=seed), objective, n_trials)
        chosen = np.array([list(p.values()) for p in (study.best_params, recommend(study))])
        excess.append([np.sum(errors(x) ** 2) for x in chosen])
    best, recommended = np.mean(excess, axis=0)
    assert recommended < best / 2


def test_trials_far_worse_than_the_best_do_not_bend_the_recommendation():
    times, rng, excess = np.linspace(0, 10, 200), np.random.default_rng(0), []

    def misses(gain, rate, level):
        return gain * np.exp(-rate * times) + level - 3 * np.exp(-0.6 * times) - 0.5

    def objective(trial):
        gain = trial.suggest_float("gain", 0.1, 30, log=True)
        rate = trial.suggest_float("rate", 0.03, 5, log=True)
        r = misses(gain, rate, trial.suggest_float("level", -2, 3))
        return set_residuals(trial, r + rng.normal(0, 0.2, len(r)))

    for seed in range(6):
        study = run(JanusSampler(seed=seed), objective, 100)  # with a restart
        excess.append(np.sum(misses(**recommend(study)) ** 2))
    assert np.median(excess) < 0.04  # the noise's own in one residual


def test_noisy_values_get_a_recommendation_that_is_feasible_and_within_dependent_ranges():
    rng = np.random.default_rng(0)

    def objective(trial):
        x = trial.suggest_float("x", 0, 2)
        y = trial.suggest_float("y", 0, x)
        trial.set_constraint("limit", x - 1)
        return (x - 1.5) ** 2 + (y - 0.5) ** 2 + rng.normal(0, 0.05)

    chosen = recommend(run(JanusSampler(seed=0), objective, 120))
    assert 0.9 < chosen["x"] <= 1
    assert chosen["y"] <= chosen["x"]
    assert (chosen["y"] - 0.5) ** 2 < 0.05  # the noise


def test_steps_on_bare_values_stay_wide_once_a_check_has_shown_noise():
    rng = np.random.default_rng(0)
    study = run(JanusSampler(seed=0), lambda t: value_only(t) + rng.normal(0, 0.3), 120)
    notes = [trial.system_attrs["janus"] for trial in trials(study)]
    later = notes[[note["origin"] for note in notes].index("check") + 1 :]
    assert np.median([note["radius"] for note in later if note["origin"] == "step"]) > 0.02


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("seed", [0, 4, 8, 11])
def test_importances_follow_the_effects(record, seed):
    def objective(trial):
        r = (point(trial) - TRUTH) * [0, 5, 1, 0]
        trial.suggest_categorical("idle", ["a", "b"])
        return set_residuals(trial, np.append(r, 0.1)) if record else float(r @ r)

    study = run(make_sampler("janus", seed), objective, 70)
    found = optuna.importance.get_param_importances(study, evaluator=ImportanceEvaluator())
    assert list(found)[:2] == ["x1", "x2"]
    assert max(found[name] for name in ("x0", "x3", "idle")) < 0.02


def test_importances_of_a_target_and_of_some_parameters():
    study = run(
        optuna.samplers.RandomSampler(0), lambda t: point(t, 3)[:2].tolist(), 30,
        directions=["minimize"] * 2,
    )  # fmt: skip
    found = ImportanceEvaluator().evaluate(study, ["x0", "x1"], target=lambda t: t.values[1])
    assert list(found) == ["x1", "x0"]
    with pytest.raises(ValueError, match="target="):
        ImportanceEvaluator().evaluate(study)
    with pytest.raises(ValueError, match="x9"):
        ImportanceEvaluator().evaluate(study, ["x9"], target=lambda t: t.values[1])


TIMES = np.linspace(0, 4, 30)
WIGGLE = np.random.default_rng(0).normal(0, 0.02, 30)


def decay(rate=0.9, highest=5.0):
    def objective(trial):
        gain, own = trial.suggest_float("gain", 1, 9), trial.suggest_float("rate", 0, highest)
        return set_residuals(
            trial, gain * np.exp(-own * TIMES) - 3 * np.exp(-rate * TIMES) - WIGGLE
        )

    return objective


@pytest.mark.parametrize("same_callback", [True, False])
@pytest.mark.parametrize(
    ("before", "after", "rate"),
    [
        (decay(), decay(0.5), 0.5),
        (decay(highest=0.5), decay(), 0.9),
        (decay(), decay(highest=0.5), 0.5),
    ],
    ids=["revised", "widened", "narrowed"],
)
def test_a_stopped_study_goes_on_after_a_change(before, after, rate, same_callback):
    study, stop = optuna.create_study(sampler=make_sampler("janus")), StopWhenConverged()
    study.optimize(before, 300, callbacks=[stop])
    study.optimize(after, 300, callbacks=[stop if same_callback else StopWhenConverged()])
    assert len(study.trials) < 300
    answers = recommend(study), report(study).best[0].params, estimate_uncertainty(study).params
    assert [answer["rate"] for answer in answers] == pytest.approx([rate] * 3, abs=0.02)


def test_nothing_is_recommended_while_nothing_is_feasible():
    def objective(trial):
        trial.set_constraint("never", 1.0)
        return decay()(trial)

    study = run(make_sampler("janus"), objective, 20)
    assert set(estimate_uncertainty(study).flags.values()) == {"no estimate"}
    with pytest.raises(ValueError, match="feasible"):
        recommend(study)


def test_the_errors_are_of_the_best_model_although_another_has_more_trials():
    def objective(trial):
        r = point(trial, 1) - WIGGLE
        if trial.suggest_categorical("model", ["common", "best"]) == "best":
            return set_residuals(trial, r)
        return set_residuals(trial, np.append(r, 1.0))

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for k, x in enumerate(np.linspace(-0.1, 0.1, 30)):
        study.enqueue_trial({"x0": x, "model": "common" if k % 3 else "best"})
    study.optimize(objective, 30)
    assert estimate_uncertainty(study).params["model"] == "best"


@pytest.mark.parametrize(("noise", "most"), [(0, 1e-20), (1e-4, 1e-4)])
def test_the_recommendation_is_as_fine_as_a_converged_search(noise, most):
    rng = np.random.default_rng(0)
    for seed in range(3):
        study = run(
            JanusSampler(seed=seed),
            lambda trial: np.sum((point(trial, 3) - TRUTH[:3]) ** 2) + noise * rng.normal(),
            70,
        )
        assert np.sum((list(recommend(study).values()) - TRUTH[:3]) ** 2) < most


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_recommended_where_trials_fail(record, seed):
    rng = np.random.default_rng(seed)

    def objective(trial):
        if (x := point(trial, 2))[0] > 0.5:
            raise CrashError
        r = x - [1.5, 0] + rng.normal(0, 0.05, 2)
        return set_residuals(trial, r) if record else r @ r

    assert recommend(run(JanusSampler(seed=seed), objective, 120))["x0"] <= 0.5


@pytest.mark.parametrize(("seed", "workers", "n_trials"), [(1, 1, 20), (5, 8, 40), (4, 8, 30)])
def test_curvature_that_passes_for_noise_is_no_convergence(seed, workers, n_trials):
    def growth(limit, rate, start):
        return limit / (1 + (limit / start - 1) * np.exp(-rate * np.arange(12)))

    measured = growth(10, 0.8, 0.3) + np.random.default_rng(0).normal(0, 0.15, 12)
    study, running = optuna.create_study(sampler=JanusSampler(seed=seed)), []
    for number in range(n_trials + workers - 1):
        if number < n_trials:
            running.append(trial := study.ask())
            trial.suggest_float("K", 1, 30)
            trial.suggest_float("r", 0.05, 3, log=True)
            trial.suggest_float("n0", 0.01, 2, log=True)
        if number >= workers - 1:
            trial = running.pop(0)
            study.tell(trial, set_residuals(trial, growth(*trial.params.values()) - measured))
    assert study.best_value > 1  # the optimum is 0.099
    assert report(study).status == "searching"
    assert not estimate_uncertainty(study).converged
