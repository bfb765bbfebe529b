"""Multi-objective problems of the ``front`` suite, all as pymoo problems."""

import cocoex
import numpy as np
from pymoo.core.problem import ElementwiseProblem
from pymoo.problems import get_problem

_PYMOO = {
    "dtlz1": ("dtlz1", 7, 3), "dtlz2": ("dtlz2", 12, 3), "dtlz4": ("dtlz4", 12, 3),
    "dtlz7": ("dtlz7", 22, 3), "dtlz2_5": ("dtlz2", 14, 5), "dtlz5_6": ("dtlz5", 15, 6),
    "wfg4": ("wfg4", 12, 2), "wfg6": ("wfg6", 12, 2), "wfg9": ("wfg9", 12, 2),
}  # fmt: skip


class BiObjectiveBbob(ElementwiseProblem):
    def __init__(self, number):
        super().__init__(n_var=10, n_obj=2, xl=-5.0, xu=5.0)
        self.suite = cocoex.Suite(
            "bbob-biobj", "instances:1", f"dimensions:10 function_indices:{number}"
        )
        self.function = self.suite[0]

    def _evaluate(self, x, out):
        out["F"] = np.array(self.function(x))


class ResidualGroups(ElementwiseProblem):
    """Two objectives, each the sum of squares of its own group of curved residuals."""

    def __init__(self):
        super().__init__(n_var=12, n_obj=2, xl=-2.0, xu=2.0)
        rng = np.random.default_rng(0)
        self.weights = rng.standard_normal((2, 15, 12)) * np.logspace(0, -1, 12)
        self.weights = self.weights @ np.linalg.qr(rng.standard_normal((12, 12)))[0]
        self.optima = rng.uniform(-0.7, 0.7, (2, 12, 1))

    def residuals(self, x):
        linear = (self.weights @ (x[:, None] - self.optima))[..., 0]
        return linear + 0.3 * np.sin(linear)

    def _evaluate(self, x, out):
        out["F"] = np.sum(self.residuals(x) ** 2, axis=1)


def front_problem(name):
    if name == "groups":
        return ResidualGroups()
    if name.startswith("biobj"):
        return BiObjectiveBbob(int(name.removeprefix("biobj")))
    if name in _PYMOO:
        family, n_var, n_obj = _PYMOO[name]
        return get_problem(family, n_var=n_var, n_obj=n_obj)
    return get_problem(name)
