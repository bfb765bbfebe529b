"""Infers the present search space from trials whose parameters differ."""

from collections import Counter
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

Names = frozenset[str | tuple[str, str]]
MOST_RANGES = 3


def _covering(a: Any, b: Any) -> BaseDistribution:
    if isinstance(a, CategoricalDistribution) or (type(a), a.log, a.step) != (
        type(b),
        b.log,
        b.step,
    ):
        return b
    low, high = min(a.low, b.low), max(a.high, b.high)
    return a if (low, high) == (a.low, a.high) else type(a)(low, high, log=a.log, step=a.step)


def names_of(trial: FrozenTrial) -> Names:
    """A parameter that is fixed to one value counts as a different one for each value."""
    return frozenset(
        (name, repr(trial.params[name])) if distribution.single() else name
        for name, distribution in trial.distributions.items()
    )


class Shape:
    """Tells a conditional parameter from one that was added, dropped or fixed in mid-study.

    Both change a trial's set of names. If the categories stayed the same, the objective is taken
    to have changed, and trials with the earlier set are outdated. If an outdated set turns up
    again, the change was conditional after all, and no set is outdated from then on.
    """

    def __init__(self) -> None:
        self.outdated: set[Names] = set()
        self._latest: dict[str, BaseDistribution] = {}
        self._n_ranges: Counter[str] = Counter()
        self._seen: set[Names] = set()
        self._by_categories: dict[tuple[Any, ...], Names] = {}
        self._switches: list[str] | None = None
        self._conditional = False
        self._names: Names = frozenset()
        self._previous: dict[str, BaseDistribution] | None = None

    def add(self, trial: FrozenTrial) -> bool:
        """Take in a complete trial. Returns whether the space or the outdated sets changed."""
        if self._switches is None:
            self._switches = sorted(
                name
                for name, distribution in trial.distributions.items()
                if isinstance(distribution, CategoricalDistribution)
            )
        names = self._names if trial.distributions == self._previous else names_of(trial)
        self._names = names
        categories = tuple(repr(trial.params.get(name)) for name in self._switches)
        earlier = self._by_categories.get(categories, names)
        self._by_categories[categories] = names
        changed = names not in self._seen
        if names in self.outdated:
            self.outdated, self._conditional, changed = set(), True, True
        elif earlier != names and earlier not in self.outdated and not self._conditional:
            self.outdated.add(earlier)
            changed = True
        self._seen.add(names)
        if trial.distributions != self._previous:
            for name, distribution in trial.distributions.items():
                changed |= self._take(name, distribution)
            self._previous = trial.distributions
        return changed

    def _take(self, name: str, distribution: BaseDistribution) -> bool:
        """A range that keeps changing depends on other parameters, so it is only ever widened."""
        latest = self._latest.get(name)
        if distribution == latest or distribution.single():
            return False
        self._n_ranges[name] += 1
        if latest is not None and self._n_ranges[name] > MOST_RANGES:
            distribution = _covering(latest, distribution)
        self._latest[name] = distribution
        return distribution != latest

    def distributions(self) -> dict[str, BaseDistribution]:
        """The latest distribution of each parameter that is still in use."""
        in_use = (name for names in self._seen - self.outdated for name in names)
        return {name: self._latest[name] for name in in_use if isinstance(name, str)}
