"""Processes that share a storage, one of which is killed in mid-trial.

The PostgreSQL cases run when JANUS_TEST_POSTGRES holds the URL of a database to write in.
"""

import multiprocessing
import os
import signal
import uuid

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from optuna_janus.cli import main
from tests.problems import KINDS, all_differ, has_converged, make_sampler, make_study, objective_for

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
EACH = {"janus": 25, "moo": 60, "meta": 20}
BEFORE_DYING = 3


@pytest.fixture(params=["journal", "postgres"])
def location(request, tmp_path):
    if request.param == "journal":
        return str(tmp_path / "study.log")
    return os.environ.get("JANUS_TEST_POSTGRES") or pytest.skip("no PostgreSQL server")


def connect(location):
    if "://" in location:
        return location
    return optuna.storages.JournalStorage(JournalFileBackend(location))


def work(kind, sampler, location, name, dies):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.load_study(study_name=name, storage=connect(location), sampler=sampler)
    study.optimize(objective_for(kind), BEFORE_DYING if dies else EACH[kind])
    if dies:
        objective_for(kind)(study.ask())
        os.kill(os.getpid(), signal.SIGKILL)


def assert_survived(kind, study):
    assert len(study.get_trials(states=[TrialState.COMPLETE])) == 3 * EACH[kind] + BEFORE_DYING
    assert len(study.get_trials(states=[TrialState.RUNNING])) == 1
    assert all_differ(study)
    assert has_converged(kind, study)


@pytest.mark.parametrize("kind", KINDS)
def test_processes(kind, location, capsys):
    study = make_study(kind, storage=connect(location), study_name=(name := str(uuid.uuid4())))
    workers = [
        multiprocessing.get_context("spawn").Process(
            target=work, args=(kind, make_sampler(kind), location, name, index == 0)
        )
        for index in range(4)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(300)
    assert [worker.exitcode for worker in workers] == [-signal.SIGKILL, 0, 0, 0]
    assert_survived(kind, study)
    main(["report", location, "--study-name", name])
    assert "1 running" in capsys.readouterr().out


@pytest.mark.parametrize("kind", KINDS)
def test_dask(kind, tmp_path):
    distributed = pytest.importorskip("distributed")
    location = os.environ.get("JANUS_TEST_POSTGRES") or str(tmp_path / "study.log")
    study = make_study(kind, storage=connect(location), study_name=(name := str(uuid.uuid4())))
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            n_workers=4, threads_per_worker=1, scheduler_kwargs={"allowed_failures": 0}, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        doomed, *others = [
            client.submit(
                work, kind, study.sampler, location, name, index == 0, workers=address, pure=False
            )
            for index, address in enumerate(client.nthreads())
        ]
        client.gather(others)
        assert isinstance(doomed.exception(timeout=60), distributed.KilledWorker)
    assert_survived(kind, study)
