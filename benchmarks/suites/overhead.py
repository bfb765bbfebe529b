"""CPU per trial on a trivial objective, and the other costs of running a sampler."""

from functools import partial

from benchmarks.harness.plan import Suite, Table
from benchmarks.runners import costs
from benchmarks.runners.costs import LOSSES, META, MOO, VALUES
from benchmarks.runners.job import OURS, Job

CMA = "CmaEsSampler"
PEER_OF = {LOSSES: CMA, VALUES: CMA, MOO: "NSGAIISampler", META: "TPESampler"}
JANUS = (LOSSES, VALUES)
QUICK = [(JANUS, 10, 1000), ([MOO], 10, 1000), ([META], 10, 100), (JANUS, 100, 500)]
IN_MEMORY = [*QUICK[:3], ([META], 10, 1000), (JANUS, 10, 5000), QUICK[3], (JANUS, 1000, 300)]
IN_SQLITE = [((*JANUS, MOO), 10, 300), ([META], 10, 100)]


def figures(cache):
    found = {}
    for samplers, d, trials in QUICK:
        for sampler in samplers:
            run = partial(costs.against_peer, sampler=sampler, peer=PEER_OF[sampler], d=d)
            (result,) = cache.results([(run, Job(OURS, 0, trials))])
            found[f"{PEER_OF[sampler]} / {sampler}, d = {d}"] = float(result["ratio"])
    return found


def tables(cache):
    return [
        Table("The peer's CPU per trial over ours", ["samplers", "ratio"], figures(cache).items())
    ]


def _timed(cache, sampler, d, trials, in_sqlite=False):
    if sampler == CMA and d >= 1000:  # its first trials already take most of a second each
        trials = 20
    run = partial(costs.per_trial, sampler=sampler, d=d, in_sqlite=in_sqlite)
    return cache.results([(run, Job(OURS if sampler in PEER_OF else sampler, 0, trials))])[0]


def _per_trial(cache):
    rows = []
    for storage, plans in (("memory", IN_MEMORY), ("SQLite", IN_SQLITE)):
        for samplers, d, trials in plans:
            for sampler in samplers:
                pair = sampler, PEER_OF[sampler]
                own, other = (_timed(cache, s, d, trials, storage == "SQLite") for s in pair)
                ms, its_ms = own["ms"].mean(), other["ms"].mean()
                rows.append([sampler, d, trials, storage, ms, pair[1], its_ms, ms / its_ms])
                rows[-1].append(float(own["resuming"]))
    header = ["sampler", "d", "trials", "storage", "ms", "peer", "its ms", "ratio", "resuming, s"]
    return Table("CPU per trial", header, rows)


def _long_studies(cache):
    rows = []
    for sampler in PEER_OF:
        run = _timed(cache, sampler, 10, 10_000)
        early, late = run["ms"][500:1500].mean(), run["ms"][-1000:].mean()
        rows.append([sampler, early, late, late / early, float(run["resuming"]), run["note_bytes"]])
    header = ["sampler", "ms near trial 1000", "ms near trial 10000", "ratio", "resuming, s"]
    return Table("Long studies, d=10", [*header, "largest note, bytes"], rows)


def _against_tpe(cache):
    its_ms = _timed(cache, "TPESampler", 10, 1000)["ms"].mean()
    means = {sampler: _timed(cache, sampler, 10, 1000)["ms"].mean() for sampler in (*JANUS, MOO)}
    rows = [[sampler, ms, its_ms, ms / its_ms] for sampler, ms in means.items()]
    header = ["sampler", "ms", "its ms on one objective", "ratio"]
    return Table("Against TPESampler, d = 10, 1,000 trials", header, rows)


def long_tables(cache):
    importing = Table("Import", ["seconds beyond Optuna's"], [[costs.import_seconds()]])
    return [_per_trial(cache), _against_tpe(cache), _long_studies(cache), importing]


SUITE = Suite(tables=tables, figures=figures, long_tables=long_tables)
