"""Small samples of scikit-learn's data, on which a model trains in milliseconds."""

import functools
from dataclasses import dataclass

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import StandardScaler

TRAINING_ROWS, VALIDATION_ROWS = 200, 350
LOADERS = {
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
    "friedman": lambda: datasets.make_friedman1(550, 8, noise=0.5, random_state=0),
    "clusters": lambda: datasets.make_classification(
        550, 12, n_informative=5, n_classes=3, flip_y=0.03, random_state=0
    ),
}
REGRESSIONS = ("diabetes", "friedman")
WORST_ERROR = 2.0  # of a model that diverged; predicting the mean gives 1


@dataclass(frozen=True)
class Split:
    x: np.ndarray
    y: np.ndarray
    validation_x: np.ndarray
    validation_y: np.ndarray
    is_regression: bool

    def error(self, predicted):
        """The error rate, or the mean squared error of a standardised target."""
        if not self.is_regression:
            return float(np.mean(predicted != self.validation_y))
        return float(np.fmin(np.mean((predicted - self.validation_y) ** 2), WORST_ERROR))


@functools.cache
def split(name):
    x, y = LOADERS[name]()
    x, is_regression = StandardScaler().fit_transform(x), name in REGRESSIONS
    y = (y - y.mean()) / y.std() if is_regression else y
    order = np.random.default_rng(0).permutation(len(y))
    train, validate = order[:TRAINING_ROWS], order[TRAINING_ROWS:][:VALIDATION_ROWS]
    return Split(x[train], y[train], x[validate], y[validate], is_regression)
