"""A small Gaussian process with one relevance per parameter, trends, and a warped output.

    z ~ N(0, a · Matérn-5/2 + b · (1 + 4 x·x') + 4 c · (x·x')² + 1 + F Fᵀ + noise · I)

x is measured from the middle of the space, and F holds optional linear features. The settings are
the logarithms of the relevances (inverse squared length scales), of a, b and c, and of the noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.arrays import TINY, Array, Cholesky, lengths, scaled, squared_distances
from optuna_janus.models.embedding import Embedding

LEAST_NOISE = 1e-8  # keeps the kernel matrix positive definite
# Log-normal priors, as (mean, deviation): of a number's and a category's relevance ...
NUMBER, CATEGORY = (1.2, 1.4), (-0.7, 1.4)
# ... and of a, b, c and the noise.
AMPLITUDES = ((-0.3, 1.5), (-4.5, 2.0), (-4.5, 3.0), (-8.0, 3.5))
NO_TREND = -16.0  # as a logarithm: nothing
BOUNDS = (-16.0, 7.0)  # of all settings, against overflow
ITERATIONS = 15  # of L-BFGS; the likelihood of few trials is flat
OFFSETS = (np.inf, 1.0, 0.2, 0.04, 0.008)  # of the warps, in median gaps from the lowest value


def matern(squared: Array) -> Array:
    r = np.sqrt(5 * squared)
    return (1 + r + 5 / 3 * squared) * np.exp(-r)


@dataclass(frozen=True)
class Warp:
    """z = log(y - lowest + offset), standardised. It flattens the bad tail, which says little
    about the optimum. Below the lowest value it goes on as a straight line."""

    lowest: float
    gap: float
    offset: float
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, y: Array, offset: float) -> "Warp":
        gaps = y - y.min()
        plain = cls(float(y.min()), float(np.median(gaps) or gaps.max() or 1.0), offset)
        z = plain(y)
        return cls(plain.lowest, plain.gap, offset, float(z.mean()), float(z.std()) or 1.0)

    def __call__(self, y: Array) -> Array:
        u = scaled(y - self.lowest, self.gap)
        if self.offset < np.inf:
            u = np.log1p(np.maximum(u, 0) / self.offset) + np.minimum(u, 0) / self.offset
        return (u - self.mean) / self.spread

    def invert(self, z: Array) -> Array:
        u = z * self.spread + self.mean
        if self.offset < np.inf:
            u = self.offset * np.where(u > 0, np.expm1(np.minimum(u, 90)), u)
        return self.lowest + self.gap * u

    def log_stretch(self, y: Array) -> float:
        """Σ log dz/dy, up to a constant that all warps of y share."""
        u = scaled(y - self.lowest, self.gap)
        bent = np.log(u + self.offset).sum() if self.offset < np.inf else 0.0
        return float(-bent - len(y) * np.log(self.spread))


def prior_of(embedding: Embedding, trends: bool = True) -> Array:
    """Rows: the settings' means and deviations."""
    prior = np.vstack([np.where(embedding.categorical[:, None], CATEGORY, NUMBER), AMPLITUDES])
    if not trends:
        prior[-3:-1] = NO_TREND, 1e-2
    return prior.T


def split_settings(settings: Array) -> tuple[Array, Array]:
    """The relevances and the amplitudes."""
    return settings[: -len(AMPLITUDES)], settings[-len(AMPLITUDES) :]


def _trends(a: Array, b: Array) -> tuple[Array, Array]:
    products = a @ b.T
    return 1 + 4 * products, 4 * products * products


def fit_settings(
    embedding: Embedding, inputs: Array, z: Array, features: Array, prior: Array, start: Array
) -> Array:
    """The most probable settings."""
    from scipy.optimize import minimize

    (means, spreads), d, n = prior, len(embedding.categorical), len(z)
    fixed, (line, bowl) = 1 + features @ features.T, _trends(inputs, inputs)

    def loss(surprise: Array) -> tuple[float, Array]:
        *_, a, b, c, noise = values = np.exp(np.clip(means + surprise * spreads, *BOUNDS))
        stretched = inputs * np.sqrt(values[:d])[embedding.axis]
        squared = squared_distances(stretched, stretched)
        r = np.sqrt(5 * squared)
        decay = a * np.exp(-r)
        slope = (1 + r) * decay
        parts = slope + 5 / 3 * squared * decay, b * line, c * bowl
        kernel = parts[0] + parts[1] + parts[2] + fixed
        kernel.flat[:: n + 1] += noise + LEAST_NOISE
        factor = Cholesky(kernel)
        root = factor.inverse_root()
        inverse = root.T @ root
        dual = inverse @ z
        excess = inverse - dual[:, None] * dual  # twice the derivative by the kernel matrix
        pull = excess * slope
        by_column = pull.sum(axis=1) @ stretched**2 - (stretched * (pull @ stretched)).sum(axis=0)
        by_axis = -5 / 3 * np.bincount(embedding.axis, by_column, d)
        others = [*(np.vdot(excess, part) for part in parts), excess.trace() * noise]
        value = z @ dual + factor.log_determinant() + surprise @ surprise
        return value / 2, np.append(by_axis, others) * spreads / 2 + surprise

    options = {"maxiter": ITERATIONS, "ftol": 1e-3}
    found = minimize(loss, (start - means) / spreads, jac=True, method="L-BFGS-B", options=options)
    return np.clip(means + found.x * spreads, *BOUNDS)


class GaussianProcess:
    """Rows of ``inputs`` beyond ``len(z)`` are running trials: they only lower the variance."""

    def __init__(
        self, embedding: Embedding, inputs: Array, z: Array, features: Array, settings: Array
    ) -> None:
        relevances, amplitudes = split_settings(np.exp(settings))
        self.amplitude, self._line, self._bowl, self.noise = amplitudes.tolist()
        self.scales, self._inputs = np.sqrt(relevances)[embedding.axis], inputs
        self.scaled, self._features = inputs * self.scales, features
        kernel = self._covariance(inputs, features)
        kernel.flat[:: len(kernel) + 1] += self.noise + LEAST_NOISE
        self._root = Cholesky(kernel).inverse_root()
        known = self._root[: len(z), : len(z)]
        self.dual: Array = known.T @ (known @ z)

    def _covariance(self, inputs: Array, features: Array) -> Array:
        smooth = matern(squared_distances(inputs * self.scales, self.scaled))
        line, bowl = _trends(inputs, self._inputs)
        trends = self._line * line + self._bowl * bowl + features @ self._features.T + 1
        return self.amplitude * smooth + trends

    def predict(self, inputs: Array, features: Array) -> tuple[Array, Array]:
        """Means and standard deviations, without the noise."""
        covariance, own = self._covariance(inputs, features), lengths(inputs) ** 2
        prior = self.amplitude + 1 + lengths(features) ** 2
        prior += self._line * (1 + 4 * own) + self._bowl * 4 * own**2
        variance = prior - lengths(covariance @ self._root.T) ** 2
        return covariance[:, : len(self.dual)] @ self.dual, np.sqrt(np.maximum(variance, 1e-12))

    def energy(self, z: Array) -> float:
        """zᵀK⁻¹z, for other outputs at the same inputs."""
        return float(lengths(self._root @ z) ** 2)

    def left_out_errors(self) -> Array:
        return self.dual / lengths(self._root.T) ** 2


@dataclass(frozen=True)
class Tuning:
    """What is costly to find, and stays useful while a few trials are added."""

    offset: float
    settings: Array


def tune(
    embedding: Embedding,
    inputs: Array,
    y: Array,
    mean: Array,
    features: Array,
    trends: bool = True,
    offsets: Sequence[float] = OFFSETS,
) -> Tuning:
    """The most likely warp of y and its settings. ``mean`` is the prior mean of z."""
    prior, warps = prior_of(embedding, trends), [Warp.of(y, offset) for offset in offsets]
    first = warps[:2][-1]
    settings = fit_settings(embedding, inputs, first(y) - mean, features, prior, prior[0])
    process = GaussianProcess(embedding, inputs, y[:0], features, settings)

    def misfit(warp: Warp) -> float:
        return len(y) * np.log(process.energy(warp(y) - mean) + TINY) - 2 * warp.log_stretch(y)

    best = min(warps, key=misfit)
    if best is not first:
        settings = fit_settings(embedding, inputs, best(y) - mean, features, prior, settings)
    return Tuning(best.offset, settings)


def fitted_mean(
    embedding: Embedding, points: Array, y: Array, plain: bool = False
) -> Callable[[Array], Array]:
    """The warped values of a process that is tuned to these trials, as a function of points.

    A ``plain`` one has no warp and no trends.
    """
    inputs, none = embedding(points), np.empty((len(points), 0))
    tuning = tune(
        embedding, inputs, y, np.zeros(len(y)), none, not plain, OFFSETS[:1] if plain else OFFSETS
    )
    z = Warp.of(y, tuning.offset)(y)
    process = GaussianProcess(embedding, inputs, z, none, tuning.settings)
    return lambda at: process.predict(embedding(at), np.empty((len(at), 0)))[0]
