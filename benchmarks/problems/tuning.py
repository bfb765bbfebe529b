"""Live scikit-learn models. Each function turns a trial into an estimator."""

from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from benchmarks.problems.datasets import split
from benchmarks.problems.task import Task


def svm(trial):
    kernel = trial.suggest_categorical("kernel", ["rbf", "poly", "sigmoid"])
    return SVC(
        C=trial.suggest_float("C", 1e-3, 1e3, log=True),
        gamma=trial.suggest_float("gamma", 1e-5, 10, log=True),
        coef0=0.0 if kernel == "rbf" else trial.suggest_float("coef0", -1, 3),
        degree=trial.suggest_int("degree", 2, 5) if kernel == "poly" else 3,
        kernel=kernel,
        max_iter=2000,
    )


def support_regression(trial):
    return SVR(
        C=trial.suggest_float("C", 1e-3, 1e3, log=True),
        gamma=trial.suggest_float("gamma", 1e-4, 100, log=True),
        epsilon=trial.suggest_float("epsilon", 1e-3, 2, log=True),
        max_iter=3000,
    )


def boosted_trees(trial):
    return GradientBoostingRegressor(
        n_estimators=trial.suggest_int("trees", 3, 30, log=True),
        learning_rate=trial.suggest_float("rate", 0.01, 1, log=True),
        max_depth=trial.suggest_int("depth", 1, 6),
        min_samples_leaf=trial.suggest_int("leaf", 1, 60, log=True),
        max_features=trial.suggest_float("features", 0.1, 1),
        random_state=0,
    )


def histogram_boosting(trial):
    return HistGradientBoostingClassifier(
        learning_rate=trial.suggest_float("rate", 0.01, 1, log=True),
        max_leaf_nodes=trial.suggest_int("leaves", 2, 12, log=True),
        min_samples_leaf=trial.suggest_int("leaf", 2, 80, log=True),
        l2_regularization=trial.suggest_float("l2", 1e-3, 100, log=True),
        max_bins=trial.suggest_int("bins", 2, 32, log=True),
        class_weight=trial.suggest_categorical("weights", [None, "balanced"]),
        max_iter=8,
    )


def network_settings(trial):
    layers = range(trial.suggest_int("layers", 1, 3))
    return {
        "hidden_layer_sizes": [trial.suggest_int(f"width{i}", 4, 64, log=True) for i in layers],
        "activation": trial.suggest_categorical("activation", ["relu", "tanh", "logistic"]),
        "learning_rate_init": trial.suggest_float("rate", 1e-4, 0.3, log=True),
        "alpha": trial.suggest_float("alpha", 1e-6, 10, log=True),
        "batch_size": trial.suggest_int("batch", 32, 200, log=True),
        "random_state": 0,
    }


def network(trial):
    return MLPClassifier(**network_settings(trial), max_iter=10)


def regression_network(trial):
    return MLPRegressor(**network_settings(trial), max_iter=10)


def model_choice(trial):
    model = trial.suggest_categorical("model", ["svm", "neighbours", "tree"])
    if model == "svm":
        return svm(trial)
    if model == "neighbours":
        weights = trial.suggest_categorical("weights", ["uniform", "distance"])
        return KNeighborsClassifier(trial.suggest_int("k", 1, 60, log=True), weights=weights)
    return DecisionTreeClassifier(
        max_depth=trial.suggest_int("depth", 1, 12),
        ccp_alpha=trial.suggest_float("pruning", 1e-4, 0.3, log=True),
        random_state=0,
    )


def random_features(trial):
    features = RBFSampler(
        gamma=trial.suggest_float("gamma", 1e-5, 10, log=True),
        n_components=trial.suggest_int("features", 10, 200, log=True),
        random_state=0,
    )
    return make_pipeline(features, RidgeClassifier(trial.suggest_float("l2", 1e-7, 100, log=True)))


def validated(build, dataset, seed):
    data = split(dataset)
    return Task(
        build, lambda _, model: data.error(model.fit(data.x, data.y).predict(data.validation_x))
    )
