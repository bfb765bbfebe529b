"""Studies that are not a clean sum of squares over floats. Each is an Optuna objective."""

import numpy as np

from optuna_janus import set_component_losses, set_residuals

TIMES = np.linspace(0, 4, 30)
_RNG = np.random.default_rng(7)
SENSITIVITIES = _RNG.standard_normal((20, 8)) * np.logspace(0, -1, 8)
SENSITIVITIES = SENSITIVITIES @ np.linalg.qr(_RNG.standard_normal((8, 8)))[0]
TRUTH = _RNG.uniform(-1, 1, 8)
WEIGHTS = 10 ** _RNG.uniform(-1, 1, 20)
MISFIT = 0.1 * _RNG.standard_normal(20)


class CrashError(Exception):
    pass


def calibration(trial):
    x = np.array([trial.suggest_float(f"x{i}", -2, 2) for i in range(8)])
    linear = SENSITIVITIES @ (x - TRUTH)
    return x, linear + 0.5 * np.sin(linear) + MISFIT


def combined(formula):
    def objective(trial):
        x, r = calibration(trial)
        set_residuals(trial, r)
        return float(formula(x, r))

    return objective


def absolute_losses(trial):
    losses = np.abs(calibration(trial)[1])
    set_component_losses(trial, losses)
    return float(losses.mean())


def unrelated_vector(trial):
    x, r = calibration(trial)
    set_residuals(trial, np.sin(3 * x[::-1] + 1))
    return float(r @ r)


def values_only(trial):
    return float(np.sum(calibration(trial)[1] ** 2))


plain = combined(lambda _, r: r @ r)


def random_crashes(trial):
    value = plain(trial)
    if np.random.default_rng(abs(hash(value))).random() < 0.15:
        raise CrashError
    return value


def failing_region(trial):
    value = plain(trial)
    if trial.params["x0"] + trial.params["x1"] > TRUTH[0] + TRUTH[1] + 0.4:
        raise CrashError
    return value


def constrained(trial):
    x, _ = calibration(trial)
    trial.set_constraint("size", float(x @ x - 0.3 * TRUTH @ TRUTH))
    trial.set_constraint("order", float(x[0] - x[1]))
    return plain(trial)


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
    set_residuals(trial, r)
    return float(r @ r)


def pipeline(trial):
    """Component losses; two categories shift the best setting, and three gains are integers."""
    x = [trial.suggest_float(f"x{i}", -2, 2) for i in range(5)]
    x += [trial.suggest_int(f"level{i}", -20, 20) / 10 for i in range(3)]
    filters, curves = ["box", "median", "bilateral", "guided"], ["srgb", "log", "linear"]
    a = filters.index(trial.suggest_categorical("filter", filters)) - 2
    b = curves.index(trial.suggest_categorical("curve", curves)) - 1
    r = SENSITIVITIES @ (x - TRUTH + 0.2 * a) + MISFIT * (1 + abs(a)) + 0.2 * b * np.cos(TIMES[:20])
    set_component_losses(trial, r * r)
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


MIXED = {"damped wave": damped_wave, "pipeline": pipeline, "training": training}
CALIBRATIONS = {
    "sum of squares": plain,
    "RMSE": combined(lambda _, r: np.sqrt(np.mean(r * r))),
    "weighted sum": combined(lambda _, r: WEIGHTS @ r**2),
    "weighted RMSE": combined(lambda _, r: np.sqrt(WEIGHTS @ r**2)),
    "with a penalty": combined(lambda x, r: r @ r + 0.5 * x @ x),
    "worst case": combined(lambda _, r: np.abs(r).max()),
    "mean absolute error": combined(lambda _, r: np.abs(r).mean()),
    "absolute errors as losses": absolute_losses,
    "values only": values_only,
    "an unrelated vector": unrelated_vector,
    "15% random crashes": random_crashes,
    "a failing region": failing_region,
    "two constraints": constrained,
}
