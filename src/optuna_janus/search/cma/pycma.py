"""pycma as a distribution that can be read, drawn from, told any points, and reshaped."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from optuna_janus.data.arrays import Array, lengths, reflect

# The others would fight the codec, draw points of their own, act on ranks as if they were values,
# or reach the clock or NumPy's global generator.
LEGAL_OPTIONS = (
    "popsize", "popsize_factor", "CMA_active", "CMA_active_injected", "CMA_cmean",
    "CMA_const_trace", "CMA_diagonal", "CMA_diagonal_decoding", "CMA_mu", "CMA_on", "CMA_rankmu",
    "CMA_rankone", "CMA_recombination_weights", "CMA_stds", "CSA_clip_length_value",
    "CSA_damp_mueff_exponent", "CSA_dampfac", "CSA_squared", "maxfevals", "maxiter", "maxstd",
    "minstd", "tolconditioncov", "tolfacupx", "tolupsigma", "tolx", "verb_disp", "verb_log",
    "verbose",
)  # fmt: skip
REDRAWS = 5  # of a point outside the cube: reflecting it would distort the distribution
# pycma is told ranks, so its tests on values mean nothing.
_DEFAULTS = {
    "verbose": -9, "verb_log": 0, "verb_disp": 0, "signals_filename": "", "tolfun": 0,
    "tolfunhist": 0, "tolstagnation": 0, "tolflatfitness": np.inf, "maxiter": np.inf,
    "tolx": 1e-12, "CMA_mirrors": 0, "conditioncov_alleviate": [np.inf, np.inf],
}  # fmt: skip


def _import_cma() -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Could not import matplotlib")
        import cma  # takes up to a second, so not at import
    return cma


def default_popsize(dimension: int) -> int:
    return 4 + int(3 * np.log(dimension))


class Cma:
    """Draws are ``mean + z @ root``; ``whitening`` undoes ``root``."""

    def __init__(self, mean: Array, sigma: float, options: Mapping[str, Any]) -> None:
        cma, rng = _import_cma(), np.random.default_rng(0)
        fixed = {
            "seed": np.nan,
            "randn": lambda *shape: rng.standard_normal(shape),
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
        }
        self._es = cma.CMAEvolutionStrategy(mean, sigma, {**_DEFAULTS, **options, **fixed})
        self.popsize: int = self._es.popsize
        self._axes: Array | None = None
        self._read()

    def _read(self) -> None:
        es = self._es
        es.mahalanobis_norm(es.mean)  # brings the lazy eigendecomposition up to date
        self.mean: Array = np.array(es.mean)
        axes = getattr(es.sm, "B", None)  # a diagonal sampler has none
        if axes is None:
            self._root = self._inverse = np.eye(len(self.mean))
        elif axes is not self._axes:
            self._axes = axes
            self._root, self._inverse = (axes * es.sm.D) @ axes.T, (axes / es.sm.D) @ axes.T
        scaling = es.sigma * es.sigma_vec.scaling * np.ones(len(self.mean))
        self.root: Array = self._root * scaling
        self.whitening: Array = self._inverse / scaling[:, None]
        self.deviations: Array = lengths(self.root.T)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Points of the cube: redrawn a few times if outside, then reflected."""
        points = self.mean + rng.standard_normal((count, len(self.mean))) @ self.root
        for _ in range(REDRAWS):
            outside = (np.abs(points - 0.5) > 0.5).any(axis=1)
            if not outside.any():
                return points
            normals = rng.standard_normal((int(outside.sum()), len(self.mean)))
            points[outside] = self.mean + normals @ self.root
        return reflect(points)

    def tell(self, points: Array, elites: Array, foreign: Array, kappa: float) -> None:
        """``points`` are ordered best first. ``foreign`` ones never get a negative weight.

        Whitened steps are clipped, so that step-size control stays sound: the elites' to κ√d,
        the others' to pycma's own limit for points that it did not draw.
        """
        es, d, steps = self._es, len(self.mean), points - self.mean
        limits = np.where(elites, kappa * d**0.5, d**0.5 + 2 * d / (d + 2))
        told = list(
            self.mean + steps / np.maximum(lengths(steps @ self.whitening) / limits, 1)[:, None]
        )
        injected = [index for index in range(len(told) // 2, len(told)) if foreign[index]]
        if injected:
            es.inject([told[index] for index in injected], force=True)
        for index, solution in zip(injected, es.ask(len(injected) + 1), strict=False):
            told[index] = solution
        es.tell(told, list(range(len(told))), check_points=False)
        self._read()

    def reshape(self, whitened_target: Array, weight: float) -> None:
        """C becomes (1 - w) C + w T, for a T given in coordinates where C is the identity."""
        sampler = self._es.sm
        if self._axes is not None:
            sampler.C = (
                1 - weight
            ) * sampler.C + weight * self._root @ whitened_target @ self._root
            sampler.update_now(-1)
            self._read()

    def has_stopped(self) -> bool:
        return bool(self._es.stop())
