"""Orders in which trials start and finish. Each runs until its ``Progress`` stops it.

``objective(trial)`` returns what the study is told, a value or a ``TrialState``, and the score.
"""

import heapq

import numpy as np
from optuna.trial import TrialState

WORKERS = 8
DURATION_SPREAD = 0.5  # of the logarithm


def _start(study, objective):
    trial = study.ask()
    return trial, *objective(trial)


def _finish(study, progress, trial, told, score):
    if isinstance(told, TrialState):
        study.tell(trial, state=told)
    else:
        study.tell(trial, told)
    progress.add(score)


def _rounds(study, objective, progress, workers):
    while True:
        for started in [_start(study, objective) for _ in range(workers)]:
            _finish(study, progress, *started)


def _queue(study, objective, progress, rng):
    now, running = 0.0, []
    while True:
        while len(running) < WORKERS:
            end = now + rng.lognormal(sigma=DURATION_SPREAD)
            heapq.heappush(running, (end, _start(study, objective)))
        now, started = heapq.heappop(running)
        _finish(study, progress, *started)


def drive(study, objective, progress, schedule="serial", seed=0):
    if schedule == "queue":
        _queue(study, objective, progress, np.random.default_rng([seed, WORKERS]))
    else:
        _rounds(study, objective, progress, {"serial": 1, "rounds": WORKERS}[schedule])


def effort_of(schedule, budget):
    """The time, in trials' durations, by which each trial has finished."""
    trials = np.arange(1, budget + 1)
    times = {"serial": trials, "rounds": np.ceil(trials / WORKERS), "queue": trials / WORKERS}
    return times[schedule]
