"""CPU and memory: what a sampler costs on a trivial objective, and what any run costs."""

import json
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import optuna

from benchmarks import ours
from benchmarks.problems.errors import Box
from benchmarks.runners.job import Job
from benchmarks.runners.optuna_peers import OPTUNA_PEERS

LOSSES, VALUES = "JanusSampler with losses", "JanusSampler with values"
MOO, META = "JanusMooCmixSampler", "MetaLearnTPESampler"
SEVERAL_OBJECTIVES = (MOO, "NSGAIISampler")


def _sphere(sampler, d, shift=0.0):
    box, optimum = Box.between(np.full(d, -5.0), np.full(d, 5.0)), np.linspace(-2, 2, d) + shift

    def objective(trial):
        x = box.suggest(trial)
        losses = (x - optimum) ** 2
        if sampler == LOSSES:
            ours.record_losses(trial, losses)
        return (losses.sum(), x @ x) if sampler in SEVERAL_OBJECTIVES else losses.sum()

    return objective


def _factory(sampler, d, seed):
    if sampler in OPTUNA_PEERS:
        return lambda: OPTUNA_PEERS[sampler](seed=seed)
    job = Job("ours", seed, 0)
    if sampler != META:
        return lambda: ours.sampler(job, 2 if sampler == MOO else 1)
    sources = [optuna.create_study(sampler=optuna.samplers.RandomSampler(k)) for k in range(7)]
    for k, source in enumerate(sources):
        source.optimize(_sphere(sampler, d, shift=k / 7), 100)
    return lambda: ours.warm_sampler(job, sources)


def per_trial(job, sampler, d, in_sqlite=False):
    """Milliseconds of each trial, the seconds to resume, and the bytes of the largest note."""
    factory, objective = _factory(sampler, d, job.seed), _sphere(sampler, d)
    directions = ["minimize"] * (2 if sampler in SEVERAL_OBJECTIVES else 1)
    warm_up = optuna.create_study(sampler=factory(), directions=directions)
    warm_up.optimize(_sphere(sampler, 2), 150)  # lazy imports are not part of a trial
    with tempfile.TemporaryDirectory() as folder:
        storage = f"sqlite:///{folder}/study.db" if in_sqlite else None
        study = optuna.create_study(storage=storage, directions=directions)
        times = [time.process_time()]
        study.sampler = factory()
        for _ in range(job.budget):
            trial = study.ask()
            study.tell(trial, objective(trial))
            times.append(time.process_time())
        study.sampler = factory()
        study.optimize(objective, 1)
        resuming = time.process_time() - times[-1]
        notes = [trial.system_attrs.get("janus") for trial in study.get_trials(deepcopy=False)]
    note_bytes = max(len(json.dumps(note)) for note in notes)
    return {"ms": 1000 * np.diff(times), "resuming": resuming, "note_bytes": note_bytes}


def against_peer(job, sampler, peer, d):
    """Both are timed in one run, so that their ratio depends little on the machine."""
    return {"ratio": per_trial(job, peer, d)["ms"].mean() / per_trial(job, sampler, d)["ms"].mean()}


def with_peak_memory(job, run):
    """The peak is the process's, so an earlier and larger run in it shows instead."""
    return run(job) | {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def import_seconds():
    program = "import optuna, time; t = time.time(); import optuna_janus; print(time.time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3))
