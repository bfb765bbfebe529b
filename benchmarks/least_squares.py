"""Solvers of boxed least-squares problems behind one interface, and optimagic's problems."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import optuna

from benchmarks.harness import OURS, by_name, suggest_vector

PUBLISHED = {
    "fuse_every": 4, "gn_lambda": 1.0, "gn_ridge": 1.0, "pseudo_mode": "linear",
    "fuse_start": 40, "gn_window": 80,
}  # fmt: skip
NEVER = 10**9
SETTINGS = {
    OURS: {},
    "ours, published settings": PUBLISHED,
    "ours, steps off": {"fuse_start": NEVER},
    "ours, CMIX off": {"cmix_candidate_frac": 0.0},
    "ours, bare host": {"fuse_start": NEVER, "cmix_candidate_frac": 0.0},
}
NOISE = 0.05


class FinishedError(Exception):
    """Raised by an evaluation to stop a solver at its goal or its budget."""


@dataclasses.dataclass
class Run:
    """One solver's run: ``case`` is signed, squared or noisy; ``values`` are the true losses."""

    residuals: Callable
    low: np.ndarray
    high: np.ndarray
    start: np.ndarray
    case: str
    budget: int
    goal: float
    seed: int

    def __post_init__(self):
        self.values, self.rng = [], np.random.default_rng(self.seed)

    def __call__(self, x):
        if len(self.values) >= self.budget or self.solved:
            raise FinishedError
        with np.errstate(all="ignore"):
            r = np.clip(np.nan_to_num(self.residuals(x), nan=1e100), -1e100, 1e100)
        self.values.append(r @ r)
        if self.case == "noisy":
            return r * (1 + NOISE * self.rng.standard_normal(len(r)))
        return np.abs(r) if self.case == "squared" else r

    @property
    def solved(self):
        return bool(self.values) and self.values[-1] <= self.goal

    @property
    def cost(self):
        return len(self.values) if self.solved else 2 * self.budget

    def in_cube(self, u):
        return self(self.low + u * (self.high - self.low))

    def objective(self, trial):
        r = self(suggest_vector(trial, self.low, self.high))
        if self.case == "squared":
            trial.set_user_attr("component_losses", (r * r).tolist())
        else:
            trial.set_user_attr("residuals", r.tolist())
        return float(r @ r)

    def sampler(self, solver):
        if solver == "CmaEsSampler":
            return optuna.samplers.CmaEsSampler(seed=self.seed)
        from optuna_janus import JanusSampler

        return JanusSampler(x0=by_name(self.start), seed=self.seed, **SETTINGS[solver])

    def solve(self, solver):
        start = (self.start - self.low) / (self.high - self.low)
        with contextlib.suppress(FinishedError):
            if solver == "DFO-LS":
                self._dfols(start)
            elif solver == "SciPy":
                self._scipy(start)
            elif solver == "pycma":
                self._pycma(start)
            else:
                study = optuna.create_study(sampler=self.sampler(solver))
                if not solver.startswith(OURS):
                    study.enqueue_trial(by_name(self.start))
                study.optimize(self.objective)
        return self

    def _dfols(self, start):
        import dfols

        np.random.seed(self.seed)  # noqa: NPY002 (DFO-LS draws from the global generator)
        with contextlib.suppress(np.linalg.LinAlgError):  # counts as unsolved
            dfols.solve(
                self.in_cube, start, bounds=(np.zeros_like(start), np.ones_like(start)),
                rhobeg=0.1, rhoend=1e-12, maxfun=self.budget + 1, do_logging=False,
                objfun_has_noise=self.case == "noisy",
            )  # fmt: skip

    def _scipy(self, start):
        from scipy.optimize import least_squares

        tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
        least_squares(self.in_cube, start, bounds=(0, 1), max_nfev=self.budget, **tolerances)

    def _pycma(self, start):
        import cma

        options = {"bounds": [0, 1], "seed": self.seed + 1, "verbose": -9, "verb_log": 0}
        cma.fmin2(lambda u: np.sum(self.in_cube(u) ** 2), start, 0.2, options)


@functools.cache
def problem_set(name):
    import optimagic

    problems = optimagic.get_benchmark_problems(name)
    return {key: p for key, p in problems.items() if p["solution"]["value"] is not None}


def dimension(collection, name):
    return len(problem_set(collection)[name]["inputs"]["params"])


def optimagic_run(collection, name, case, seed, budget_per_parameter):
    problem = problem_set(collection)[name]
    start = np.asarray(problem["inputs"]["params"], dtype=float)
    solution = problem["solution"]["params"]
    solution = np.zeros_like(start) if solution is None else np.nan_to_num(solution)
    size = np.maximum(np.abs(start), np.abs(solution)) / 4
    reach = 2 * np.maximum(np.maximum(np.abs(solution - start), size), 0.01)
    residuals, best = problem["noise_free_fun"], problem["solution"]["value"]
    tolerance = 1e-3 if case == "noisy" else 1e-5
    goal = best + tolerance * (np.sum(residuals(start) ** 2) - best)
    budget = budget_per_parameter * (len(start) + 1)
    return Run(residuals, start - reach, start + reach, start, case, budget, goal, seed)
