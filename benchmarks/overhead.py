"""CPU per trial on a trivial objective, and the other costs of running a sampler."""

import json
import subprocess
import sys
import tempfile
import time

import numpy as np
import optuna

from benchmarks.harness import OURS, suggest_vector

CMA, NSGA, TPE = "CmaEsSampler", "NSGAIISampler", "TPESampler"
LOSSES, VALUES = "ours, JanusSampler with losses", "ours, JanusSampler with values"
MOO, META = "ours, JanusMooCmixSampler", "ours, MetaLearnTPESampler"


def make_objective(solver, d, shift=0.0):
    box, optimum = (np.full(d, -5.0), np.full(d, 5.0)), np.linspace(-2, 2, d) + shift

    def objective(trial):
        x = suggest_vector(trial, *box)
        losses = (x - optimum) ** 2
        if solver == LOSSES:
            trial.set_user_attr("component_losses", losses.tolist())
        return (losses.sum(), x @ x) if solver in (NSGA, MOO) else losses.sum()

    return objective


def sampler_factory(solver, d):
    if not solver.startswith(OURS):
        return lambda: getattr(optuna.samplers, solver)(seed=0)
    import optuna_janus

    if solver == META:
        sources = [optuna.create_study(sampler=optuna.samplers.RandomSampler(k)) for k in range(7)]
        for k, source in enumerate(sources):
            source.optimize(make_objective(solver, d, shift=k / 7), 100)
        return lambda: optuna_janus.MetaLearnTPESampler(source_studies=sources, seed=0)
    kind = optuna_janus.JanusMooCmixSampler if solver == MOO else optuna_janus.JanusSampler
    return lambda: kind(seed=0)


def costs(solver, case, _):
    """Milliseconds per trial overall, in the 2nd fifth and the last tenth; resuming; note bytes."""
    d, n_trials, in_sqlite = case
    if solver == CMA and d >= 1000:  # its first trials already take most of a second each
        n_trials = 20
    factory, objective = sampler_factory(solver, d), make_objective(solver, d)
    directions = ["minimize"] * (2 if solver in (NSGA, MOO) else 1)
    optuna.create_study(sampler=factory(), directions=directions).optimize(
        make_objective(solver, 2), 150
    )  # lazy imports are not part of a trial
    with tempfile.TemporaryDirectory() as folder:
        storage = f"sqlite:///{folder}/study.db" if in_sqlite else None
        study = optuna.create_study(storage=storage, directions=directions)
        times = [time.process_time()]
        study.sampler = factory()
        for _ in range(n_trials):
            trial = study.ask()
            study.tell(trial, objective(trial))
            times.append(time.process_time())
        study.sampler = factory()
        study.optimize(objective, 1)
        resuming = time.process_time() - times[-1]
        notes = [trial.system_attrs.get("janus") for trial in study.get_trials(deepcopy=False)]
    each, tenth = 1000 * np.diff(times), n_trials // 10
    around_tenth, last = each[tenth // 2 : tenth * 3 // 2].mean(), each[-tenth:].mean()
    return each.mean(), around_tenth, last, resuming, max(len(json.dumps(note)) for note in notes)


def import_seconds():
    program = "import optuna, time; t = time.time(); import optuna_janus; print(time.time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3))


def main(bench):
    janus = (CMA, [LOSSES, VALUES])
    plans = [
        (*janus, (10, 1000, False)), (NSGA, [MOO], (10, 1000, False)),
        (TPE, [META], (10, 100, False)), (TPE, [META], (10, 1000, False)),
        (*janus, (10, 5000, False)), (*janus, (100, 500, False)), (*janus, (1000, 300, False)),
        (*janus, (10, 300, True)), (NSGA, [MOO], (10, 300, True)), (TPE, [META], (10, 100, True)),
    ]  # fmt: skip
    rows = []
    for peer, ours, case in plans[:3] if bench.quick else plans:
        results = bench.run(costs, [peer, *ours], [case], [0])
        for solver in () if bench.peers_only else ours:
            own, other = results[solver, case][0], results[peer, case][0]
            storage = "SQLite" if case[2] else "memory"
            rows.append([solver[6:], *case[:2], storage, own[0], peer, other[0], own[0] / other[0]])
            rows[-1].append(own[3])
    if bench.peers_only:
        return
    header = ["sampler", "d", "trials", "storage", "ms", "peer", "its ms", "ratio", "resuming, s"]
    bench.table("CPU per trial", header, rows)
    case = (10, 1000 if bench.quick else 10_000, False)
    results = bench.run(costs, [LOSSES, VALUES, MOO, META], [case], [0])
    rows = [
        [solver[6:], *r[0, 1:3], r[0, 2] / r[0, 1], *r[0, 3:]] for (solver, _), r in results.items()
    ]
    header = ["sampler", f"ms near trial {case[1] // 10}", f"ms near trial {case[1]}", "ratio"]
    bench.table("Long studies, d=10", [*header, "resuming, s", "largest note, bytes"], rows)
    bench.table("Import", ["seconds beyond Optuna's"], [[import_seconds()]])
