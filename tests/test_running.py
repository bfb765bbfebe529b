"""Resuming, parallel asks, failures, constraints and reuse, for all three samplers."""

import json
import pickle
from pathlib import Path

import numpy as np
import optuna
import pytest

from optuna_janus import JanusSampler, report
from tests.problems import (
    KINDS,
    TRUTH,
    CrashError,
    all_differ,
    has_converged,
    make_sampler,
    make_study,
    objective_for,
    params,
    point,
    rugged,
    run,
    trials,
    trials_to,
    with_losses,
    with_residuals,
)

BUDGETS = {"janus": 40, "moo": 150, "meta": 50}
every_sampler = pytest.mark.parametrize("kind", KINDS)


def finished(kind, objective=None, n_trials=None, seed=0, **options):
    study = make_study(kind, seed, **options)
    study.optimize(objective or objective_for(kind), n_trials or BUDGETS[kind], catch=CrashError)
    return study


@pytest.mark.parametrize(
    ("kind", "objective", "n_trials"),
    [*((k, None, 45) for k in KINDS), ("janus", with_losses, 120), ("janus", rugged, 150)],
)
def test_a_new_sampler_on_every_trial_gives_the_uninterrupted_run(kind, objective, n_trials):
    study = make_study(kind)
    for _ in range(n_trials):
        study.sampler = pickle.loads(pickle.dumps(study.sampler))
        study.optimize(objective or objective_for(kind), 1)
    assert params(study) == params(finished(kind, objective, n_trials))


@every_sampler
def test_a_copy_in_another_storage_resumes_alike(kind, tmp_path):
    url, memory = f"sqlite:///{tmp_path}/copy.db", optuna.storages.InMemoryStorage()
    optuna.create_study(storage=url).optimize(lambda trial: 0, 3)  # shifts the trial ids
    finished(kind, n_trials=25, storage=memory, study_name="study")
    optuna.copy_study(from_study_name="study", from_storage=memory, to_storage=url)
    copy = optuna.load_study(study_name="study", storage=url, sampler=make_sampler(kind))
    copy.optimize(objective_for(kind), 8)
    assert params(copy) == params(finished(kind, n_trials=33))


@every_sampler
@pytest.mark.parametrize("name", ["format_1.log", "format_2.log"])
def test_a_stored_study_opens_whole_and_resumes(kind, name, tmp_path, recwarn):
    path = tmp_path / "studies.log"
    path.write_bytes((Path(__file__).parent / "data" / name).read_bytes())
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(path)))
    study = optuna.load_study(study_name=kind, storage=storage, sampler=make_sampler(kind))
    counts = {origin: count.trials for origin, count in report(study).origins.items()}
    assert sum(counts.values()) == 24
    assert "other" not in counts
    assert bool(report(study).sources) == (kind == "meta")
    study.optimize(objective_for(kind), BUDGETS[kind])
    assert has_converged(kind, study)
    assert not recwarn


@every_sampler
@pytest.mark.parametrize(
    ("note", "message"),
    [
        ({"v": 99, "origin": "teleport"}, "newer optuna-janus"),
        ("garbage", "damaged"),
        ({"v": 2, "origin": "step", "radius": "wide"}, "damaged"),
        ({"v": 1, "origin": ["step"], "turn": -1}, "damaged"),
    ],
)
def test_unreadable_notes_warn_once_and_their_trials_still_count(kind, note, message):
    study = make_study(kind)
    for trial in finished(kind, n_trials=12).trials:
        trial.system_attrs["janus"] = note
        study.add_trial(trial)
    with pytest.warns(UserWarning, match=message) as caught:
        study.optimize(objective_for(kind), BUDGETS[kind])
    assert len(caught) == 1
    assert has_converged(kind, study)


@every_sampler
def test_notes_are_small(kind):
    stored = [json.dumps(trial.system_attrs) for trial in trials(finished(kind))]
    assert max(map(len, stored)) < 300


@every_sampler
def test_the_global_generator_is_neither_read_nor_reseeded(kind):
    objective, n_trials = (rugged, 100) if kind == "janus" else (None, 30)
    runs = []
    for global_seed in (1, 2):
        np.random.seed(global_seed)  # noqa: NPY002
        runs.append(params(finished(kind, objective, n_trials)))
        assert np.random.random() == np.random.RandomState(global_seed).random()  # noqa: NPY002
    assert runs[0] == runs[1] != params(finished(kind, objective, n_trials, seed=1))


@every_sampler
def test_nothing_leaks_into_a_second_study(kind):
    first = finished(kind, n_trials=12, study_name="same name")
    second = optuna.create_study(
        sampler=first.sampler, directions=first.directions, study_name="same name"
    )
    second.optimize(objective_for(kind), 20)
    assert params(second) == params(finished(kind, n_trials=20))


def rounds(study, objective, workers, n_rounds, order=1):
    for _ in range(n_rounds):
        asked = [study.ask() for _ in range(workers)][::order]
        for trial, value in [(trial, objective(trial)) for trial in asked][::-1]:
            study.tell(trial, value)
    return study


@every_sampler
@pytest.mark.parametrize("order", [1, -1])
def test_large_batches_told_in_reverse_never_repeat_and_converge(kind, order):
    study = rounds(make_study(kind), objective_for(kind), 30, 8, order)
    assert all_differ(study)
    assert has_converged(kind, study)


def test_eight_workers_need_at_most_half_as_many_rounds():
    alone = trials_to(finished("janus"), 1e-8)
    together = trials_to(rounds(make_study("janus"), with_residuals, 8, 10), 1e-8)
    assert np.ceil(together / 8) <= alone / 2


@every_sampler
def test_threads_never_repeat_a_point(kind):
    study = make_study(kind)
    study.optimize(objective_for(kind), 300 if kind != "meta" else 100, n_jobs=16)
    assert all_differ(study)
    assert has_converged(kind, study)


@every_sampler
def test_pickled_copies_never_repeat_a_point(kind):
    storage = optuna.storages.InMemoryStorage()
    study = make_study(kind, storage=storage, study_name="shared")
    copies = [pickle.loads(pickle.dumps(study.sampler)) for _ in range(8)]
    workers = [optuna.load_study(study_name="shared", storage=storage, sampler=c) for c in copies]
    for _ in range(18):
        asked = [(worker, worker.ask()) for worker in workers]
        for worker, trial, value in [(w, t, objective_for(kind)(t)) for w, t in asked]:
            worker.tell(trial, value)
    assert all_differ(study)
    assert has_converged(kind, study)


@every_sampler
@pytest.mark.parametrize("n_before", [1, 2, 12, 16, 30])
def test_a_slow_process_does_not_repeat_what_a_faster_one_proposes(kind, n_before):
    storage = optuna.storages.InMemoryStorage()
    study = finished(kind, n_trials=n_before, storage=storage, study_name="shared")
    other = optuna.load_study(study_name="shared", storage=storage, sampler=make_sampler(kind))
    slow = other.ask()
    proposed = slow.relative_params  # proposed, but no parameter is stored yet
    study.optimize(objective_for(kind), 15)
    assert proposed not in params(study)


@every_sampler
@pytest.mark.parametrize("suggested", [True, False])
def test_nothing_waits_on_a_dead_trial(kind, suggested):
    study = finished(kind, n_trials=3)
    dead = study.ask()
    if suggested:
        point(dead)
    study.optimize(objective_for(kind), BUDGETS[kind])
    assert has_converged(kind, study)


@every_sampler
def test_a_region_that_always_fails_is_avoided(kind):
    def objective(trial):
        if point(trial)[0] > TRUTH[0] + 0.05:
            raise CrashError
        return objective_for(kind)(trial)

    study = finished(kind, objective, 200)
    assert has_converged(kind, study)
    assert np.mean([trial.values is None for trial in trials(study)[100:]]) < 0.25  # 0.31 at random


@every_sampler
@pytest.mark.parametrize("error", [CrashError, optuna.TrialPruned])
def test_random_crashes_are_forgiven(kind, error):
    rng = np.random.default_rng(1)

    def objective(trial):
        value = objective_for(kind)(trial)
        if rng.random() < 0.15:
            raise error
        return value

    assert has_converged(kind, finished(kind, objective, round(BUDGETS[kind] / 0.85)))


@pytest.mark.parametrize("kind", ["janus", "meta"])
def test_hyperband_sees_one_search(kind):
    def objective(trial):
        value = objective_for(kind)(trial)
        for step in range(9):
            trial.report(value + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    pruner = optuna.pruners.HyperbandPruner(min_resource=1, max_resource=9)
    study = finished(kind, objective, 80, pruner=pruner, study_name="hyperband")
    assert optuna.trial.TrialState.PRUNED in {trial.state for trial in trials(study)}
    assert has_converged(kind, study)


def in_ball(record):
    """The nearest point to TRUTH within a ball of radius 0.5."""

    def objective(trial):
        x = point(trial)
        trial.set_constraint("ball", float(x @ x - 0.25))
        if record:
            trial.set_user_attr("residuals", (x - TRUTH).tolist())
        return float((x - TRUTH) @ (x - TRUTH))

    return objective


@pytest.mark.parametrize(
    ("kind", "record", "n_trials", "tolerance"),
    [("janus", True, 35, 1e-5), ("janus", False, 120, 1e-3), ("meta", False, 70, 0.1)],
)
def test_the_feasible_optimum_on_the_boundary_is_reached(kind, record, n_trials, tolerance):
    optimum = (np.linalg.norm(TRUTH) - 0.5) ** 2
    found = finished(kind, in_ball(record), n_trials).best_value
    assert found == pytest.approx(optimum, abs=tolerance)


def test_an_interrupt_inside_the_sampler_loses_nothing(monkeypatch):
    study = run(JanusSampler(seed=0), with_residuals, 8)
    with monkeypatch.context() as patch:
        patch.setattr(np.linalg, "svd", lambda *_, **__: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            study.optimize(with_residuals, 1)
    study.optimize(with_residuals, 15)
    undisturbed = run(JanusSampler(seed=0), with_residuals, 9)
    assert params(study)[9] == params(undisturbed)[8]  # the step that the interrupt cut short
    assert study.best_value < 1e-10


def test_a_trial_may_be_reopened_by_another_program_to_record_its_result():
    ranges = {f"x{i}": optuna.distributions.FloatDistribution(-2, 2) for i in range(4)}
    study = optuna.create_study()
    for _ in range(12):
        study.sampler = JanusSampler(seed=0, x0={"x0": 1.0})
        number = study.ask(ranges).number
        study.sampler = JanusSampler(seed=0, x0={"x0": 1.0})
        trial = optuna.Trial(study, study.trials[number]._trial_id)
        study.tell(number, with_residuals(trial))
    assert params(study) == params(run(JanusSampler(seed=0, x0={"x0": 1.0}), with_residuals, 12))
