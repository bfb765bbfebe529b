"""Runs of one task of a family, with studies of its siblings as sources."""

import functools

import numpy as np
import optuna

from benchmarks import ours
from benchmarks.problems.families import SIZES, directions, make_task
from benchmarks.runners.job import Progress
from benchmarks.runners.optuna_peers import OPTUNA_PEERS
from benchmarks.runners.schedules import drive
from benchmarks.runners.volumes import undominated_share

SOURCE_TRIALS = 100
WARM = "enqueue, then "


@functools.lru_cache(maxsize=128)
def _source(family, index, kind, seed):
    sampler = optuna.samplers.TPESampler if kind == "TPE" else optuna.samplers.RandomSampler
    study = optuna.create_study(
        directions=directions(family), sampler=sampler(seed=1000 + 10 * seed + index)
    )
    study.optimize(make_task(family, index, mirrored=kind == "far"), n_trials=SOURCE_TRIALS)
    if kind not in ("negated", "shuffled"):
        return study
    values = np.array([trial.values for trial in study.trials])
    values = -values if kind == "negated" else np.random.default_rng(seed).permutation(values)
    altered = optuna.create_study(directions=directions(family))
    altered.add_trials(
        optuna.create_trial(params=t.params, distributions=t.distributions, values=v.tolist())
        for t, v in zip(study.trials, values, strict=True)
    )
    return altered


def _sources(family, index, kind, seed):
    if kind == "none":
        return []
    siblings = [(index + step) % SIZES[family] for step in range(1, SIZES[family])]
    if kind == "single":
        siblings, kind = siblings[:1], "random"
    return [_source(family, sibling, kind, seed) for sibling in siblings]


def _study(job, family, sources):
    if job.is_ours:
        sampler = ours.warm_sampler(job, sources)
    else:
        sampler = OPTUNA_PEERS[job.solver.removeprefix(WARM)](seed=job.seed)
    study = optuna.create_study(directions=directions(family), sampler=sampler)
    for position, source in enumerate(sources if job.solver.startswith(WARM) else ()):
        front = sorted(source.best_trials, key=lambda trial: trial.values)
        along_the_front = front[position * (len(front) - 1) // max(len(sources) - 1, 1)]
        study.enqueue_trial(along_the_front.params, skip_if_exists=True)
    return study


def run(job, family, index, sources, box=None, schedule="serial"):
    """``sources`` is random, TPE, single, none, negated, shuffled or far."""
    task, studies = make_task(family, index), _sources(family, index, sources, job.seed)

    def objective(trial):
        values = task(trial)
        return values, np.squeeze(values)

    with Progress(job.budget) as progress:
        drive(_study(job, family, studies), objective, progress, schedule, job.seed)
    return progress.result(box and undominated_share(progress.scores, box))
