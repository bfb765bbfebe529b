"""From a group's runs to one result per problem."""

import zlib
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import measure
from benchmarks.harness.plan import Case


@dataclass(frozen=True)
class Side:
    """One solver's runs on one problem."""

    curves: np.ndarray  # (seeds, 2, trials): the best score so far, and the effort spent
    sampler_ms: float
    seconds: float

    def solved(self, level):
        return f"{measure.reached(self.curves[:, 0, -1], level).sum()}/{len(self.curves)}"


@dataclass(frozen=True)
class Result:
    case: Case
    ours: Side
    peers: dict[str, Side]
    comparisons: list[measure.Comparison]
    resampled: np.ndarray

    @property
    def least(self):
        return self.comparisons[0]


def load_side(cache, calls, unit):
    runs, curves = cache.results(calls), []
    for run in runs:
        trials = np.arange(1.0, len(run["best"]) + 1)
        curves.append([run["best"], trials if unit == "trials" else run["effort"]])
    sampler_ms = float(np.median([run["sampler_ms"] for run in runs]))  # the first run imports
    return Side(np.array(curves), sampler_ms, float(sum(run["seconds"] for run in runs)))


def measure_group(cache, group):
    ours = [case.our_calls(group.ours, group.seeds) for case in group.cases]
    peers = [{p: case.peer_calls(p, group.seeds_of(p)) for p in case.peers} for case in group.cases]
    every_side = [*(calls for by_peer in peers for calls in by_peer.values()), *ours]
    cache.fill([call for calls in every_side for call in calls], group.name)
    results = []
    for case, our_calls, peer_calls in zip(group.cases, ours, peers, strict=True):
        our_side = load_side(cache, our_calls, group.unit)
        sides = {peer: load_side(cache, calls, group.unit) for peer, calls in peer_calls.items()}
        contest = case.measure, our_side.curves, {peer: s.curves for peer, s in sides.items()}
        rng = np.random.default_rng(zlib.crc32(case.name.encode()))
        resampled = measure.resampled_speed_ups(*contest, rng)
        results.append(Result(case, our_side, sides, measure.compare(*contest), resampled))
    return results
