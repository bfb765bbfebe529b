"""What each heuristic saves: our trials without it, over our trials with it.

Each tuned problem and seed is run four times, and each heuristic is off in one of the four, drawn
at random. So every run informs on all of them, and the others' effects average out.
"""

import dataclasses
import importlib
import zlib
from collections import defaultdict
from functools import partial

import numpy as np
from scipy.stats import norm

from benchmarks.harness.check import committed_targets
from benchmarks.harness.measure import CONFIDENCE, cost_of
from benchmarks.harness.plan import Selection, Suite, Table
from benchmarks.harness.results import load_side
from benchmarks.heuristics import HEURISTICS
from benchmarks.runners import ablations
from benchmarks.runners.job import OURS, Job

RUNS = 4
FIRST_SEED = 1000  # beyond those of the other suites


@dataclasses.dataclass(frozen=True)
class Block:
    """The runs of one problem and seed. ``off`` has, for each heuristic, the run without it."""

    work: str
    calls: list
    off: dict
    targets: list
    unit: str


def _heuristics_by_work():
    found = defaultdict(list)
    for module, heuristics in HEURISTICS.items():
        for constants, works in heuristics:
            for work in works:
                found[work].append(tuple((f"{module}.{k}", v) for k, v in constants.items()))
    return found


def _calls(case, job, off):
    constants = [sum((h for h, k in off.items() if k == run), ()) for run in range(RUNS)]
    return [(partial(ablations.run, inner=case.run, constants=own), job) for own in constants]


def blocks():
    for (suite, name, seeds, most_trials), heuristics in _heuristics_by_work().items():
        whole = importlib.import_module(f"benchmarks.suites.{suite}").SUITE
        (group,) = Selection((name,), tuned_only=True).of(whole)
        committed = committed_targets(suite)
        for case in group.cases:
            targets = committed[name, case.name]["targets"]
            for seed in range(FIRST_SEED, FIRST_SEED + seeds):
                job = Job(OURS, seed, min(case.budget, most_trials), min(targets))
                keys = {
                    h: zlib.crc32(repr((h, name, case.name, seed)).encode()) for h in heuristics
                }
                off = {h: np.random.default_rng(key).integers(RUNS) for h, key in keys.items()}
                yield Block(f"{suite}: {name}", _calls(case, job, off), off, targets, group.unit)


def effects(cache):
    """By heuristic and work, the logarithm of the ratio in each block."""
    planned, found = list(blocks()), defaultdict(lambda: defaultdict(list))
    cache.fill([call for block in planned for call in block.calls], "ablations")
    for block in planned:
        curves = load_side(cache, block.calls, block.unit).curves
        logs = np.log([cost_of(curve, block.targets) for curve in curves])
        for heuristic, run in block.off.items():
            found[heuristic][block.work].append(logs[run] - np.delete(logs, run).mean())
    return found


def tables(cache):
    rows = []
    for heuristic, by_work in effects(cache).items():
        logs = np.concatenate(list(by_work.values()))
        error = norm.ppf((1 + CONFIDENCE) / 2) * logs.std(ddof=1) / len(logs) ** 0.5
        mean, low, high = np.exp(logs.mean() + np.array([0, -error, error]))
        work = max(by_work, key=lambda work: np.mean(by_work[work]))
        rows.append([
            ", ".join(f"`{name} = {value}`" for name, value in heuristic),
            f"**{mean:.2f}** ({low:.2f} to {high:.2f})", len(logs),
            f"{np.exp(np.mean(by_work[work])):.2f}, {work}",
        ])  # fmt: skip
    header = ["switched off by", "ratio", "problems times seeds", "largest"]
    return [
        Table(f"Trials without it, over with it ({CONFIDENCE:.0%} interval)", header, sorted(rows))
    ]


SUITE = Suite(tables=tables)
