"""Series of related calibrations. ``family(rng, change)`` draws the next subject's ``Fit``.

A subject has its own true parameters and noise, and its start is that truth. With ``change``, the
simulator differs too by about that share: another dose, forcing or sensor.
"""

import dataclasses
from collections.abc import Mapping

import numpy as np
from scipy.integrate import odeint
from scipy.linalg import expm

from benchmarks.problems.errors import LOG, Box, Errors, Fit


def _subject(box, model, typical, spread, noise, rng):
    truth = box.from_cube(np.clip(rng.normal(box.to_cube(np.array(typical)), spread), 0.05, 0.95))
    measured = rng.normal(model(truth), noise)
    return Fit(box, lambda x: Errors(model(x) - measured), truth)


def populations(rng, change):
    """Predators and prey; hunting changes both rates."""
    hunting = rng.normal(0, 0.3 * change, 2)

    def model(x):
        def growth(logs, _):
            prey, predators = np.exp(logs)
            return np.array([x[0] - x[1] * predators, x[3] * prey - x[2]]) - hunting

        return odeint(growth, np.log(x[4:]), np.arange(15.0)).clip(-30, 30).ravel()

    ends = [(0.05, 5), (0.001, 1), (0.05, 5), (0.001, 1), (5, 100), (1, 30)]
    box = Box({f"x{i}": (*pair, LOG) for i, pair in enumerate(ends)})
    return _subject(box, model, [0.54, 0.027, 0.8, 0.024, 34, 6], 0.03, 0.1, rng)


def dosing(rng, change):
    """An oral dose in two compartments, and its saturating effect."""
    dose, clock = np.exp(rng.normal(0, change, 2))
    hours = clock * np.geomspace(0.25, 48, 14)

    def model(x):
        uptake, clearance, outward, inward, volume, half = x
        flows = [[-uptake, 0, 0], [uptake, -clearance - outward, inward], [0, outward, -inward]]
        level = 100 * dose / volume * expm(np.multiply.outer(hours, flows))[:, 1, 0]
        return np.append(np.log(level + 1e-3), 3 * level / (level + half))

    middles = [1.5, 0.2, 0.4, 0.15, 20, 1]
    box = Box({f"x{i}": (middle / 30, middle * 30, LOG) for i, middle in enumerate(middles)})
    return _subject(box, model, [3, 0.09, 0.56, 0.087, 45, 0.5], 0.05, 0.05, rng)


def peaks(rng, change):
    """Six Lorentzian lines through an instrument with its own blur and tilt."""
    channels, (blur, tilt) = np.linspace(0, 1, 150), rng.normal(0, change, 2)

    def model(x):
        height, offset, width = x.reshape(3, 6, 1)
        distance = channels - np.arange(1, 7)[:, None] / 7 - (offset - 0.5) / 10
        lines = 2 * height / (1 + distance**2 / ((1 + 5 * width) ** 2 + (1 + blur) ** 2) * 1e4)
        return (1 + tilt * (channels - 0.3)) * lines.sum(axis=0)

    typical = np.random.default_rng(1).uniform(0.25, 0.75, 18)
    return _subject(Box.between(np.zeros(18), np.ones(18)), model, typical, 0.08, 0.02, rng)


def wall(rng, change):
    """Temperatures through 40 layers under three heat loads, with a weak prior."""
    sources = 3 + np.cumsum(np.random.default_rng(2).standard_normal((3, 40)), axis=1)
    fluxes = sources * rng.normal(1, change, (3, 1))

    def model(x):
        return np.append(np.cumsum(fluxes * x, axis=1) / 40, 0.15 * np.log10(x))

    box = Box({f"x{i}": (0.1, 10, LOG) for i in range(40)})
    return _subject(box, model, 10 ** (0.4 * np.sin(np.arange(40) / 4)), 0.05, 0.01, rng)


def pipeline(rng, change):
    """80 scenes' colours, each of a tenth of 150 settings."""
    design = np.random.default_rng(3)
    gains = design.standard_normal((80, 3, 150)) * (design.random((80, 1, 150)) < 0.1)
    gains = gains.reshape(-1, 150) * 10 ** design.uniform(-1, 0, 150)
    gains = gains * rng.normal(1, change, gains.shape)
    box, typical = Box.between(np.zeros(150), np.ones(150)), design.uniform(0.2, 0.8, 150)
    return _subject(box, lambda x: np.tanh(gains @ (x - 0.5)), typical, 0.08, 0.003, rng)


def _minus(a, b):
    return {k: a[k] - b[k] for k in a} if isinstance(a, Mapping) else a - b


def remeasured(calibration, optimum, rng, change):
    """A real calibration on other data: its model at other parameters, plus its own misfit."""
    fit, optimum = calibration(), np.array(optimum)
    while True:
        truth = fit.box.from_cube(np.clip(rng.normal(fit.box.to_cube(optimum), 0.02), 0, 1))
        if (there := fit.errors(truth)) is not None:
            break
    shift = _minus(there.residuals, fit.errors(optimum).residuals)

    def simulate(x):
        errors = fit.simulate(x)
        return dataclasses.replace(errors, residuals=_minus(errors.residuals, shift))

    return dataclasses.replace(fit, simulate=simulate, start=truth)


FAMILIES = {populations: 6, dosing: 6, peaks: 18, wall: 40, pipeline: 150}
