"""Starting points of a calibration, which all solvers share."""

import dataclasses

import numpy as np

NEAR_SPREAD = 0.07


def _with_start(fit, draw):
    """Draws again where the simulation fails: a user would too."""
    while fit.errors(start := fit.box.from_cube(np.clip(draw(), 0.01, 0.99))) is None:
        pass
    return dataclasses.replace(fit, start=start)


def near(calibration, optimum, seed):
    fit, rng = calibration(), np.random.default_rng([seed, len(optimum)])
    return _with_start(fit, lambda: rng.normal(fit.box.to_cube(np.array(optimum)), NEAR_SPREAD))


def far(calibration, seed):
    fit = calibration()
    rng = np.random.default_rng([seed, len(fit.box)])
    return _with_start(fit, lambda: rng.uniform(0.25, 0.75, len(fit.box)))
