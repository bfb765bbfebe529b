"""A stand-in for tuning a camera pipeline: many parameters against few per-scene errors."""

import numpy as np

from benchmarks.problems.errors import Box, Errors, Fit


def scenes(d, m, seed):
    """Each scene's 3-vector depends on a tenth of the parameters. Its error is a distance."""
    rng = np.random.default_rng(seed)
    used = rng.random((m, 1, d)) < 0.1
    weights = rng.standard_normal((m, 3, d)) * used * 10 ** rng.uniform(-1, 0, d) * np.sqrt(100 / d)
    weights = weights.reshape(3 * m, d)
    target = np.tanh(weights @ rng.uniform(-0.3, 0.3, d))

    def simulate(u):
        distances = np.linalg.norm((np.tanh(weights @ (u - 0.5)) - target).reshape(m, 3), axis=1)
        return Errors(np.sqrt(distances / m))

    return Fit(Box.between(np.zeros(d), np.ones(d)), simulate, np.full(d, 0.5), resolution=1e-8)
