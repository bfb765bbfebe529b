"""One study shared by several Dask workers.

    python examples/many_workers.py [DATABASE_URL [DASK_SCHEDULER]]

Without arguments, it uses a temporary SQLite file and four local processes.
"""

import sys
import tempfile

import numpy as np
import optuna
from distributed import Client

from optuna_janus import JanusSampler, report, set_residuals

TIMES = np.linspace(0, 5, 40)
MEASURED = 2.0 * np.exp(-0.7 * TIMES) + 0.3


def objective(trial):
    gain = trial.suggest_float("gain", 0.1, 10, log=True)
    rate = trial.suggest_float("rate", 0.01, 10, log=True)
    residuals = gain * np.exp(-rate * TIMES) + trial.suggest_float("offset", -1, 1) - MEASURED
    set_residuals(trial, residuals)
    return float(residuals @ residuals)


def work(url, name, n_trials):
    """What each worker runs, with or without Dask. All may use the same seed."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.load_study(study_name=name, storage=url, sampler=JanusSampler(seed=0))
    study.optimize(objective, n_trials)


def main(url=None, scheduler=None):
    local = (
        {} if scheduler else {"n_workers": 4, "threads_per_worker": 1, "dashboard_address": None}
    )
    with tempfile.TemporaryDirectory() as folder, Client(scheduler, **local) as client:
        url = url or f"sqlite:///{folder}/study.db"
        study = optuna.create_study(storage=url)
        client.gather(
            [client.submit(work, url, study.study_name, 15, pure=False) for _ in range(4)]
        )
        print(report(study))


if __name__ == "__main__":
    main(*sys.argv[1:])
