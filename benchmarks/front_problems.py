"""Multi-objective problems of the ``front`` suite, all as pymoo problems."""

import cocoex
import numpy as np
from pymoo.core.problem import ElementwiseProblem
from pymoo.problems import get_problem

ON_BOUNDS = ("zdt1", "zdt2", "zdt3", "zdt6", "dtlz7")
INTERIOR = ("zdt4", "dtlz2", "wfg4", "wfg9", "biobj5", "biobj15", "biobj21", "biobj47")
ADDED = ("osy", "welded_beam", "dtlz2_5", "dtlz5_6", "kursawe", "biobj35")
HARD = ("dtlz1", "dtlz4")  # strongly multimodal; a front of biased density

_PYMOO = {
    "dtlz1": ("dtlz1", 7, 3), "dtlz2": ("dtlz2", 12, 3), "dtlz4": ("dtlz4", 12, 3),
    "dtlz7": ("dtlz7", 22, 3), "dtlz2_5": ("dtlz2", 14, 5), "dtlz5_6": ("dtlz5", 15, 6),
    "wfg4": ("wfg4", 12, 2), "wfg9": ("wfg9", 12, 2),
}  # fmt: skip

# Ideal and nadir points, where they are known in closed form.
EXTREMES = {
    **dict.fromkeys(("zdt1", "zdt2", "zdt4"), ((0, 0), (1, 1))),
    **dict.fromkeys(("wfg4", "wfg9"), ((0, 0), (2, 4))),
    **dict.fromkeys(("dtlz2", "dtlz4"), ((0,) * 3, (1,) * 3)),
    "zdt3": ((0, -0.7734), (0.8518, 1)),
    "zdt6": ((0.2808, 0), (1, 0.9212)),
    "dtlz1": ((0,) * 3, (0.5,) * 3),
    "dtlz7": ((0, 0, 2.614), (0.8594, 0.8594, 6)),
    "dtlz2_5": ((0,) * 5, (1,) * 5),
}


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


def make_problem(name):
    if name == "groups":
        return ResidualGroups()
    if name.startswith("biobj"):
        return BiObjectiveBbob(int(name.removeprefix("biobj")))
    if name in _PYMOO:
        family, n_var, n_obj = _PYMOO[name]
        return get_problem(family, n_var=n_var, n_obj=n_obj)
    return get_problem(name)
