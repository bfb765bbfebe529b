"""Live models that report as they train. Each yields its predictions, epoch by epoch."""

import itertools

import numpy as np
import optuna
from scipy.special import softmax
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import SGDRegressor
from sklearn.neural_network import MLPClassifier

from benchmarks.problems.datasets import split
from benchmarks.problems.task import Task
from benchmarks.problems.tuning import network_settings

BATCH = 50


def _partial_fits(model, x, y, validation_x, **options):
    while True:
        yield model.partial_fit(x, y, **options).predict(validation_x)


def network(trial, data):
    model = MLPClassifier(**network_settings(trial))
    return _partial_fits(model, data.x, data.y, data.validation_x, classes=np.unique(data.y))


def boosting(trial, data):
    model = GradientBoostingRegressor(
        learning_rate=trial.suggest_float("rate", 0.01, 1, log=True),
        max_depth=trial.suggest_int("depth", 1, 6),
        min_samples_leaf=trial.suggest_int("leaf", 1, 60, log=True),
        max_features=trial.suggest_float("features", 0.1, 1),
        warm_start=True,
        random_state=0,
    )
    return (
        model.set_params(n_estimators=trees).fit(data.x, data.y).predict(data.validation_x)
        for trees in itertools.count(2, 2)
    )


def stochastic_descent(trial, data):
    model = SGDRegressor(
        loss=trial.suggest_categorical("loss", ["squared_error", "huber", "epsilon_insensitive"]),
        alpha=trial.suggest_float("alpha", 1e-7, 1, log=True),
        eta0=trial.suggest_float("rate", 1e-4, 1, log=True),
        power_t=trial.suggest_float("decay", 0, 0.7),
        random_state=0,
    )
    rng, frequency = np.random.default_rng(0), trial.suggest_float("frequency", 0.03, 3, log=True)
    directions, phases = rng.normal(0, frequency, (data.x.shape[1], 100)), rng.uniform(0, 7, 100)
    x, validation_x = (np.cos(x @ directions + phases) / 3 for x in (data.x, data.validation_x))
    return _partial_fits(model, x, data.y, validation_x)


def _momentum_descent(trial, data, weights, gradients, predict):
    rate = trial.suggest_float("rate", 1e-4, 3, log=True)
    momentum = trial.suggest_float("momentum", 0, 0.99)
    decay = trial.suggest_float("decay", 1e-6, 1, log=True)
    jitter = trial.suggest_float("jitter", 0, 1.5)

    def epochs():
        rng, velocities = np.random.default_rng(0), [np.zeros_like(w) for w in weights]
        while True:
            for rows in rng.permutation(len(data.y)).reshape(-1, BATCH):
                x = rng.normal(data.x[rows], jitter)
                for w, v, g in zip(weights, velocities, gradients(x, data.y[rows]), strict=True):
                    v[:] = momentum * v - rate * (g / BATCH + decay * w)
                    w += v
            yield predict(data.validation_x)

    return epochs()


def softmax_regression(trial, data):
    labels = np.eye(data.y.max() + 1)
    w = np.zeros((data.x.shape[1], len(labels)))
    return _momentum_descent(
        trial, data, [w], lambda x, y: [x.T @ (softmax(x @ w, axis=1) - labels[y])],
        lambda x: (x @ w).argmax(axis=1),
    )  # fmt: skip


def _two_layers(trial, data, outputs, misfit, decide):
    rng, width = np.random.default_rng(1), trial.suggest_int("width", 4, 128, log=True)
    spread = trial.suggest_float("spread", 0.003, 3, log=True)
    inner, bias = rng.normal(0, spread, (data.x.shape[1], width)), np.zeros(width)
    outer = rng.normal(0, spread, (width, outputs)) / np.sqrt(width)

    def hidden(x):
        return np.maximum(x @ inner + bias, 0)

    def gradients(x, y):
        active = hidden(x)
        error = misfit(active @ outer, y)
        back = error @ outer.T * (active > 0)
        return x.T @ back, back.sum(axis=0), active.T @ error

    weights = [inner, bias, outer]
    return _momentum_descent(trial, data, weights, gradients, lambda x: decide(hidden(x) @ outer))


def momentum_regressor(trial, data):
    return _two_layers(trial, data, 1, lambda out, y: out - y[:, None], np.ravel)


def momentum_classifier(trial, data):
    labels = np.eye(data.y.max() + 1)
    return _two_layers(
        trial, data, len(labels), lambda out, y: softmax(out, axis=1) - labels[y],
        lambda out: out.argmax(axis=1),
    )  # fmt: skip


def reporting(model, dataset, epochs, seed):
    data = split(dataset)

    def train(trial, predictions):
        for epoch, predicted in enumerate(itertools.islice(predictions, epochs), start=1):
            error = data.error(predicted)
            trial.report(error, epoch)
            if epoch < epochs and trial.should_prune():
                raise optuna.TrialPruned
        return error

    return Task(lambda trial: model(trial, data), train)
