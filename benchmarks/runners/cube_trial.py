"""Lets solvers that know only a unit cube answer a task's ``suggest`` calls."""


class CubeTrial:
    """Takes numbers from successive coordinates, and categories from ``rng``."""

    def __init__(self, coordinates, rng=None):
        self._coordinates, self._rng, self.params = iter(coordinates), rng, {}

    def _draw(self, low, high, log):
        u = next(self._coordinates)
        value = low * (high / low) ** u if log else low + u * (high - low)
        return float(min(max(value, low), high))

    def suggest_float(self, name, low, high, log=False):
        return self.params.setdefault(name, self._draw(low, high, log))

    def suggest_int(self, name, low, high, log=False):
        return self.params.setdefault(name, round(self._draw(low, high, log)))

    def suggest_categorical(self, name, choices):
        return self.params.setdefault(name, choices[self._rng.integers(len(choices))])
