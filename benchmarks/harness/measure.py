"""The speed-up: a peer's cost of reaching fixed targets, over our cost of reaching the same.

A run is a falling curve of its best score so far, and the effort spent up to each entry. A target
that a curve misses costs twice its whole effort. Means of costs and of speed-ups are geometric.
"""

from dataclasses import dataclass

import numpy as np

MISS_FACTOR = 2
ROUNDING = 1e-12  # means of equal scores over different numbers of seeds must tie
RESAMPLES = 200
CONFIDENCE = 0.9


def geometric_mean(values, axis=None):
    return np.exp(np.mean(np.log(values), axis=axis))


def reached(best, target):
    return best <= target + ROUNDING * abs(target)


def cost_of(curve, targets):
    """The mean effort at which ``curve``, the two rows best and effort, reaches each target."""
    best, effort = curve
    hits = [reached(best, target) for target in targets]
    costs = [effort[hit.argmax()] if hit.any() else MISS_FACTOR * effort[-1] for hit in hits]
    return float(geometric_mean(costs))


@dataclass(frozen=True)
class Bar:
    """What one peer sets: the targets, and its own cost of reaching them."""

    peer: str
    targets: tuple[float, ...]
    cost: float


@dataclass(frozen=True)
class KnownLevels:
    """Targets that the problem defines. Each seed has a cost of its own."""

    levels: tuple[float, ...]

    @property
    def last_level(self):
        return min(self.levels)

    def per_seed(self, curves):
        return np.log([cost_of(curve, self.levels) for curve in curves])

    def cost(self, mean, targets):
        return float(np.exp(mean))

    def bars(self, means):
        return [Bar(peer, self.levels, float(np.exp(mean))) for peer, mean in means.items()]


@dataclass(frozen=True)
class PeerResults:
    """Targets that are a peer's mean scores after fixed numbers of trials."""

    counts: tuple[int, ...]
    last_level: float = -np.inf  # the floor of the score: a mean needs all runs to their ends

    def per_seed(self, curves):
        return np.asarray(curves)

    def cost(self, mean, targets):
        return cost_of(mean, targets)

    def bars(self, means):
        """A peer that has stalled behind another pays the full count.

        One that leads pays only up to the trial at which it got there: it may have converged.
        """
        entries = np.array(self.counts) - 1
        leading = np.min([best[entries] for best, _ in means.values()], axis=0)
        bars = []
        for peer, (best, effort) in means.items():
            costs = [
                cost_of((best, effort), [best[at]]) if reached(best[at], lead) else effort[at]
                for at, lead in zip(entries, leading, strict=True)
            ]
            bars.append(Bar(peer, tuple(best[entries].tolist()), float(geometric_mean(costs))))
        return bars


def thirds(budget, floor=-np.inf):
    return PeerResults((budget // 3, 2 * budget // 3, budget), floor)


@dataclass(frozen=True)
class Comparison:
    bar: Bar
    cost: float

    @property
    def speed_up(self):
        return self.bar.cost / self.cost


def against(bar, measure, curves):
    """Our ``curves``, of shape (seeds, 2, trials), against a bar that is already known."""
    return Comparison(bar, measure.cost(measure.per_seed(curves).mean(axis=0), bar.targets))


def _compare(measure, ours, peers):
    bars = measure.bars({peer: seeds.mean(axis=0) for peer, seeds in peers.items()})
    comparisons = [Comparison(bar, measure.cost(ours.mean(axis=0), bar.targets)) for bar in bars]
    return sorted(comparisons, key=lambda comparison: comparison.speed_up)


def compare(measure, ours, peers):
    """One comparison per peer. The first counts: it has the peer on which we gain least."""
    summaries = {peer: measure.per_seed(curves) for peer, curves in peers.items()}
    return _compare(measure, measure.per_seed(ours), summaries)


def resampled_speed_ups(measure, ours, peers, rng):
    """The bootstrap over seeds. A seed fixes the start, so equal counts of seeds stay paired.

    The best peer is chosen once: choosing anew in each resample would bias the interval down.
    """
    ours = measure.per_seed(ours)
    peers = {peer: measure.per_seed(curves) for peer, curves in peers.items()}
    counts = sorted({len(seeds) for seeds in (ours, *peers.values())})
    best_peer, speed_ups = _compare(measure, ours, peers)[0].bar.peer, []
    for _ in range(RESAMPLES):
        drawn = {count: rng.integers(count, size=count) for count in counts}
        drawn_peers = {peer: seeds[drawn[len(seeds)]] for peer, seeds in peers.items()}
        comparisons = _compare(measure, ours[drawn[len(ours)]], drawn_peers)
        speed_ups += [found.speed_up for found in comparisons if found.bar.peer == best_peer]
    return np.array(speed_ups)


def interval(resampled):
    """Of the mean speed-up, from an array of shape (problems, resamples)."""
    tail = (1 - CONFIDENCE) / 2
    return tuple(np.quantile(geometric_mean(resampled, axis=0), [tail, 1 - tail]).tolist())


def clearly_worse(ratios):
    """Whether a mean lost 30%, or lost 10% with its problems agreeing to two standard errors."""
    logs = np.log(ratios)
    error = logs.std(ddof=1) / np.sqrt(len(logs)) if len(logs) > 1 else np.inf
    return bool(logs.mean() < np.log(0.7) or logs.mean() < min(np.log(0.9), -2 * error))
