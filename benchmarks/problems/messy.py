"""Studies that are not a clean sum of squares over floats."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from optuna import Trial

from benchmarks import ours
from benchmarks.problems.errors import Box, Errors, SolveError
from benchmarks.problems.task import Task

TIMES = np.linspace(0, 4, 30)
_RNG = np.random.default_rng(7)
SENSITIVITIES = _RNG.standard_normal((20, 8)) * np.logspace(0, -1, 8)
SENSITIVITIES = SENSITIVITIES @ np.linalg.qr(_RNG.standard_normal((8, 8)))[0]
TRUTH = _RNG.uniform(-1, 1, 8)
WEIGHTS = 10 ** _RNG.uniform(-1, 1, 20)
MISFIT = 0.1 * _RNG.standard_normal(20)
PULSES_TRUTH = np.array([0.9, -0.7, -0.8, -0.4, 1.1, 0.6])


def _mixing(x):
    linear = SENSITIVITIES @ (x - TRUTH)
    return linear + 0.5 * np.sin(linear) + MISFIT


def _pulses(x):
    def signal(x):
        height, centre, width = np.reshape(x, (2, 3, 1)).transpose(1, 0, 2)
        offsets = (np.linspace(-3, 3, 20) - centre) / np.exp(width / 2)
        return np.sum(np.exp(height / 2) / np.cosh(offsets) ** [[1], [2]], axis=0)

    return signal(x) - signal(PULSES_TRUTH) + 0.2 * MISFIT


MODELS = {"mixing": (_mixing, TRUTH), "pulses": (_pulses, PULSES_TRUTH)}


def _residuals(trial, r):
    if isinstance(trial, Trial):  # solvers outside Optuna bring a stand-in
        ours.record_errors(trial, Errors(r))


def _losses(trial, losses):
    if isinstance(trial, Trial):
        ours.record_losses(trial, losses)


@dataclass(frozen=True)
class Variant:
    """``offset`` is x less the model's true parameters."""

    value: Callable = lambda x, r: r @ r
    record: Callable = lambda trial, x, r: _residuals(trial, r)
    fails: Callable = lambda offset: False
    constraints: Callable | None = None


VARIANTS = {
    "sum of squares": Variant(),
    "RMSE": Variant(lambda x, r: np.sqrt(np.mean(r * r))),
    "weighted sum": Variant(lambda x, r: WEIGHTS @ r**2),
    "with a penalty": Variant(lambda x, r: r @ r + 0.5 * x @ x),
    "worst case": Variant(lambda x, r: np.abs(r).max()),
    "mean absolute error": Variant(lambda x, r: np.abs(r).mean()),
    "absolute errors as losses": Variant(
        lambda x, r: np.abs(r).mean(), lambda trial, x, r: _losses(trial, np.abs(r))
    ),
    "values only": Variant(record=lambda trial, x, r: None),
    "an unrelated vector": Variant(
        record=lambda trial, x, r: _residuals(trial, np.sin(3 * x[::-1] + 1))
    ),
    "15% random crashes": Variant(fails=lambda offset: zlib.crc32(offset.tobytes()) % 100 < 15),
    "a failing region": Variant(fails=lambda offset: offset[0] + offset[1] > 0.4),
    "two constraints": Variant(
        constraints=lambda x, truth: [float(x @ x - 0.3 * truth @ truth), float(x[0] - x[1])]
    ),
}


def calibration(model, variant, seed):
    """Each seed shifts the box, and with it the start."""
    (residuals, truth), variant = MODELS[model], VARIANTS[variant]
    centre = np.random.default_rng(seed).uniform(-0.5, 0.5, len(truth))

    def evaluate(trial, x):
        if variant.fails(x - truth):
            raise SolveError("a crash")
        r = residuals(x)
        variant.record(trial, x, r)
        return float(variant.value(x, r))

    constraints = variant.constraints and (lambda x: variant.constraints(x, truth))
    return Task(Box.between(centre - 2, centre + 2).suggest, evaluate, np.log10, constraints)


def damped_wave(trial):
    """Residuals; a category picks the model's form, an integer its number of harmonics."""
    envelopes = {
        "exponential": lambda z: np.exp(-z),
        "gaussian": lambda z: np.exp(-z * z),
        "rational": lambda z: 1 / (1 + z),
    }

    def wave(envelope, harmonics, gain, decay, rate, phase, offset):
        k = np.arange(1, harmonics + 1)[:, None]
        shape = (np.sin(k * (rate * TIMES + phase)) / k**2).sum(axis=0)
        return gain * envelopes[envelope](decay * TIMES) * shape + offset

    r = wave(
        trial.suggest_categorical("envelope", list(envelopes)),
        trial.suggest_int("harmonics", 1, 8),
        trial.suggest_float("gain", 0.1, 10, log=True),
        trial.suggest_float("decay", 0.01, 3, log=True),
        trial.suggest_float("rate", 0.5, 4),
        trial.suggest_float("phase", -1.5, 1.5),
        trial.suggest_float("offset", -1, 1),
    ) - wave("rational", 3, 2.5, 0.7, 2.6, 0.4, 0.2)
    _residuals(trial, r)
    return float(r @ r)


def pipeline(trial):
    """Component losses; two categories shift the best setting, and three gains are integers."""
    x = [trial.suggest_float(f"x{i}", -2, 2) for i in range(5)]
    x += [trial.suggest_int(f"level{i}", -20, 20) / 10 for i in range(3)]
    filters, curves = ["box", "median", "bilateral", "guided"], ["srgb", "log", "linear"]
    a = filters.index(trial.suggest_categorical("filter", filters)) - 2
    b = curves.index(trial.suggest_categorical("curve", curves)) - 1
    r = SENSITIVITIES @ (x - TRUTH + 0.2 * a) + MISFIT * (1 + abs(a)) + 0.2 * b * np.cos(TIMES[:20])
    _losses(trial, r * r)
    return float(np.mean(r * r))


def training(trial):
    """Values only; each optimiser has parameters of its own."""
    rate = np.log10(trial.suggest_float("rate", 1e-5, 1, log=True))
    width = np.log2(trial.suggest_int("width", 8, 1024, log=True))
    dropout = trial.suggest_float("dropout", 0, 0.8)
    optimiser = trial.suggest_categorical("optimiser", ["sgd", "adam", "rmsprop"])
    loss = 0.02 * (width - 7.5) ** 2 + (dropout - 0.04 * width) ** 2
    loss += 0.05 * (trial.suggest_categorical("activation", ["tanh", "relu", "gelu"]) != "gelu")
    if optimiser == "sgd":
        momentum = trial.suggest_float("momentum", 0, 0.99)
        return float(loss + 0.1 * (rate + 0.5 + momentum) ** 2 + (momentum - 0.85) ** 2 + 0.1)
    if optimiser == "adam":
        decay = np.log10(trial.suggest_float("decay", 1e-6, 0.1, log=True))
        return float(loss + np.log1p(0.2 * (rate + 3.2) ** 2 + 0.05 * (decay - rate + 1) ** 2))
    return float(loss + 0.15 * (rate + 2.8) ** 2 + 0.08)


def mixed(objective, seed):
    return Task(objective, lambda _, value: value, lambda value: np.log10(value + 1e-6))
